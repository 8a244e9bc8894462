"""What planning has decided for one transform on one definition."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, cast

from rewriter.locate import guard
from rewriter.model import Outcome, Result, Target, Value, replaced
from rewriter.planning.subject import Change, Layer, Revision, Subject

if TYPE_CHECKING:
    from rewriter.planning.review import Stale


class Decision(Value):
    """A result, with what led to it."""

    result: Result
    target: Target
    alone: bool = False  # Selected by a glob, and so a unit of its own.
    subject: Subject | None = None
    change: Change | None = None  # Set when it is staged on the subject.
    earlier: tuple[Layer, ...] = ()  # The subject's layers without it.
    objections: tuple[guard.Objection, ...] = ()
    left: int = 0  # How many of its notes are of sites left alone.
    cause: str | None = None  # Which guard has failed, in a few words.
    stale: "Stale | None" = None
    doubts: tuple[str, ...] = ()  # Those of its notes that say what source leaves open.

    @property
    def revisions(self) -> list[Revision]:
        """What it adds to a diff, which never holds half a transform."""
        return [cast(Revision, self.result.revision)] if self.change else []

    @property
    def failed(self) -> bool:
        return self.result.outcome in (Outcome.DRIFTED, Outcome.FOREIGN)


def out_of_range(decisions: list[Decision]) -> Iterator[Decision]:
    """One decision for each transform that is out of range, with all its parts' objections."""
    outside = (decision for decision in decisions if decision.objections)
    for name, group in groupby(outside, lambda decision: decision.result.transform):
        parts = list(group)
        objections = dict.fromkeys(each for part in parts for each in part.objections)
        yield excluded(name, parts[0].target, tuple(objections))


def held_back(decision: Decision) -> Decision:
    if not decision.subject or not decision.change:
        return decision
    decision.subject.layers = decision.earlier
    reason = "held back, since another target of the transform does not fit"
    return replaced(decision, result=replaced(decision.result, reason=reason), change=None)


def excluded(name: str, target: Target, objections: tuple[guard.Objection, ...]) -> Decision:
    result = Result(name, str(target), Outcome.OUT_OF_RANGE, "; ".join(map(str, objections)))
    return Decision(result, target, objections=objections)
