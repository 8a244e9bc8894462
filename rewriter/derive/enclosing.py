"""The variables of the functions and the class around a `def`."""

import ast
from dataclasses import dataclass

from rewriter.derive.function_variables import Variables
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Function
from rewriter.locate.statements import binders
from rewriter.locate.syntax import FunctionNode, ImportNode, parse_statement
from rewriter.patterns import Tree

_Loop = ast.For | ast.AsyncFor | ast.While


@dataclass(frozen=True)
class OuterVariable:
    """A variable of a function around the copy."""

    name: str
    imports: tuple[SingleImport, ...]  # Empty unless only imports of one object bind it.
    values: tuple[ast.expr, ...]  # What is assigned to it.
    may_change: bool  # Whether it may be bound again once the copy is defined.


class Enclosing:
    """What stands around a function, below the level of its module."""

    def __init__(self, function: Function) -> None:
        self._function = function
        # The lines of the outermost function around this one, or else its own.
        first_line, _ = function.outermost
        self._tree = Tree(function.source.excerpt(*function.outermost))
        self._variables = Variables(self._tree)
        self._statement: ast.AST = next(
            node
            for node in self._tree.parents
            if isinstance(node, FunctionNode)
            and first_line + self._tree.line(node) == function.def_line
        )
        # A method's body does not see the names of its class.
        while isinstance(self._tree.parents[self._statement], ast.ClassDef):
            self._statement = self._tree.parents[self._statement]

    def variable(self, name: str) -> OuterVariable | None:
        """The variable that a name means around the function. None if the name is a global."""
        scope = self._variables.owner(self._statement, name)
        if scope is None:
            return None
        nodes = self._variables.binders(scope, name)
        statements = [self._tree.parents[node] for node in nodes]
        assignments = [each for each in statements if isinstance(each, ast.Assign | ast.AnnAssign)]
        values = tuple(each.value for each in assignments if each.value is not None)
        imports = self._imports(nodes)
        may_change = not imports and self._may_change(name, nodes)
        return OuterVariable(name, imports, values, may_change)

    def _imports(self, nodes: list[ast.AST]) -> tuple[SingleImport, ...]:
        imports = []
        for node in nodes:
            statement = self._tree.parents[node]
            if not (isinstance(node, ast.alias) and isinstance(statement, ImportNode)):
                return ()
            imports.append(SingleImport.of_item(statement, node))
        return tuple(imports) if len({each.dotted for each in imports}) == 1 else ()

    def _may_change(self, name: str, nodes: list[ast.AST]) -> bool:
        """Whether a variable, which these nodes bind, may get another value after the `def`."""
        if any(isinstance(node, ast.Nonlocal) for node in self._variables.mentions(name)):
            return True
        start = self._tree.start(self._statement)
        if len(nodes) > 1 and any(self._tree.start(node) > start for node in nodes):
            return True
        loops = self._loops_around(self._statement)
        return any(loops & self._loops_around(node) for node in nodes)

    def _loops_around(self, node: ast.AST) -> set[ast.AST]:
        return {around for _, around in self._tree.ancestors(node) if isinstance(around, _Loop)}


def class_around(function: Function) -> ast.ClassDef | None:
    """The innermost `class` statement that a function lies in."""
    if function.context == function.lines:
        return None
    statement = parse_statement(function.source.excerpt(*function.context))
    assert isinstance(statement, ast.ClassDef)
    return statement


def class_binders(cls: ast.ClassDef | None, name: str) -> list[ast.stmt]:
    """The statements of a class that bind a name, which its methods' `def` lines can read."""
    return binders(cls.body, name) if cls else []
