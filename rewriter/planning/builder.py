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
from rewriter.planning.step import Build, Step


def build_step(
    function: Function, draft: Draft, part: Part, compile_stock: Callable[[], CodeType]
) -> Step:
    """Applies a part to a function's draft, and compiles the result if there is one.

    The step is one of three: not needed, drifted, or made. Only the last has a new draft and a
    build. `compile_stock` gives the unedited function's code, whose closure the new code must keep.
    """
    work = Workpiece(function, draft, part)
    try:
        edited = editor.apply(part, work)
        if isinstance(edited, str):  # The reason why the function needs nothing.
            return Step(draft, matched=work.matched, notes=tuple(work.notes), reason=edited)
        stock = compile_stock()
        code, needs_class = scaffold.compile_draft(function, edited, stock)
    except DriftError as error:
        return Step(
            draft, matched=work.matched, reason=str(error), drifted=True, unmatched=work.unmatched
        )
    build = Build(
        code=code,
        needs_class=needs_class,
        new_globals=scaffold.new_globals(code, stock),
        binds=work.names.binds,
        parameters=[(added.name, added.default, added.annotation) for added in work.parameters],
        line_map=_line_map(function, edited),
    )
    return Step(edited, build, notes=tuple(work.notes))


def _line_map(function: Function, draft: Draft) -> str:
    """Comments for the end of the edited module, which say where the library has its lines."""
    old = split_lines(function.text)
    new = split_lines(draft.text)
    start = function.line
    lines_below = len(function.source.lines) - function.last_line
    comments = _unchanged_lines(new_start=1, old_start=1, count=start - 1)
    for old_offset, new_offset, count in Alignment(old, new).get_matching_blocks():
        comments += _unchanged_lines(start + new_offset, start + old_offset, count)
    return comments + _unchanged_lines(start + len(new), start + len(old), lines_below)


def _unchanged_lines(new_start: int, old_start: int, count: int) -> str:
    """The comment for `count` lines in a row that both files have. Nothing if there are none."""
    if count == 0:
        return ""
    return f"# Lines {new_start}-{new_start + count - 1} here start at its line {old_start}.\n"
