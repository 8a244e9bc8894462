"""Parsing and compiling a library's code without its warnings, and reading what was parsed."""

import ast
import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType

_FILENAME = "<rewriter>"
_ATTEMPTS = 10


def parse(text: str) -> ast.Module:
    _silence()
    # Python 3.11 counts a tree's depth for all threads at once, and raises if another thread has
    # parsed meanwhile, as it can while the garbage collector runs a finalizer.
    for _ in range(_ATTEMPTS - 1):
        with suppress(SystemError):
            return ast.parse(text, _FILENAME)
    return ast.parse(text, _FILENAME)


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For much parsing: syntax trees have few cycles, and looking for them can double the time."""
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def compile_module(code: str | ast.Module, flags: int) -> CodeType:
    _silence()
    compiled: CodeType = compile(code, _FILENAME, "exec", flags, dont_inherit=True)
    return compiled


def single_imports(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """Each name that an import statement binds, with a statement that binds it alone."""
    start = "import"
    if isinstance(node, ast.ImportFrom):
        start = f"from {'.' * node.level}{node.module or ''} import"
    return {a.asname or a.name.partition(".")[0]: f"{start} {ast.unparse(a)}" for a in node.names}


def first_line(node: ast.stmt, lines: list[str]) -> int:
    """The line on which a statement starts, with its decorators."""
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    if not decorators:
        return node.lineno
    line = decorators[0].lineno
    while not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def indentation(line: str) -> str:
    # A form feed among leading blanks resets the column.
    return line[: len(line) - len(line.lstrip(" \t\f"))].rpartition("\f")[2]


def _silence() -> None:
    # `catch_warnings` would swap the filters of every thread. This one fits only our filename.
    first = warnings.filters[0][3] if warnings.filters else None
    if getattr(first, "pattern", None) != _FILENAME:
        warnings.filterwarnings("ignore", module=_FILENAME)


def stored(node: ast.AST) -> list[str]:
    """The plain names that are assigned to within a node."""
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def last_name(node: ast.expr) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)
