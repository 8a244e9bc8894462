"""Edits and compiles a function: the work that a warm start finds in the cache."""

from collections.abc import Callable
from types import CodeType

from rewriter.compile import scaffold
from rewriter.editing import editor
from rewriter.editing.alignment import Alignment
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import DriftError
from rewriter.locate import Function, split_lines
from rewriter.model import Draft, Part
from rewriter.planning.step import Build, Misfit, Step


def build_step(
    function: Function, draft: Draft, part: Part, compile_stock: Callable[[], CodeType]
) -> Step:
    """Applies a part to a function's draft, and compiles the new text if there is any.

    The step says that the part was not needed, drifted, or was made. Only in the last case does it
    have a new draft and a build. `compile_stock` returns the unedited function's code, whose free
    variables the new code must keep.
    """
    work = Workpiece(function, draft, part)  # The edits record in it what they match and add.
    try:
        edited = editor.apply(part, work)
        if isinstance(edited, str):  # The reason why the function needs nothing.
            return Step(draft, matched=work.matched, notes=tuple(work.notes), reason=edited)
        stock = compile_stock()
        compiled = scaffold.compile_draft(function, edited, stock)
    except DriftError as error:
        misfits = tuple(
            Misfit(failed.index, str(failed.error), failed.unmatched, failed.absent_names)
            for failed in work.failed_edits
        )
        return Step(draft, matched=work.matched, reason=str(error), drifted=True, misfits=misfits)
    build = Build(
        code=compiled.code,
        needs_class=compiled.needs_class,
        new_globals=scaffold.new_globals(compiled.code, stock),
        binds=work.names.binds,
        parameters=[(added.name, added.default, added.annotation) for added in work.parameters],
        line_map=_line_map(function, edited),
    )
    return Step(edited, build, notes=tuple(work.notes))


def _line_map(function: Function, draft: Draft) -> str:
    """Comments that map the edited module's line numbers to those in the library's file.

    They go at the end of the file that tracebacks show. There is one for each stretch of unchanged
    lines, such as "# Lines 12-40 here start at its line 10.", where "it" is the library's file.
    """
    old_lines = split_lines(function.text)
    new_lines = split_lines(draft.text)
    start = function.line
    lines_below = len(function.source.lines) - function.last_line
    above = _stretch_comment(new_start=1, old_start=1, count=start - 1)
    inside = ""
    for old_offset, new_offset, count in Alignment(old_lines, new_lines).get_matching_blocks():
        inside += _stretch_comment(start + new_offset, start + old_offset, count)
    below = _stretch_comment(start + len(new_lines), start + len(old_lines), lines_below)
    return above + inside + below


def _stretch_comment(new_start: int, old_start: int, count: int) -> str:
    """The comment for `count` lines in a row that both files have. Nothing if there are none."""
    if count == 0:
        return ""
    return f"# Lines {new_start}-{new_start + count - 1} here start at its line {old_start}.\n"
