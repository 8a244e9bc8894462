"""The reason that is given when a change does not fit its subject."""

from rewriter.locate import Library, Unparsed
from rewriter.planning.attempt import Attempt
from rewriter.planning.subject import Change, Layer, Subject


def explain_drift(attempt: Attempt, library: Library) -> str:
    """The message for an attempt that drifted.

    It is the reason of the step that failed, with the first of the four hints below that applies.
    """
    failed = attempt.layers[-1]  # A replay stops at the change that drifts.
    reason = failed.step.reason
    # Another change failed: `after=` puts the new change first, and the other no longer fits.
    if failed.change is not attempt.change:
        return f"it would make {failed.change.transform.name} drift: {reason}"
    # The new change would have fitted, if an earlier change had not edited that code.
    if culprit := _culprit(attempt.subject, attempt.layers):
        return f"{reason}\n{culprit.transform.name}, which runs first, changed that code"
    definition = attempt.subject.definition
    # A glob selected the definition, so name it. An unparsed module's reason names its file anyway.
    if attempt.by_glob and not isinstance(definition, Unparsed):
        return f"{reason}\nin {definition.target}"
    # The pattern is nowhere in the function, so look whether that code has moved to another.
    if absent_pattern := failed.step.unmatched:
        from rewriter.planning import whereabouts  # It imports the pattern matcher.

        return reason + whereabouts.moved(library, definition.target, absent_pattern)
    return reason


def _culprit(subject: Subject, layers: tuple[Layer, ...]) -> Change | None:
    """Finds the earlier change that made the last layer drift. None if no change is to blame.

    It takes off the earlier layers one by one, the newest first, and tries the drifted part again.
    The culprit is the change whose removal makes the part fit.
    """
    part = layers[-1].change.part
    for index in reversed(range(len(layers) - 1)):
        draft_before = subject.draft(layers[:index])
        if not subject.apply(draft_before, part).drifted:
            return layers[index].change
    return None
