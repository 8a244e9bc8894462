"""One part of a transform on one function: edited and compiled, or read from the cache."""

from types import CodeType
from typing import Any, NamedTuple

from rewriter import cache
from rewriter.edit.draft import Draft
from rewriter.errors import DriftError
from rewriter.locate.function import Function
from rewriter.planning.fingerprint import fingerprint
from rewriter.transform import Part


class Step(NamedTuple):
    draft: Draft
    matched: bool  # Whether an edit or `unless` matched anything.
    notes: tuple[str, ...] = ()
    drifted: bool = False
    reason: str = ""  # Why it drifted, or why it was not needed.
    unmatched: str | None = None  # The pattern that was nowhere in the function.
    # The rest is there when the step changed the text.
    code: CodeType | None = None
    new_globals: tuple[str, ...] = ()
    needs_class: bool = False
    binds: tuple[tuple[str, tuple[int, str]], ...] = ()  # A name, by which edit and as what.
    parameters: tuple[tuple[str, str, str | None], ...] = ()  # Name, default and annotation.
    line_map: str = ""  # Comments that lead from the edited module's lines to the library's.


def take(function: Function, draft: Draft, part: Part) -> Step:
    def compute() -> tuple[Any, ...]:
        step = _compute(function, draft, part)
        return tuple(step.draft), *step[1:]

    key = fingerprint(part)
    whole = ("step", *_identity(function), tuple(draft), key)
    after, *rest = compute() if key is None else cache.remember(whole, compute)
    return Step(Draft(*after), *rest)


def validate(part: Part) -> None:
    """Raise for a pattern or template that is wrong whatever code it meets."""

    def compute() -> None:
        from rewriter.edit import editor

        editor.validate(part)

    key = fingerprint(part)
    return compute() if key is None else cache.remember(("valid", key), compute)


def stock_code(function: Function, with_imports: bool = True) -> CodeType:
    """What the function's own source compiles to."""

    def compute() -> CodeType:
        from rewriter.compile.scaffold import compile_stock

        try:
            return compile_stock(function, with_imports)
        except (SyntaxError, RecursionError) as error:
            raise DriftError(f"this Python cannot compile {function.target}: {error}") from error

    return cache.remember(("stock", *_identity(function), with_imports), compute)


def _identity(function: Function) -> tuple[str, str, int]:
    return function.source.digest, function.source.name, function.line


def _compute(function: Function, draft: Draft, part: Part) -> Step:
    from rewriter.compile.scaffold import compile_draft
    from rewriter.edit.editor import Editor

    editor = Editor(function, draft)
    try:
        edited = editor.apply(part)
        if isinstance(edited, str):
            return Step(draft, editor.matched, tuple(editor.notes), reason=edited)
        compiled = compile_draft(function, edited, stock_code(function))
    except DriftError as error:
        return Step(draft, editor.matched, (), True, str(error), editor.unmatched)
    return Step(
        edited,
        matched=True,
        notes=tuple(editor.notes),
        code=compiled.code,
        new_globals=compiled.new_globals,
        needs_class=compiled.needs_class,
        binds=tuple(editor.names.binds.items()),
        parameters=tuple(parameter[:3] for parameter in editor.parameters),
        line_map=_line_map(function, edited),
    )


def _line_map(function: Function, draft: Draft) -> str:
    from rewriter.edit.alignment import Alignment
    from rewriter.locate.source import split_lines

    old, new = split_lines(function.text), split_lines(draft.text)
    first, rest = function.line, len(function.source.lines) - function.definition.lines[1]
    blocks = [(1 - first, 1 - first, first - 1), *Alignment(old, new).get_matching_blocks()]
    return "".join(
        f"# Lines {first + j}-{first + j + size - 1} here start at its line {first + i}.\n"
        for i, j, size in (*blocks, (len(old), len(new), rest))
        if size
    )
