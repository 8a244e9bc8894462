"""Attempts: a part tried on a subject, before the planner decides whether to keep it."""

from typing import TYPE_CHECKING

from rewriter.model import Outcome, Part, Result, Target, Transform, Value, replaced
from rewriter.model.not_given import lacks_a_value
from rewriter.planning import searches
from rewriter.planning.decision import Decision
from rewriter.planning.step import Step
from rewriter.planning.subject import Change, Layer, Subject

if TYPE_CHECKING:
    from rewriter.planning.review import Review


class Attempt:
    """What a subject's layers would be with one more change. Only `stage` alters the subject."""

    def __init__(
        self, subject: Subject, change: Change, by_glob: bool, by_search: bool = False
    ) -> None:
        """Works out the layers by replaying the subject's changes together with `change`.

        Nothing is replayed for a duplicate, which is a change with the same edits as one that the
        subject has already.
        """
        self.subject = subject
        self.change = change
        self.by_glob = by_glob  # Whether a glob selected the subject, so that it fails by itself.
        self.by_search = by_search  # Whether that glob is a search: see `searches.py`.
        existing = [layer.change for layer in subject.layers]
        self.is_duplicate = any(other.part.edits == change.part.edits for other in existing)
        if self.is_duplicate and change.part.rebinds and lacks_a_value(change.part):
            self.is_duplicate = False  # `NOT_GIVEN` may stand for another value each time.
        # Empty for a duplicate. If a change drifts, the replay stops, and its layer is the last.
        self.layers: tuple[Layer, ...] = ()
        if not self.is_duplicate:
            self.layers = subject.replay([*existing, change])
        # The new change's own step. None for a duplicate, or if the replay stopped before it.
        self.step: Step | None = None
        for layer in self.layers:
            if layer.change is change:
                self.step = layer.step

    @property
    def is_unmatched(self) -> bool:
        """Whether the part was tried and matched nothing in the subject: see `Step.matched`."""
        return self.step is not None and not self.step.matched

    @property
    def is_made(self) -> bool:
        """Whether the change alters the subject."""
        return self.step is not None and self.step.is_made

    @property
    def is_searched_in_vain(self) -> bool:
        """Whether a search has selected the subject, and has nothing to do or to say there."""
        if not self.by_search or self.step is None:
            return False
        return not (self.is_made or self.drifted or self.step.notes)

    @property
    def drifted(self) -> bool:
        """Whether some change drifted in the replay: the new change, or one that runs after it."""
        return bool(self.layers) and self.layers[-1].step.drifted

    @property
    def text(self) -> str:
        """The definition's text right after the change, which must have been made."""
        assert self.step is not None
        return self.step.draft.text

    def decision(self, outcome: Outcome, reason: str) -> Decision:
        """Makes a decision with this outcome and the attempt's notes. It stages nothing."""
        target = self.subject.definition.target
        # A step's notes each tell of a match that a template left alone.
        left_alone_notes = self.step.notes if self.step is not None else ()
        result = Result(
            transform=self.change.transform.name,
            target=str(target),
            outcome=outcome,
            reason=reason,
            notes=left_alone_notes + self.change.remarks,
        )
        return Decision(
            result=result,
            target=target,
            by_glob=self.by_glob,
            subject=self.subject,
            earlier=self.subject.layers,
            left_alone=len(left_alone_notes),
        )

    def drift_decision(self, reason: str) -> Decision:
        """Makes the decision for an attempt that drifted, with the facts of its failed step."""
        failed = self.layers[-1].step  # A replay stops at the change that drifts.
        decision = self.decision(Outcome.DRIFTED, reason)
        if failed.has_newer_syntax:
            return decision.blaming_newer_syntax(failed.reason)
        failed_edits = tuple(misfit.index for misfit in failed.misfits)
        return replaced(decision, cause=failed.breakdown, failed_edits=failed_edits)

    def failed_review_decision(self, review: "Review") -> Decision:
        """Makes the `drifted` decision for a change whose review has a complaint."""
        decision = self.decision(Outcome.DRIFTED, review.complaint)
        return replaced(decision, cause=review.cause, stale=review.stale)

    def stage(self, doubts: tuple[str, ...]) -> Decision:
        """Adds the change to its subject's layers, and returns the decision that it applies.

        `doubts` are the notes from the change's review, if it had one. They and the subject's own
        remarks become notes of the result.
        """
        earlier = self.subject.layers
        self.subject.layers = self.layers
        doubts += self.subject.remarks()  # They are about the newest layer, so it must be in place.
        self.change.remarks += doubts  # `decision` reads them from there, as `status()` does later.
        decision = self.decision(Outcome.APPLIES, reason="")
        result = replaced(decision.result, revision=self.subject.revision(earlier, self.layers))
        # `decision` took the new layers for `earlier`. Holding the change back needs the old ones.
        return replaced(decision, result=result, change=self.change, earlier=earlier, doubts=doubts)


class PartAttempts(Value):
    """All the attempts of one part, in two groups."""

    chosen: list[Attempt]  # At each glob, and at each other target in which the part matches.
    unmatched: list[Attempt]  # At the remaining targets. They count only if `chosen` is empty.


def attempt_part(
    transform: Transform, part: Part, unit: object, subjects: dict[Target, list[Subject]]
) -> PartAttempts:
    """Tries a part on the subjects at each of its targets, and stages nothing.

    Targets without a `*` are alternatives, as for code that has moved between releases. If the part
    matches nothing in such a target, its attempts are set aside as `unmatched`. All other attempts
    are `chosen`, whether or not they fit. `unit` is the token that marks the transform's changes as
    installed together.
    """
    chosen: list[Attempt] = []
    unmatched: list[Attempt] = []
    for target, found in subjects.items():
        attempts = [_attempt_at(target, subject, transform, part, unit) for subject in found]
        if not target.is_glob and all(attempt.is_unmatched for attempt in attempts):
            unmatched += attempts
        else:
            chosen += attempts
    # If a search finds nothing at all, its attempts stay, so that the results say why.
    chosen = [attempt for attempt in chosen if not attempt.is_searched_in_vain] or chosen
    if chosen:
        # The user is told of each target that was passed over, once: in the first result.
        passed_over = dict.fromkeys(attempt.subject.definition.target for attempt in unmatched)
        for target in passed_over:
            chosen[0].change.remarks += (f"{target} is a target too, but has no match",)
    return PartAttempts(chosen=chosen, unmatched=unmatched)


def _attempt_at(
    target: Target, subject: Subject, transform: Transform, part: Part, unit: object
) -> Attempt:
    """Tries a part on one subject that `target` has led to.

    `unit` is the token that marks the transform's changes as installed and removed together.
    """
    if target.is_glob:
        # A new token, since each definition that a glob selects is installed or fails by itself.
        change = Change(transform, part, unit=object())
        return Attempt(subject, change, by_glob=True, by_search=searches.is_search(target, part))
    change = Change(transform, part, unit)
    home = subject.definition.target
    if home.module != target.module:  # The target is a re-export.
        change.reexport = target
        change.remarks = (
            f"{target} is defined as {home}, and changes for every module that imports it",
        )
    return Attempt(subject, change, by_glob=False)
