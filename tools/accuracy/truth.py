"""What running a case showed: its breaks, and the sites that are fine."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Self

from accuracy.cases import Case
from accuracy.probe.observations import Span


class Question(StrEnum):
    """What can be right or wrong about a site. Each alarm says no to one of these."""

    EXISTS = "exists"
    BINDS = "binds"
    REACHED = "reached"
    INSTALLS = "installs"


class Side(StrEnum):
    BASELINE = "baseline"
    NEWER = "newer"


@dataclass(frozen=True, order=True)
class Failure:
    """A statement that fails on one release, and is not guarded."""

    path: str
    first: int
    last: int
    kind: str
    name: str
    error: str
    cause: str
    callers: tuple[str, ...] = ()  # For a patch that a helper installs: its calls, as `path:line`.

    @property
    def span(self) -> Span:
        return Span(self.path, self.first, self.last)


@dataclass(frozen=True)
class Answer:
    """A question about a name in a statement."""

    span: Span
    question: Question
    name: str


@dataclass(frozen=True)
class Truth:
    pins: dict[Side, list[str]]
    called: list[str]  # The patchers.
    changed: dict[Side, list[str]]  # What the project really set in the library, and where.
    raised: dict[Side, list[str]]
    breaks: list[Failure]  # They work on the baseline, and not on the newer release.
    others: dict[Side, list[Failure]]  # They fail on both, or only because of a break elsewhere.
    fine: dict[Side, set[Answer]]
    undecided: dict[Side, set[Answer]]
    mutations: list[str] = field(default_factory=list)  # What made the newer release, if any did.

    def save(self, case: Case) -> None:
        data = {
            "pins": {side: " ".join(pins) for side, pins in self.pins.items()},
            "mutations": self.mutations,
            "called": self.called,
            "changed": self.changed,
            "raised": self.raised,
            "breaks": [_failure_to_json(each) for each in self.breaks],
            "others": {side: list(map(_failure_to_json, self.others[side])) for side in Side},
            "fine": _answers_to_json(self.fine),
            "undecided": _answers_to_json(self.undecided),
        }
        write_json(_file(case), data)

    @classmethod
    def load(cls, case: Case) -> Self:
        data = json.loads(_file(case).read_text("utf-8"))
        return cls(
            pins={side: data["pins"][side].split() for side in Side},
            mutations=data["mutations"],
            called=data["called"],
            changed=data["changed"],
            raised=data["raised"],
            breaks=[_failure_from_json(each) for each in data["breaks"]],
            others={side: list(map(_failure_from_json, data["others"][side])) for side in Side},
            fine=_answers_from_json(data["fine"]),
            undecided=_answers_from_json(data["undecided"]),
        )


def _file(case: Case) -> Path:
    return case.group.folder / f"{case.name}.json"


def _failure_to_json(failure: Failure) -> dict[str, object]:
    return {key: value for key, value in asdict(failure).items() if value}


def _failure_from_json(row: dict) -> Failure:
    empty = {"name": "", "error": "", "cause": ""}
    return Failure(**empty | row | {"callers": tuple(row.get("callers", ()))})


def _answers_to_json(answers: dict[Side, set[Answer]]) -> dict[str, dict[str, str]]:
    """There are thousands, so a file's answers are one string: `3-5:exists:a,b 9-9:binds:f`."""
    both = answers[Side.BASELINE] & answers[Side.NEWER]
    groups = {"both": both} | {side: answers[side] - both for side in Side}
    data = {}
    for group, members in groups.items():
        names = defaultdict(list)
        for each in members:
            names[each.span.path, each.span.first, each.span.last, each.question].append(each.name)
        words = defaultdict(list)
        for (path, first, last, question), listed in sorted(names.items()):
            words[path].append(f"{first}-{last}:{question}:{','.join(sorted(listed))}")
        data[group] = {path: " ".join(listed) for path, listed in words.items()}
    return data


def _answers_from_json(data: dict[str, dict[str, str]]) -> dict[Side, set[Answer]]:
    answers: dict[Side, set[Answer]] = {side: set() for side in Side}
    for side in Side:
        for path, text in [*data["both"].items(), *data[side].items()]:
            for word in text.split():
                lines, question, names = word.split(":")
                span = Span(path, *map(int, lines.split("-")))
                answers[side] |= {Answer(span, Question(question), n) for n in names.split(",")}
    return answers


def write_json(file: Path, data: object) -> None:
    """Write one line for each member of a list, so that a diff shows which site changed."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(_dump(data) + "\n", "utf-8")


def _dump(data: object, indent: str = "") -> str:
    inner = indent + " "
    if isinstance(data, dict) and data:
        rows = [f"{inner}{json.dumps(key)}: {_dump(value, inner)}" for key, value in data.items()]
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"
    if isinstance(data, list) and data:
        return "[\n" + ",\n".join(inner + json.dumps(each) for each in data) + f"\n{indent}]"
    return json.dumps(data)
