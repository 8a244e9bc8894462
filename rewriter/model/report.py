"""What came of a transform, function by function."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any, Protocol, Self

from rewriter.model.value import Value


class Outcome(StrEnum):
    """The gravest comes first."""

    FOREIGN = "foreign"
    DRIFTED = "drifted"
    UNAVAILABLE = "unavailable"
    APPLIED = "applied"
    APPLIES = "applies"
    PENDING = "pending"
    ALREADY_APPLIED = "already-applied"
    NOT_NEEDED = "not-needed"
    OUT_OF_RANGE = "out-of-range"

    def __repr__(self) -> str:
        return repr(self.value)


class Diffable(Protocol):
    @staticmethod
    def diff(revisions: list[Any], /) -> str:
        """One diff for several of this kind, which may lie in the same file."""


class Result(Value, ignoring=("revision",)):
    """One transform on one definition."""

    transform: str
    target: str
    outcome: Outcome
    reason: str = ""
    notes: tuple[str, ...] = ()
    revision: Diffable | None = None

    @property
    def diff(self) -> str:
        return Report([self]).diff


class Report:
    """The results of one call. As a context manager it undoes the call on exit."""

    def __init__(self, results: Iterable[Result], undo: Callable[[], None] | None = None) -> None:
        self._results = list(results)
        self._undo = undo

    @property
    def results(self) -> list[Result]:
        return list(self._results)

    @property
    def outcome(self) -> Outcome:
        """The gravest outcome among the results."""
        return gravest(result.outcome for result in self._results)

    @property
    def diff(self) -> str:
        revisions = [result.revision for result in self._results if result.revision]
        return revisions[0].diff(revisions) if revisions else ""

    def undo(self) -> None:
        """Remove what this call installed or scheduled, and nothing else."""
        if self._undo:
            self._undo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()

    def __repr__(self) -> str:
        rows = [(r.transform, r.target, r.outcome.value) for r in self._results]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row, result in zip(rows, self._results, strict=True):
            lines.append("  ".join(map(str.ljust, row, widths)).rstrip())
            details = filter(None, (*result.reason.split("\n"), *result.notes))
            lines += (f"    {detail}" for detail in details)
        return "\n".join(lines) or "nothing to do"


def gravest(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=list(Outcome).index, default=Outcome.NOT_NEEDED)
