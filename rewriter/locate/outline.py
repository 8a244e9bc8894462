"""Reading what a module defines and imports, into plain data that the cache can keep."""

import __future__

import ast
import functools
from collections import Counter
from typing import TYPE_CHECKING, Any, NamedTuple

from rewriter.locate.syntax import first_line, indentation, last_name, parse, single_imports, stored

if TYPE_CHECKING:
    from rewriter.locate.source import Source


class _Scope(NamedTuple):
    prefix: str = ""
    shells: tuple[str, ...] = ()
    outermost: tuple[int, int] | None = None
    context: tuple[int, int] | None = None
    runs: bool = True


@functools.lru_cache(maxsize=8)
def tree_of(source: "Source") -> ast.Module:
    """Shared with what else is asked of the module, so nobody may change it."""
    return parse(source.text)


class Outliner:
    def __init__(self, text: str, tree: ast.Module) -> None:
        self.lines = text.split("\n")
        self.definitions: list[tuple[str, str, tuple[Any, ...]]] = []
        self.flags = 0
        self.imported: set[str] = set()
        self.bindings: Counter[str] = Counter()
        self.late: set[str] = set()
        self.imports: dict[str, str] = {}
        self.origins: dict[str, str] = {}
        self.stars: list[str] = []
        self.import_line = 0
        for index, node in enumerate(tree.body):
            if isinstance(node, ast.Import | ast.ImportFrom):
                self.imports |= single_imports(node)
                self.import_line = node.end_lineno or 0
            elif index == 0 and isinstance(node, ast.Expr):
                self.import_line = node.end_lineno or 0
            elif index == 0:
                self.import_line = first_line(node, self.lines) - 1
            self.visit(node, _Scope())

    def result(self) -> tuple[Any, ...]:
        """The fields of an `Outline`."""
        return (
            self.definitions,
            self.flags,
            tuple(sorted(self.imported - {"*"})),
            frozenset(self.bindings.keys() | self.late),
            frozenset(self.late),
            {n: s for n, s in self.imports.items() if self.bindings[n] == 1 and n not in self.late},
            self.origins,
            self.stars,
            "*" in self.bindings,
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
        elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value and not scope.outermost:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in stored(target):
                    self.define("Assignment", scope.prefix + name, node, True)
        typing_only = isinstance(node, ast.If) and last_name(node.test) == "TYPE_CHECKING"
        for field in ("body", "handlers", "cases", "orelse", "finalbody"):
            inner = scope._replace(runs=False) if typing_only and field == "body" else scope
            for child in getattr(node, field, ()):
                self.visit(child, inner)

    def define(self, kind: str, name: str, node: ast.stmt, *rest: object) -> None:
        """Record a definition: the name of its class, and that class's fields."""
        self.definitions.append((kind, name, (self.extent(node), self.import_line, *rest)))

    def extent(self, node: ast.stmt) -> tuple[int, int]:
        return first_line(node, self.lines), node.end_lineno or 0

    def enter_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef, at: _Scope) -> _Scope:
        qualname = at.prefix + node.name
        decorators = [last_name(decorator) for decorator in node.decorator_list]
        accessor = "".join(f".{name}" for name in decorators if name in ("setter", "deleter"))
        is_targetable = not at.outermost and "overload" not in decorators
        outermost, context = at.outermost or self.extent(node), at.context or self.extent(node)
        own = node.name, node.lineno, at.shells, outermost, context
        self.define("Function", qualname + accessor, node, is_targetable, *own)
        return at._replace(prefix=f"{qualname}.<locals>.", outermost=outermost)

    def enter_class(self, node: ast.ClassDef, at: _Scope) -> _Scope:
        qualname = at.prefix + node.name
        bases = tuple(ast.unparse(base).partition("[")[0] for base in node.bases)
        self.define("Class", qualname, node, not at.outermost, bases)
        shells = at.shells
        if not at.outermost:
            generic = ", ".join(parameter.name for parameter in getattr(node, "type_params", ()))
            indent = indentation(self.lines[node.lineno - 1])
            shells += (f"{indent}class {node.name}{f'[{generic}]' if generic else ''}:\n",)
        return at._replace(prefix=f"{qualname}.", shells=shells, context=self.extent(node))

    def bind(self, node: ast.AST, runs: bool) -> None:
        """Record the names that one module-level statement binds, its blocks aside."""
        names = [node.name] if isinstance(getattr(node, "name", None), str) else []  # type: ignore[attr-defined]
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = list(single_imports(node))
            self.imported.update(names)
            self.trace(node, names)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                names += stored(child)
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
