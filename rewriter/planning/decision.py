"""What the planner has decided for one transform on one definition."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from rewriter.errors import ForeignError, NewerSyntaxError
from rewriter.locate import guard
from rewriter.model import Outcome, Result, Target, Value, replaced
from rewriter.planning.subject import Change, Layer, Revision, Subject

if TYPE_CHECKING:
    from rewriter.planning.review import Stale


class Decision(Value):
    """The result that a user gets, with what installation and the commands need beside it."""

    result: Result
    target: Target
    by_glob: bool = False  # A glob selected the definition, so it applies or fails by itself.
    subject: Subject | None = None  # None if the part met no definition.

    # For a change that is staged on the subject:
    change: Change | None = None  # None if nothing is staged, also after it was held back.
    earlier: tuple[Layer, ...] = ()  # The subject's layers before the change was staged.

    # The facts behind the result's reason and notes:
    objections: tuple[guard.Objection, ...] = ()  # The requirements that are not met.
    left_alone: int = 0  # How many of the notes tell of a match that was left alone.
    cause: str | None = None  # In a few words, why its review failed or an edit broke down.
    failed_edits: tuple[int, ...] = ()  # The index of each edit of the part that does not fit.
    has_newer_syntax: bool = False  # It is `unavailable`, as a file is written for a later Python.
    stale: "Stale | None" = None  # The code that `reviewed=` does not cover.
    doubts: tuple[str, ...] = ()  # The notes that came from the review or from the subject.

    @property
    def revisions(self) -> list[Revision]:
        """The decision's revision for a diff, in a list that is empty unless the change is staged.

        A change that was held back is left out, so that no diff shows half a transform.
        """
        if self.change is None:
            return []
        assert isinstance(self.result.revision, Revision)
        return [self.result.revision]

    @property
    def is_out_of_range(self) -> bool:
        """Whether the part's `requires=` rules this release out."""
        return bool(self.objections)

    @property
    def failed(self) -> bool:
        """Whether the change cannot be made, so that installing it must raise or warn."""
        return self.result.outcome in (Outcome.DRIFTED, Outcome.FOREIGN, Outcome.UNAVAILABLE)

    def blaming_newer_syntax(self, reason: str) -> "Decision":
        """This failed decision as `unavailable`. `reason` names a file, and the Python it needs."""
        result = replaced(self.result, outcome=Outcome.UNAVAILABLE, reason=reason)
        return replaced(self, result=result, has_newer_syntax=True)


def excluded(name: str, target: Target, objections: tuple[guard.Objection, ...]) -> Decision:
    """The `out-of-range` decision for the transform `name`, given its unmet requirements."""
    reason = "; ".join(str(objection) for objection in objections)
    result = Result(name, str(target), Outcome.OUT_OF_RANGE, reason)
    return Decision(result, target, objections=objections)


def not_found(name: str, target: Target, errors: list[Exception]) -> Decision:
    """The failed decision for a part of the transform `name`, if each target gave an error.

    It is reported under `target`, and its reason lists each distinct error.
    """
    is_foreign = any(isinstance(error, ForeignError) for error in errors)
    outcome = Outcome.FOREIGN if is_foreign else Outcome.DRIFTED
    reasons = dict.fromkeys(str(error) for error in errors)
    return Decision(Result(name, str(target), outcome, "\n".join(reasons)), target)


def allow_for_newer_syntax(failures: list[Decision], errors: list[Exception]) -> list[Decision]:
    """The failures of a part that has matched in none of its targets, as they are to be reported.

    `errors` are from the targets that were not found. If a target is in a file that is written for
    a later Python, the part may fit there. Its drifts are then `unavailable`.
    """
    reasons = [str(error) for error in errors if isinstance(error, NewerSyntaxError)]
    reasons += [failure.result.reason for failure in failures if failure.has_newer_syntax]
    if not reasons:
        return failures
    reason = "\n".join(dict.fromkeys(reasons))
    return [
        failure.blaming_newer_syntax(reason)
        if failure.result.outcome == Outcome.DRIFTED
        else failure
        for failure in failures
    ]


def out_of_range(decisions: list[Decision]) -> Iterator[Decision]:
    """Merges the `out-of-range` decisions of each transform into one, and skips all others.

    A plan has such a decision for each part. The merged one lists each distinct objection.
    """
    outside = [decision for decision in decisions if decision.is_out_of_range]
    # A plan lists each transform's decisions in a row, so `groupby` needs no sorting.
    for name, group in groupby(outside, key=lambda decision: decision.result.transform):
        of_transform = list(group)
        objections: list[guard.Objection] = []
        for decision in of_transform:
            objections.extend(decision.objections)
        yield excluded(name, of_transform[0].target, tuple(dict.fromkeys(objections)))


def hold_back(decisions: list[Decision]) -> list[Decision]:
    """Unstages all changes of a transform that has failed, given all its decisions.

    Returns the same decisions, with "held back" as the reason of each that was staged.
    """
    # In reverse, so that a subject with several of these changes ends with its oldest layers.
    for decision in reversed(decisions):
        if decision.subject is not None and decision.change is not None:
            decision.subject.layers = decision.earlier
    return [_held_back(decision) for decision in decisions]


def _held_back(decision: Decision) -> Decision:
    """Marks a staged decision as held back. Its outcome stays `applies`: the change does fit."""
    if decision.change is None:
        return decision
    reason = "held back, since another target of the transform does not fit"
    return replaced(decision, result=replaced(decision.result, reason=reason), change=None)
