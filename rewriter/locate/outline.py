"""What a module defines and imports, as plain data that the cache can keep."""

import __future__

import ast
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from rewriter import cache
from rewriter.locate.syntax import parse

Lines = tuple[int, int]  # The first and the last, counted from 1.


class Definition(NamedTuple):
    qualname: str  # A property's setter and deleter end in ".setter" and ".deleter".
    name: str
    lines: Lines  # With the decorators.
    def_line: int
    shells: tuple[str, ...]  # The headers of the classes around the outermost function.
    outermost: Lines  # The outermost function around this one, or itself.
    context: Lines  # The innermost class around this function, or itself.
    import_line: int  # The line after which a new import could stand.
    is_targetable: bool  # No name leads to an `@overload` stub, or to a `def` within a function.


class Outline(NamedTuple):
    definitions: tuple[Definition, ...]
    future_flags: int
    imported: tuple[str, ...]  # Every name that an import binds at module level.
    names: frozenset[str]  # Every name that running the module may bind. "*": any name.
    late_names: frozenset[str]  # Those that a function declares `global`.
    plain_imports: dict[str, str]  # A name bound only by this unconditional import statement.
    origins: dict[str, str]  # The dotted name, perhaps relative, that a name stands for.
    stars: list[str]  # Likewise for each `import *`, ending in the star.
    bases: dict[str, tuple[str, ...]]  # Each class's bases, as written.


def outline(digest: str, text: Callable[[], str]) -> Outline:
    """The outline of the module whose bytes have this digest."""
    definitions, *rest = cache.remember(("outline", digest), lambda: _Outliner(text()).result())
    return Outline(tuple(map(Definition._make, definitions)), *rest)


def single_imports(node: ast.Import | ast.ImportFrom) -> dict[str, str]:
    """Each name that an import statement binds, with a statement that binds it alone."""
    start = "import"
    if isinstance(node, ast.ImportFrom):
        start = f"from {'.' * node.level}{node.module or ''} import"
    return {
        alias.asname or alias.name.partition(".")[0]: f"{start} {ast.unparse(alias)}"
        for alias in node.names
    }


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


class _Scope(NamedTuple):
    prefix: str = ""
    shells: tuple[str, ...] = ()
    outermost: Lines | None = None
    context: Lines | None = None
    runs: bool = True


class _Outliner:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")
        self.definitions: list[Definition] = []
        self.flags = 0
        self.imported: set[str] = set()
        self.bindings: Counter[str] = Counter()
        self.late: set[str] = set()
        self.imports: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.stars: list[str] = []
        self.bases: dict[str, tuple[str, ...]] = {}
        self.import_line = 0
        for index, node in enumerate(parse(text).body):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports |= single_imports(node)
                self.import_line = node.end_lineno or 0
            elif index == 0 and isinstance(node, ast.Expr):
                self.import_line = node.end_lineno or 0
            elif index == 0:
                self.import_line = first_line(node, self.lines) - 1
            self.visit(node, _Scope())

    def result(self) -> tuple[Any, ...]:
        return (
            [tuple(definition) for definition in self.definitions],
            self.flags,
            tuple(sorted(self.imported - {"*"})),
            frozenset(self.bindings.keys() | self.late),
            frozenset(self.late),
            {n: s for n, s in self.imports.items() if self.bindings[n] == 1 and n not in self.late},
            self.origins,
            self.stars,
            self.bases,
        )

    def visit(self, node: ast.AST, scope: _Scope) -> None:
        if not scope.prefix:
            self.bind(node, scope.runs)
        if isinstance(node, ast.Global):
            self.late.update(node.names)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            scope = self.enter_function(node, scope)
        elif isinstance(node, ast.ClassDef):
            scope = self.enter_class(node, scope)
        typing_only = isinstance(node, ast.If) and _last_name(node.test) == "TYPE_CHECKING"
        for field in ("body", "handlers", "cases", "orelse", "finalbody"):
            inner = scope._replace(runs=False) if typing_only and field == "body" else scope
            for child in getattr(node, field, ()):
                self.visit(child, inner)

    def enter_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, at: _Scope) -> _Scope:
        lines = (first_line(node, self.lines), node.end_lineno or 0)
        qualname = at.prefix + node.name
        decorators = [_last_name(decorator) for decorator in node.decorator_list]
        accessor = "".join(f".{name}" for name in decorators if name in ("setter", "deleter"))
        outermost = at.outermost or lines
        self.definitions.append(
            Definition(
                qualname + accessor,
                node.name,
                lines,
                node.lineno,
                at.shells,
                outermost,
                at.context or lines,
                self.import_line,
                is_targetable=not at.outermost and "overload" not in decorators,
            )
        )
        return at._replace(prefix=f"{qualname}.<locals>.", outermost=outermost)

    def enter_class(self, node: ast.ClassDef, at: _Scope) -> _Scope:
        qualname = at.prefix + node.name
        self.bases[qualname] = tuple(ast.unparse(base).partition("[")[0] for base in node.bases)
        shells = at.shells
        if not at.outermost:
            generic = ", ".join(parameter.name for parameter in getattr(node, "type_params", ()))
            indent = indentation(self.lines[node.lineno - 1])
            shells += (f"{indent}class {node.name}{f'[{generic}]' if generic else ''}:\n",)
        context = (first_line(node, self.lines), node.end_lineno or 0)
        return at._replace(prefix=f"{qualname}.", shells=shells, context=context)

    def bind(self, node: ast.AST, runs: bool) -> None:
        """Record the names that one module-level statement binds, its blocks aside."""
        names = [node.name] if isinstance(getattr(node, "name", None), str) else []  # type: ignore[attr-defined]
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = list(single_imports(node))
            self.imported.update(names)
            self.trace(node, names)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                names += (
                    name.id
                    for name in ast.walk(child)
                    if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
                )
        if runs:
            self.bindings.update(names)

    def trace(self, node: ast.Import | ast.ImportFrom, names: list[str]) -> None:
        for name, alias in zip(names, node.names, strict=False):
            if isinstance(node, ast.Import):
                self.origins[name] = alias.name if alias.asname else name
            elif node.module == "__future__":
                self.flags |= getattr(getattr(__future__, alias.name, None), "compiler_flag", 0)
            else:
                parts = filter(None, (node.module, alias.name))
                self.origins[name] = "." * node.level + ".".join(parts)
                self.stars += [self.origins.pop(name)] if name == "*" else []


def _last_name(node: ast.expr) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)
