"""Model-labelled answers for the alarms that running cannot decide."""

import csv
from dataclasses import dataclass
from pathlib import Path

from accuracy.truth import Side


@dataclass(frozen=True)
class Labelled:
    """The alarm that a label is for."""

    case: str
    side: Side
    path: str
    line: int
    verdict: str


def load(folder: Path) -> dict[Labelled, bool]:
    """Whether each alarm in a folder's labels.tsv is true."""
    labels = {}
    with (folder / "labels.tsv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            if row["label"] not in ("true", "false") or not row["reason"]:
                raise ValueError(f"A label is true or false, and has a reason: {row}")
            path, _, line = row["site"].rpartition(":")
            key = Labelled(row["case"], Side(row["side"]), path, int(line), row["verdict"])
            labels[key] = row["label"] == "true"
    return labels
