"""Attempts: a part tried on a subject, before the planner decides whether to keep it."""

from typing import TYPE_CHECKING

from rewriter.model import Outcome, Part, Result, Target, Transform, replaced
from rewriter.planning.decision import Decision
from rewriter.planning.step import Step
from rewriter.planning.subject import Change, Layer, Subject

if TYPE_CHECKING:
    from rewriter.planning.review import Review


class Attempt:
    """What a subject's layers would be with one more change. Only `stage` alters the subject."""

    def __init__(self, subject: Subject, change: Change, by_glob: bool) -> None:
        self.subject = subject
        self.change = change
        self.by_glob = by_glob  # Whether a glob selected the subject, so that it fails by itself.
        present = [layer.change for layer in subject.layers]
        self.is_duplicate = any(other.part.edits == change.part.edits for other in present)
        # They stay empty for a duplicate. If a change drifts, the replay ends with its layer.
        self.layers: tuple[Layer, ...] = ()
        if not self.is_duplicate:
            self.layers = subject.replay([*present, change])
        # The change's own step. A duplicate has none, nor has a change behind one that drifts.
        self.step: Step | None = None
        for layer in self.layers:
            if layer.change is change:
                self.step = layer.step

    @property
    def is_unmatched(self) -> bool:
        """Whether the part was tried, and found none of its code in the subject."""
        return self.step is not None and not self.step.matched

    @property
    def is_made(self) -> bool:
        """Whether the change alters the subject."""
        return self.step is not None and self.step.is_made

    @property
    def drifted(self) -> bool:
        """Whether the change does not fit, or leaves code that a later change does not fit."""
        return bool(self.layers) and self.layers[-1].step.drifted

    @property
    def text(self) -> str:
        """The definition's text right after the change, which must have been made."""
        assert self.step is not None
        return self.step.draft.text

    def decision(self, outcome: Outcome, reason: str) -> Decision:
        """A decision with this outcome, and with the notes that the attempt has gathered."""
        target = self.subject.definition.target
        # A step's notes each tell of a match that a template left alone.
        left_alone = self.step.notes if self.step is not None else ()
        result = Result(
            transform=self.change.transform.name,
            target=str(target),
            outcome=outcome,
            reason=reason,
            notes=left_alone + self.change.remarks,
        )
        return Decision(
            result=result,
            target=target,
            by_glob=self.by_glob,
            subject=self.subject,
            earlier=self.subject.layers,
            left_alone=len(left_alone),
        )

    def outdated(self, review: "Review") -> Decision:
        """The decision on a change that has failed its review."""
        decision = self.decision(Outcome.DRIFTED, review.complaint)
        return replaced(decision, cause=review.cause, stale=review.stale)

    def stage(self, doubts: tuple[str, ...]) -> Decision:
        """Puts the change on its subject, and gives the decision that it applies.

        `doubts` are the notes from its review, if it had one. The subject adds its own remarks.
        """
        earlier = self.subject.layers
        self.subject.layers = self.layers
        doubts += self.subject.remarks()
        self.change.remarks += doubts
        decision = self.decision(Outcome.APPLIES, reason="")
        result = replaced(decision.result, revision=self.subject.revision(earlier, self.layers))
        return replaced(decision, result=result, change=self.change, earlier=earlier, doubts=doubts)


def attempt_part(
    transform: Transform, part: Part, unit: object, subjects: dict[Target, list[Subject]]
) -> tuple[list[Attempt], list[Attempt]]:
    """Tries a part on the subjects at each target. Gives the chosen attempts, and the unmatched.

    Targets that are named in full are alternatives, as for code that has moved between releases.
    One in which the part matches nothing is passed over. All that a glob selects is chosen.
    """
    chosen: list[Attempt] = []
    unmatched: list[Attempt] = []
    for target, found in subjects.items():
        attempts = [_attempt_at(target, subject, transform, part, unit) for subject in found]
        if not target.is_glob and all(attempt.is_unmatched for attempt in attempts):
            unmatched += attempts
        else:
            chosen += attempts
    if chosen:
        # The user is told of each target that was passed over, once: in the first result.
        passed_over = dict.fromkeys(attempt.subject.definition.target for attempt in unmatched)
        for target in passed_over:
            chosen[0].change.remarks += (f"{target} is a target too, but has no match",)
    return chosen, unmatched


def _attempt_at(
    target: Target, subject: Subject, transform: Transform, part: Part, unit: object
) -> Attempt:
    """Tries a part on a subject that `target` has led to. `unit` is that of the whole transform."""
    if target.is_glob:
        # A unit of its own, since what a glob selects is installed or fails by itself.
        return Attempt(subject, Change(transform, part, unit=object()), by_glob=True)
    change = Change(transform, part, unit)
    home = subject.definition.target
    if home.module != target.module:  # The target is a re-export.
        change.reexport = target
        change.remarks = (
            f"{target} is defined as {home}, and changes for every module that imports it",
        )
    return Attempt(subject, change, by_glob=False)
