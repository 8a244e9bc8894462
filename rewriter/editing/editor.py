"""Applying one part of a transform to one function's text, each edit by its kind."""

from collections.abc import Callable
from functools import partial

from rewriter.editing import assignments, new_names, signature, splicing
from rewriter.editing.pattern_edit import PatternEdit
from rewriter.editing.workpiece import Workpiece, one_line
from rewriter.model import Draft, Override, Part, Rebind, Wrap, edits
from rewriter.patterns import Tree, pattern

# Makes an edit, or says why it is not needed. Raises `DriftError` when it does not fit.
Action = Callable[[Workpiece], str | None]


def prepare(part: Part) -> list[Action]:
    """Raises for what is wrong with a part whatever code it meets."""
    for what, texts in (("unless=", part.unless), ("where=", part.where)):
        for text in texts:
            pattern.read(what, text)
    for edit in part.edits:
        if isinstance(edit, edits.WithNames):
            new_names.imports_of(edit)
        if isinstance(edit, Rebind):
            assignments.read(edit)
    return [] if part.rebinds else [action(edit) for edit in part.edits]


def apply(part: Part, work: Workpiece) -> Draft | str:
    """The new draft, or the reason why the function needs nothing."""
    actions, start = prepare(part), work.tree.text
    if part.where:
        around = Tree(work.function.source.excerpt(*work.function.context))
        if not any(pattern.read("where=", text).search(around) for text in part.where):
            listed = " or ".join(f"`{one_line(text)}`" for text in part.where)
            return f"{work.name.rpartition('.')[0] or work.name} has no {listed}"
    if hits := work.exempt(part.unless):
        return work.needs_nothing(hits[0])
    reasons = [each(work) for each in actions]
    optional = [each for each in actions if isinstance(each, PatternEdit) and each.edit.optional]
    if not work.matched and optional == actions:
        raise optional[0].miscount(work, [], left=0)
    if work.tree.text == start:
        reasons += (f"{work.name} is left alone: {reason}" for reason in work.reasons)
        return next(filter(None, reasons), f"the edits find nothing to change in {work.name}")
    return work.names.draft(work.tree.text)


def action(edit: edits.Edit) -> Action:
    match edit:
        case edits.Replace():
            return PatternEdit(edit, edit.template, splicing.Replacer)
        case edits.InsertBefore():
            return PatternEdit(edit, edit.code, splicing.Prepender)
        case edits.InsertAfter():
            return PatternEdit(edit, edit.code, splicing.Appender)
        case edits.Delete():
            return PatternEdit(edit, "", splicing.Remover)
        case edits.AddParameter():
            signature.read_parameter(edit.parameter, {})
            return partial(_add_parameter, edit)
        case Wrap():
            return partial(_mark, f"Runs inside {edit.callee}(original, ...).")
        case Override():
            return partial(_mark, f"Runs {edit.callee}(...) in place of its body.")
        case edits.Visit():
            return partial(_visit, edit)
    raise NotImplementedError(type(edit))


def _add_parameter(edit: edits.AddParameter, work: Workpiece) -> None:
    parameter = signature.read_parameter(edit.parameter, work.names.give(edit, work.tree))
    work.parameters.append(parameter)
    work.advance(signature.with_parameter(work.tree, parameter), check=False)


def _mark(comment: str, work: Workpiece) -> None:
    """Show in the diff an edit that changes no code."""
    work.advance(signature.with_comment(work.tree, comment))


def _visit(edit: edits.Visit, work: Workpiece) -> str | None:
    from rewriter.editing import visiting

    return visiting.visit(edit.transformer.value, work)
