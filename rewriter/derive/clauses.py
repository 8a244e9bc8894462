"""The clauses of a compound statement. `try: ... except E: ... finally: ...` has three."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

DefinitionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
TryNode = ast.Try | ast.TryStar
_WithElse = ast.If | ast.For | ast.AsyncFor | ast.While | TryNode
# Each node with statements right under its header. A `match` has only cases there.
WithBody = (
    DefinitionNode | _WithElse | ast.With | ast.AsyncWith | ast.ExceptHandler | ast.match_case
)
_Compound = WithBody | ast.Match


@dataclass(frozen=True, slots=True)
class Clause:
    """A block of statements, named by the node and the field that the syntax tree has it in."""

    node: ast.AST
    field: str  # "body", "orelse" or "finalbody".

    @property
    def has_own_header(self) -> bool:
        """Whether it is under its node's header, like `if x:`, not `else:` or `finally:`."""
        return self.field == "body"

    @property
    def block(self) -> list[ast.stmt]:
        """Its statements, as they are written."""
        block: list[ast.stmt] = getattr(self.node, self.field)
        return block

    @property
    def effective(self) -> list[ast.stmt]:
        """The statements that do something: no docstring, and no declaration such as `x: int`."""
        block = self.block
        node = self.node
        if isinstance(node, DefinitionNode) and ast.get_docstring(node, clean=False) is not None:
            block = block[1:]
        if isinstance(node, ast.ClassDef):  # There a declaration can be a dataclass's field.
            return block
        return [statement for statement in block if not _is_declaration(statement)]


def clauses(statement: ast.AST) -> Iterator[Clause]:
    """The clauses of one statement, in the text's order. A simple statement has none.

    An `if` with all its `elif` branches counts as one statement.
    """
    if isinstance(statement, ast.Match):
        for case in statement.cases:
            yield Clause(case, "body")
    if isinstance(statement, WithBody):
        yield Clause(statement, "body")
    if isinstance(statement, TryNode):
        for handler in statement.handlers:
            yield Clause(handler, "body")
    match statement:
        case ast.If(orelse=[ast.If() as branch]):  # The syntax tree has `elif` as `else: if`.
            yield from clauses(branch)
        case _ if isinstance(statement, _WithElse) and statement.orelse:
            yield Clause(statement, "orelse")
    if isinstance(statement, TryNode) and statement.finalbody:
        yield Clause(statement, "finalbody")


def is_compound(statement: ast.AST) -> bool:
    return isinstance(statement, _Compound)


def _is_declaration(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.AnnAssign) and statement.value is None
