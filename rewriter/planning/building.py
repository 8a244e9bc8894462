"""Editing and compiling a function: the work that a warm start finds in the cache."""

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


def build(function: Function, draft: Draft, part: Part, stock: Callable[[], CodeType]) -> Step:
    work = Workpiece(function, draft, part)
    try:
        edited = editor.apply(part, work)
        if isinstance(edited, str):
            return Step(draft, None, work.matched, tuple(work.notes), edited)
        code, needs_class = scaffold.compile_draft(function, edited, old := stock())
    except DriftError as error:
        return Step(draft, None, work.matched, (), str(error), True, work.unmatched)
    names = scaffold.new_globals(code, old), work.names.binds, [p[:3] for p in work.parameters]
    built = Build(code, needs_class, *names, _line_map(function, edited))
    return Step(edited, built, notes=tuple(work.notes))


def _line_map(function: Function, draft: Draft) -> str:
    old, new = split_lines(function.text), split_lines(draft.text)
    first, rest = function.line, len(function.source.lines) - function.lines[1]
    blocks = [(1 - first, 1 - first, first - 1), *Alignment(old, new).get_matching_blocks()]
    return "".join(
        f"# Lines {first + j}-{first + j + size - 1} here start at its line {first + i}.\n"
        for i, j, size in (*blocks, (len(old), len(new), rest))
        if size
    )
