"""Applying one part of a transform to one function's text, each edit by its kind."""

from collections.abc import Callable
from functools import partial

from rewriter.editing import assignments, def_line, new_names, new_parameter, splicers
from rewriter.editing.pattern_edit import PatternEdit
from rewriter.editing.workpiece import Workpiece, unmet_where_reason
from rewriter.errors import DriftError, RewriteError
from rewriter.model import Draft, Override, Part, Rebind, Wrap, edits
from rewriter.patterns import Tree, pattern

# Makes an edit and returns None, or returns why the edit is not needed. Raises `DriftError` when
# the edit does not fit.
Action = Callable[[Workpiece], str | None]


def prepare(part: Part) -> list[Action]:
    """Check a part, and return the action for each of its edits.

    Raises `RewriteError` for the mistakes that show without a library, such as a pattern that does
    not parse. A part of `assign` or `define` edits is checked too, but has no actions.
    """
    for written in part.unless:
        pattern.read("unless=", written)
    for written in part.where:
        pattern.read("where=", written)
    for edit in part.edits:
        # Like the patterns above, these are read only for the errors that they raise.
        if isinstance(edit, edits.WithNames):
            new_names.imports_of(edit)
        if isinstance(edit, Rebind):
            assignments.read(edit)
    if part.rebinds:  # It changes a binding, and no function's text.
        return []
    return [action(edit) for edit in part.edits]


def apply(part: Part, work: Workpiece) -> Draft | str:
    """Make a part's edits in one function. Raises `DriftError` if they do not fit.

    Returns the new draft. If the text stays as it is, returns instead a sentence that says why the
    function needs no change.

    The error is that of the first edit that does not fit. `work.failed_edits` has all of them.
    """
    actions = prepare(part)
    if exemption := _check_exemption(part, work):
        return exemption

    text_before = work.tree.text
    not_needed_reasons = []
    for index, make_edit in enumerate(actions):
        try:
            reason = make_edit(work)
        except DriftError as error:
            work.record_failure(index, error)
            _record_later_failures(actions, index, work)
            raise
        if reason:
            not_needed_reasons.append(reason)
    if not work.matched:
        _refuse_if_all_optional(actions, work)

    if work.tree.text != text_before:
        return work.names.draft(work.tree.text)
    # Nothing has changed. Prefer an edit's own reason to one that a template function gave.
    if not_needed_reasons:
        return not_needed_reasons[0]
    if work.left_alone_reasons:
        return f"{work.name} is left alone: {work.left_alone_reasons[0]}"
    return f"the edits find nothing to change in {work.name}"


def _record_later_failures(actions: list[Action], failed_index: int, work: Workpiece) -> None:
    """Try the edits after the one at `failed_index`, only to record which of them fail too."""
    matched = work.matched
    for index in range(failed_index + 1, len(actions)):
        try:
            actions[index](work)
        except RewriteError as error:  # Even an `EditError` must not hide the first failure.
            work.record_failure(index, error)
    # A target is passed over if the part has matched nothing by its first failure.
    work.matched = matched


def _check_exemption(part: Part, work: Workpiece) -> str | None:
    """Why the part's `where=` or `unless=` says that the function needs no change, or else None.

    That is so if no `where=` pattern matches, or if any `unless=` pattern does. A match of
    `unless=` also sets `work.matched`.
    """
    if part.where:
        # `where=` looks at the innermost class around the function, or else at the function.
        context = Tree(work.function.source.excerpt(*work.function.context))
        if not any(pattern.read("where=", written).search(context) for written in part.where):
            container, _, _ = work.name.rpartition(".")
            return unmet_where_reason(container or work.name, part.where)
    if exempt := work.match_unless(part.unless):
        return work.exemption_reason(exempt[0])
    return None


def _refuse_if_all_optional(actions: list[Action], work: Workpiece) -> None:
    """Raise `DriftError` if all the edits are optional. Call this only if nothing has matched.

    An optional edit may have no match, but a part must not silently do nothing at all. If some edit
    is not optional, there is nothing to check: it needs no match, or it would have raised.
    """
    pattern_edits = [action for action in actions if isinstance(action, PatternEdit)]
    optional = [action for action in pattern_edits if action.edit.optional]
    if len(optional) < len(actions):
        return
    for index, optional_edit in enumerate(optional):
        work.record_failure(index, optional_edit.count_error(work, edited=[], left_alone=0))
    raise work.failed_edits[0].error


def action(edit: edits.Edit) -> Action:
    """The `Action` that makes an edit in a function. Raises `RewriteError` for a miswritten edit.

    `wrap` and `override` change no code, so their action only adds a comment for the diff.
    """
    match edit:
        case edits.Replace():
            return PatternEdit(edit, edit.template, splicers.Replacer)
        case edits.InsertBefore():
            return PatternEdit(edit, edit.code, splicers.Prepender)
        case edits.InsertAfter():
            return PatternEdit(edit, edit.code, splicers.Appender)
        case edits.Delete():
            return PatternEdit(edit, "", splicers.Remover)
        case edits.AddParameter():
            new_parameter.read_parameter(edit.parameter, aliases={})  # Raises if it is miswritten.
            return partial(_add_parameter, edit)
        case Wrap():
            return partial(_add_comment, f"Runs inside {edit.callee}(original, ...).")
        case Override():
            return partial(_add_comment, f"Runs {edit.callee}(...) in place of its body.")
        case edits.Visit():
            return partial(_run_transformer, edit)
    raise NotImplementedError(type(edit))


def _add_parameter(edit: edits.AddParameter, work: Workpiece) -> None:
    aliases = work.names.give(edit, work.tree)
    parameter = new_parameter.read_parameter(edit.parameter, aliases)
    work.parameters.append(parameter)
    work.advance(new_parameter.with_parameter(work.tree, parameter), may_change_def_line=True)


def _add_comment(comment: str, work: Workpiece) -> None:
    """Show in the diff an edit that changes no code."""
    work.advance(def_line.with_comment(work.tree, comment))


def _run_transformer(edit: edits.Visit, work: Workpiece) -> str | None:
    from rewriter.editing import transformer_run  # It imports libcst, which is slow.

    return transformer_run.run_transformer(edit.transformer.value, work)
