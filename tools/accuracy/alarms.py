"""An alarm of the audit's or of ty's, and the file that keeps those of one case."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from accuracy.truth import Question, Side, write_json


@dataclass(frozen=True)
class Alarm:
    side: Side
    path: str
    line: int
    verdict: str  # Or ty's rule.
    question: Question | None  # What it says no to, if running asks that too.
    name: str  # The last part of what it is about.
    cause: str
    reason: str


def save(file: Path, alarms: list[Alarm]) -> None:
    write_json(file, [asdict(each) for each in alarms])


def load(file: Path) -> list[Alarm]:
    alarms = []
    for row in json.loads(file.read_text("utf-8")):
        question = Question(row["question"]) if row["question"] else None
        alarms.append(Alarm(**row | {"side": Side(row["side"]), "question": question}))
    return alarms
