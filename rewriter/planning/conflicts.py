"""Conflicts: changes that would keep another change from ever running."""

from rewriter.errors import DriftError
from rewriter.locate import Definition
from rewriter.model import Assign, Edit, Override, Target, Wrap
from rewriter.planning.subject import Change, Layer, changes_made


def check_within(function: Definition, layers: tuple[Layer, ...]) -> None:
    """Raises `DriftError` if an `override` shares its function with any edit but a `wrap`.

    An override runs in place of the body, so it would hide an edit of the body, or a second
    override. A wrapper still runs, around it.
    """
    first_override: tuple[Change, Edit] | None = None
    others: list[tuple[Change, Edit]] = []
    for change in changes_made(layers):
        for edit in change.part.edits:
            if isinstance(edit, Override) and first_override is None:
                first_override = change, edit
            elif not isinstance(edit, Wrap):
                others.append((change, edit))
    if first_override is None or not others:
        return
    hider, override = first_override
    hidden, hidden_edit = others[0]
    if hider is hidden:  # The transform's name would not tell the two apart.
        raise conflict_error(str(override), str(hidden_edit), function.qualname, "overrides")
    raise conflict_error(
        hider.transform.name, hidden.transform.name, function.qualname, "overrides"
    )


def check_across(bound: Target, rebinding: Change, function: Target, editing: Change) -> None:
    """Raises `DriftError` if `rebinding` assigns to the name of a function that `editing` changes.

    Callers of that name would no longer reach the changed function. `bound` and `function` are the
    two changes' targets. A `wrap` may stay if the new value is made from the old one, by `$MATCH`.
    """
    if bound not in (function, editing.reexport):  # Neither its home, nor the re-export it goes by.
        return
    assignments = [edit for edit in rebinding.part.edits if isinstance(edit, Assign)]
    if not assignments:  # A `define` replaces nothing.
        return
    keeps_old_value = all(edit.code and "$MATCH" in edit.code for edit in assignments)
    only_wraps = all(isinstance(edit, Wrap) for edit in editing.part.edits)
    if not (keeps_old_value and only_wraps):
        raise conflict_error(
            rebinding.transform.name, editing.transform.name, bound.qualname, "assigns"
        )


def conflict_error(hider: str, hidden: str, name: str, verb: str) -> DriftError:
    """The error for a conflict, such as "a overrides Model.forward, which would hide b"."""
    return DriftError(
        f"{hider} {verb} {name}, which would hide {hidden}: "
        "undo one of them, or make its change in the new code"
    )
