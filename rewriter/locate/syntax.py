"""Parsing and compiling a library's code without its warnings, and reading what was parsed."""

import ast
import functools
import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
ImportNode = ast.Import | ast.ImportFrom

_FILENAME = "<rewriter>"  # What parsed code is said to come from, so its warnings can be filtered.
_ATTEMPTS = 10  # How often `parse` tries, when other threads disturb it.


def parse(text: str) -> ast.Module:
    """`ast.parse`, without the library's warnings, and safe to call from several threads."""
    _silence_warnings()
    # Python 3.11 has one counter of a tree's depth for all threads. It raises `SystemError` if
    # another thread parses meanwhile, which can happen while the garbage collector runs a
    # finalizer. So try again, and let only the last attempt raise.
    for _ in range(_ATTEMPTS - 1):
        with suppress(SystemError):
            return ast.parse(text, _FILENAME)
    return ast.parse(text, _FILENAME)


@functools.lru_cache(maxsize=16)
def shared_tree(text: str) -> ast.Module:
    """A module's tree, parsed once for all questions about that module. Do not change it."""
    return parse(text)


def parse_statement(text: str) -> ast.stmt:
    """The first statement of some lines from a file, which may be indented."""
    if not indentation(text):
        return parse(text).body[0]
    # Dedenting would change multi-line strings, so the lines are parsed as the body of an `if`.
    block = parse(f"if 1:\n{text}").body[0]
    assert isinstance(block, ast.If)
    return block.body[0]


def compile_module(code: str | ast.Module, flags: int) -> CodeType:
    """Compile with these `__future__` flags, and with none of rewriter's own."""
    _silence_warnings()
    compiled: CodeType = compile(code, _FILENAME, "exec", flags, dont_inherit=True)
    return compiled


def _silence_warnings() -> None:
    """Keep a library's `SyntaxWarning`s from being shown again when we compile its code.

    `catch_warnings` would swap the filters of every thread. So one filter, which ignores only the
    warnings from `_FILENAME`, is put first and left there.
    """
    if warnings.filters:
        _action, _message, _category, module, _line = warnings.filters[0]
        if getattr(module, "pattern", None) == _FILENAME:  # Ours is first already.
            return
    warnings.filterwarnings("ignore", module=_FILENAME)


@contextmanager
def seldom_collecting(new_objects: int) -> Iterator[None]:
    """In a block, the garbage collector waits for so many more objects to be alive.

    Syntax trees have no cycles, and looking for some can double the time that parsing takes.
    """
    before = gc.get_threshold()
    gc.set_threshold(new_objects)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def single_imports(node: ImportNode) -> dict[str, str]:
    """Each name that an import statement binds, with a statement that binds it alone."""
    start = "import"
    if isinstance(node, ast.ImportFrom):
        start = f"from {'.' * node.level}{node.module or ''} import"
    statements = {}
    for alias in node.names:  # Several times as fast as `ast.unparse`.
        renaming = f" as {alias.asname}" if alias.asname else ""
        statements[imported_name(alias)] = f"{start} {alias.name}{renaming}"
    return statements


def imported_name(alias: ast.alias) -> str:
    """The name that one item of an import binds: a for `import a.b`, c for `import a.b as c`."""
    return alias.asname or alias.name.partition(".")[0]


def first_line(node: ast.stmt | ast.expr, lines: list[str]) -> int:
    """The line on which a node starts, with its decorators."""
    if not isinstance(node, FunctionNode | ast.ClassDef) or not node.decorator_list:
        return node.lineno
    # The tree has the place of a decorator's expression, which may start below its `@`.
    line = node.decorator_list[0].lineno
    while not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def indentation(line: str) -> str:
    """The blanks that a line starts with."""
    blanks = line.removesuffix(line.lstrip(" \t\f"))
    return blanks.rpartition("\f")[2]  # A form feed resets the column.


def stored_names(node: ast.AST) -> list[str]:
    """The plain names that are assigned to within a node."""
    names = (inner for inner in ast.walk(node) if isinstance(inner, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def last_name(node: ast.expr) -> str | None:
    """Gives "c" for `c` and for `a.b.c`, and None for any other kind of expression."""
    if isinstance(node, ast.Attribute):
        return node.attr
    if isinstance(node, ast.Name):
        return node.id
    return None


def is_type_checking(node: ast.AST) -> bool:
    """Whether this is `if TYPE_CHECKING:`, whose body never runs."""
    return isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"


def is_dotted_name(code: str) -> bool:
    return all(part.isidentifier() for part in code.split("."))


def dotted_name(node: ast.AST | None) -> str | None:
    """Gives "a.b.c" for `a.b.c`, and None for any other kind of expression."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    return ".".join([node.id, *reversed(names)])


def called_name(decorator: ast.expr) -> str:
    """Gives "a.b" for the decorators `@a.b` and `@a.b(...)`. Empty if it is computed."""
    return dotted_name(decorator.func if isinstance(decorator, ast.Call) else decorator) or ""


def string_of(node: ast.AST | None) -> str | None:
    """The text of a string literal, and None for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def import_origin(statement: ImportNode, item: ast.alias) -> str:
    """What one item of an import binds: ".a.b" for `from .a import b`, and "a" for `import a.b`."""
    if isinstance(statement, ast.Import):
        return item.name if item.asname else imported_name(item)
    module = f"{statement.module}." if statement.module else ""
    return "." * statement.level + module + item.name


def has_decorator(node: ast.AST, *names: str) -> bool:
    decorators = node.decorator_list if isinstance(node, FunctionNode) else []
    return any(last_name(decorator) in names for decorator in decorators)


def receiver_name(method: FunctionNode) -> str | None:
    """The name of a method's first parameter, as "self". None for a static method."""
    parameters = [*method.args.posonlyargs, *method.args.args]
    if not parameters or has_decorator(method, "staticmethod"):
        return None
    return parameters[0].arg


def own_nodes(function: FunctionNode) -> list[ast.AST]:
    """The nodes in a function's body, without the insides of functions and classes in it."""
    nodes: list[ast.AST] = list(function.body)
    for node in nodes:  # The list grows as it is read.
        if not isinstance(node, FunctionNode | ast.ClassDef | ast.Lambda):
            nodes.extend(ast.iter_child_nodes(node))
    return nodes
