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
    others: list[tuple[Change, Edit]] = []  # All further edits that are not a `wrap`.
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
    if hider is hidden:  # Both edits are in one change, so name them and not their transform.
        raise conflict_error(str(override), str(hidden_edit), function.qualname, "overrides")
    raise conflict_error(
        hider.transform.name, hidden.transform.name, function.qualname, "overrides"
    )


def check_across(
    binding: Target, binding_change: Change, function: Target, function_change: Change
) -> None:
    """Raises `DriftError` if an `assign` replaces the name of a function that is also changed.

    Callers of that name would no longer reach the changed function. `binding_change` is a change to
    the target `binding`, and `function_change` a change to the target `function`. The two may
    coexist if the function is only wrapped, and the new value is made from the old one by `$MATCH`.
    """
    # The function goes by its own name, and by the re-export that its transform targets, if any.
    is_same_name = binding in (function, function_change.reexport)
    if not is_same_name:
        return
    assignments = [edit for edit in binding_change.part.edits if isinstance(edit, Assign)]
    if not assignments:  # A `define` replaces nothing.
        return
    keeps_old_value = all(edit.code and "$MATCH" in edit.code for edit in assignments)
    only_wraps = all(isinstance(edit, Wrap) for edit in function_change.part.edits)
    if keeps_old_value and only_wraps:
        return
    raise conflict_error(
        binding_change.transform.name, function_change.transform.name, binding.qualname, "assigns"
    )


def conflict_error(hider: str, hidden: str, name: str, verb: str) -> DriftError:
    """The error for a conflict, such as "a overrides Model.forward, which would hide b"."""
    return DriftError(
        f"{hider} {verb} {name}, which would hide {hidden}: "
        "undo one of them, or make its change in the new code"
    )
