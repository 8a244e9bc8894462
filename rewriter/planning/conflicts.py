"""No change may hide another."""

from rewriter.errors import DriftError
from rewriter.locate import Definition
from rewriter.model import Assign, Override, Target, Wrap
from rewriter.planning.subject import Change, Layer


def check_within(function: Definition, layers: tuple[Layer, ...]) -> None:
    """An `override` stands alone on its function, but for wrappers."""
    if Override not in {type(edit) for each in layers for edit in each.change.part.edits}:
        return
    made = (each.change for each in layers if each.step.is_made)
    inner = [(c, edit) for c in made for edit in c.part.edits if not isinstance(edit, Wrap)]
    first = next((pair for pair in inner if isinstance(pair[1], Override)), None)
    if first and (other := next((pair for pair in inner if pair is not first), None)):
        is_one = first[0] is other[0]
        hider, hidden = (str(edit) if is_one else c.transform.name for c, edit in (first, other))
        raise hiding(hider, hidden, function.qualname, "overrides")


def check_across(bound: Target, rebinding: Change, function: Target, editing: Change) -> None:
    """A new value under a function's name hides its changes. A wrapper may stay inside `$MATCH`."""
    if bound not in (function, editing.alias):
        return
    assigned = [edit for edit in rebinding.part.edits if isinstance(edit, Assign)]
    keeps_it = all("$MATCH" in (edit.code or "") for edit in assigned)
    if assigned and not (keeps_it and all(isinstance(edit, Wrap) for edit in editing.part.edits)):
        raise hiding(rebinding.transform.name, editing.transform.name, bound.qualname, "assigns")


def hiding(hider: str, hidden: str, name: str, verb: str) -> DriftError:
    return DriftError(
        f"{hider} {verb} {name}, which would hide {hidden}: "
        "undo one of them, or make its change in the new code"
    )
