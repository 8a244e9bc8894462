"""The reason that is given when a change does not fit its subject."""

from rewriter.locate import Library, Unparsed
from rewriter.planning.attempt import Attempt
from rewriter.planning.subject import Change, Layer, Subject


def explain_drift(attempt: Attempt, library: Library) -> str:
    """Why an attempt drifted: its last step's own reason, and who or what is to blame."""
    failed = attempt.layers[-1]  # A replay stops at the change that drifts.
    reason = failed.step.reason
    # The new change fits, but `after=` puts it before one that then does not.
    if failed.change is not attempt.change:
        return f"it would make {failed.change.transform.name} drift: {reason}"
    # It would have fitted, but for an earlier change.
    if culprit := _culprit(attempt.subject, attempt.layers):
        return f"{reason}\n{culprit.transform.name}, which runs first, changed that code"
    definition = attempt.subject.definition
    # A glob does not say which definition is meant. An unparsed module's reason names its file.
    if attempt.by_glob and not isinstance(definition, Unparsed):
        return f"{reason}\nin {definition.target}"
    # The pattern is nowhere in the function, so look whether that code has moved to another.
    if failed.step.unmatched:
        from rewriter.planning import whereabouts  # It imports the pattern matcher.

        return reason + whereabouts.moved(library, definition.target, failed.step.unmatched)
    return reason


def _culprit(subject: Subject, layers: tuple[Layer, ...]) -> Change | None:
    """The latest change before which the last layer would still have fitted, if there is one."""
    part = layers[-1].change.part
    for index in reversed(range(len(layers) - 1)):
        draft_before = subject.draft(layers[:index])
        if not subject.apply(draft_before, part).drifted:
            return layers[index].change
    return None
