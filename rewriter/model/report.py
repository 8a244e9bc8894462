"""What came of a transform, function by function."""

from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, Any, Protocol, Self

from rewriter.model.value import Value


class Outcome(StrEnum):
    """What came of a transform on one definition. They are listed from the gravest down."""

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


if TYPE_CHECKING:  # Making a protocol is slow, and only mypy needs it.

    class Diffable(Protocol):
        """What a result needs of the planner's `Revision`, which this folder cannot import."""

        @staticmethod
        def diff(revisions: list[Any], /) -> str:
            """One diff for all these revisions, some of which may lie in the same file."""


class Result(Value, ignoring=("revision",)):
    """What one transform did, or would do, to one definition."""

    transform: str
    target: str
    outcome: Outcome
    reason: str = ""
    notes: tuple[str, ...] = ()
    revision: "Diffable | None" = None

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
        """One unified diff of all the results. Empty if none of them changes any text."""
        revisions = [result.revision for result in self._results if result.revision is not None]
        if not revisions:
            return ""
        # This is `Revision.diff`, reached by an instance since this folder cannot import the class.
        return type(revisions[0]).diff(revisions)

    def undo(self) -> None:
        """Remove what this call installed or scheduled, and nothing else."""
        if self._undo is not None:
            self._undo()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()

    def __repr__(self) -> str:
        """A table with a row for each result, and its reason and notes indented below."""
        if not self._results:
            return "nothing to do"
        transform_width = max(len(result.transform) for result in self._results)
        target_width = max(len(result.target) for result in self._results)
        lines = []
        for result in self._results:
            transform = result.transform.ljust(transform_width)
            target = result.target.ljust(target_width)
            lines.append(f"{transform}  {target}  {result.outcome.value}")
            details = [*result.reason.split("\n"), *result.notes]
            lines.extend(f"    {detail}" for detail in details if detail)
        return "\n".join(lines)


def gravest(outcomes: Iterable[Outcome]) -> Outcome:
    """The outcome that comes first in `Outcome`, or `not-needed` if there are no outcomes."""
    by_gravity = list(Outcome)
    return min(outcomes, key=by_gravity.index, default=Outcome.NOT_NEEDED)
