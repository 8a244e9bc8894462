"""How edits that were derived from an earlier release fare on the one at hand."""

from rewriter.derive.provenance import Provenance
from rewriter.locate import Library
from rewriter.model import Transform
from rewriter.planning.planner import Planner


def note_on_later_release(transform: Transform, found: Provenance, at_hand: Library) -> str | None:
    """None if the release at hand has the function as it was copied. Else the note says one of:

    - The edits no longer fit.
    - They fit, but alter a line that upstream has changed too.
    - They fit, and alter no such line.
    """
    original = found.oldest
    release = at_hand.release(original.target.module)
    if found.newest.release == release:
        return None
    planner = Planner(at_hand)
    decisions = planner.plan([transform])
    for decision in decisions:
        if not decision.revisions:  # The edits do not fit.
            return f"upstream has changed the same code since: {planner.headline(decision)}"
    revisions = [revision for decision in decisions for revision in decision.revisions]
    for revision in revisions:
        line = _line_changed_by_both(
            original=original.function.text,
            at_hand=revision.definition.text,
            edited=revision.after.text,
        )
        if line is not None:
            return (
                f"the edits apply on {release}, but in a line that upstream has changed too: "
                f"`{line}`. Read `rewriter diff`, in case you both made the same change"
            )
    return f"the edits apply on {release} too, beside what upstream has changed since"


def _line_changed_by_both(*, original: str, at_hand: str, edited: str) -> str | None:
    """The first line that upstream has written since the copy, and that the user's edits alter.

    The texts are one function: as it was copied, as it is now, and as it is now with the edits.
    """
    original_lines = _stripped_lines(original)
    edited_lines = _stripped_lines(edited)
    for line in _stripped_lines(at_hand):
        is_new_upstream = line not in original_lines
        is_edited = line not in edited_lines
        if is_new_upstream and is_edited:
            return line
    return None


def _stripped_lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n")]
