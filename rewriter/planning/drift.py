"""The reason that is given when a change does not fit its subject."""

from rewriter.locate import Library, Unparsed
from rewriter.model import Edit
from rewriter.planning.attempt import Attempt
from rewriter.planning.misfits import explain_misfits
from rewriter.planning.subject import Change, Layer, Subject


def explain_drift(attempt: Attempt, unmade_edits: tuple[Edit, ...], library: Library) -> str:
    """The message for an attempt that drifted.

    It has the reason of each edit that does not fit, with the first of the four hints below that
    applies. `unmade_edits` are those of the transform's earlier parts that failed on this subject.
    """
    failed = attempt.layers[-1]  # A replay stops at the change that drifts.
    # Another change failed: `after=` puts the new change first, and the other no longer fits.
    if failed.change is not attempt.change:
        reason = explain_misfits(failed, unmade_edits=())
        return f"it would make {failed.change.transform.name} drift: {reason}"
    # The new change would have fitted, if an earlier change had not edited that code.
    if culprit := _culprit(attempt.subject, attempt.layers):
        reason = explain_misfits(failed, unmade_edits)
        return f"{reason}\n{culprit.transform.name}, which runs first, changed that code"
    definition = attempt.subject.definition
    if isinstance(definition, Unparsed):  # Its reason names its file.
        return failed.step.reason
    # A glob selected the definition, so name it.
    if attempt.by_glob:
        return f"{explain_misfits(failed, unmade_edits)}\nin {definition.target}"

    # Where a pattern is nowhere in the function, look whether that code has moved to another.
    def where_it_moved(absent_pattern: str) -> str:
        from rewriter.planning import whereabouts  # It imports the pattern matcher.

        return whereabouts.moved(library, definition.target, absent_pattern)

    return explain_misfits(failed, unmade_edits, where_it_moved)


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
