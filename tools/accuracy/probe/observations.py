"""What the probe saw on one release."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Self


class Outcome(StrEnum):
    WORKS = "works"
    FAILS = "fails"
    FOLLOWS = "follows"  # It uses a name that an earlier failure left unbound.
    UNSURE = "unsure"


@dataclass(frozen=True)
class Span:
    """The lines of a statement, or of a compound statement's head."""

    path: str
    first: int
    last: int


@dataclass(frozen=True)
class Fit:
    """How an override or a replacement fits the library's own function and its callers."""

    original: str  # The class or module that defines it, and its name.
    parameters: list[str]  # The original's.
    taken: list[str]  # Those that the project's function names.
    read: list[str]  # Those of them that its body reads.
    takes_all: bool  # Whether it takes every call that the original takes.
    sure_calls: int  # Calls in the library that cannot mean another function.
    calls: int  # Those, and calls by that name that would suit the original.
    surely_rejected: list[str]  # Why sure calls do not bind.
    rejected: list[str]  # Why any calls do not.
    always_rejected: list[str]  # Empty if it takes even one call, on whatever object.
    passed: list[
        str
    ]  # The keywords of the calls, and the parameters that only their `**` can fill.


@dataclass
class Observation:
    """One use of the library, or one patch."""

    key: str  # The same on every release.
    span: Span
    kind: str  # import, attribute, call, override, abstract or patch
    name: str
    outcome: Outcome
    error: str = ""
    cause: str = ""
    of_library: bool = True  # False for what a subclass in the project supplies itself.
    on_instance: bool = False  # No instance was at hand, so its class was asked.
    named: list[str] = field(default_factory=list)  # A call's keywords that the callee names.
    is_partial: bool = False  # A call has `*` or `**`, or keywords that the callee does not name.
    fit: Fit | None = None
    library_mentions: bool = False  # Whether the library refers to the name, beyond defining it.
    project_mentions: bool = False
    ran: bool = False  # Whether the patch was really installed.
    callers: list[Span] = field(default_factory=list)  # The project's calls that led to it.
    function: str = ""  # The function around it, as `line:name`.
    closed_by: list[str] = field(default_factory=list)  # Tests that came out against running it.
    checked: bool = False  # Whether one of those tests a version or a name.
    caught: bool = False  # Whether an `except` around it takes its error.
    doubtful: bool = False  # Whether a guard that could not be run may keep it from running.
    conditional: bool = False  # Whether it depends on any test within its function.


@dataclass(frozen=True)
class Raised:
    """An exception that left the project's code while it was imported, or a patcher ran."""

    span: Span
    error: str
    cause: str  # The name that is gone, or else the library's function that raised it.
    direct: bool  # False if another package raised it, or an earlier failure may be to blame.
    callers: list[Span]


@dataclass(frozen=True)
class Report:
    observations: list[Observation]
    raised: list[Raised]
    called: list[str]
    modules: int
    imports: dict[str, list[str]]  # For each file, the project's files that it always imports.

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        data = json.loads(text)
        for row in data["observations"] + data["raised"]:
            row["span"] = Span(**row["span"])
            row["callers"] = [Span(**span) for span in row["callers"]]
        for row in data["observations"]:
            row["outcome"] = Outcome(row["outcome"])
            row["fit"] = Fit(**row["fit"]) if row["fit"] else None
        data["observations"] = [Observation(**row) for row in data["observations"]]
        data["raised"] = [Raised(**row) for row in data["raised"]]
        return cls(**data)
