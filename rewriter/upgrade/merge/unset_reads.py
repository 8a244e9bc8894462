"""The lines that read a local variable where it may have no value yet."""

import ast
from dataclasses import dataclass

from rewriter.derive.clauses import DefinitionNode, TryNode
from rewriter.derive.function_variables import Variables
from rewriter.editing.new_names import binds
from rewriter.upgrade.merge.parts import Part
from rewriter.upgrade.merge.written_statements import Branch, Statement

_Names = frozenset[str]


@dataclass(frozen=True)
class UnsetRead:
    line: int  # Its number in the `Numbering`.
    name: str
    is_before_any_binding: bool  # Or else only some of the ways to the line set it.


def unset_reads(function: Statement, variables: Variables) -> set[UnsetRead]:
    """Conditions are not evaluated, so some of these cannot happen. They serve for comparing."""
    return _Walk(function, variables).found


class _Walk:
    """Each method takes the names that are surely set before some code, and gives those after."""

    def __init__(self, function: Statement, variables: Variables) -> None:
        self._variables = variables
        self._scope = function.node
        self._ever_set: set[str] = set()
        self.found: set[UnsetRead] = set()
        (body,) = function.branches
        parameters = [name for name in variables.bound if self._is_parameter(name)]
        self._ever_set.update(parameters)
        self._block(body.block, frozenset(parameters))

    def _is_parameter(self, name: str) -> bool:
        return any(isinstance(node, ast.arg) for node in self._variables.binders(self._scope, name))

    def _block(self, block: list[Statement], before: _Names) -> _Names:
        for statement in block:
            before = self._statement(statement, before)
        return before

    def _statement(self, statement: Statement, before: _Names) -> _Names:
        node = statement.node
        if isinstance(node, DefinitionNode):  # Its body runs later, if at all.
            self._ever_set.add(node.name)
            return before | {node.name}
        if not statement.branches:
            after = self._line(statement.part, before)
            # What follows an exit is not reached this way, so it lacks nothing.
            return self._variables.bound if statement.always_leaves else after
        if isinstance(node, ast.If):
            return self._alternatives(statement.branches, before)
        if isinstance(node, TryNode):
            return self._attempt(statement.branches, before)
        ends = [self._branch(branch, before) for branch in statement.branches]
        is_loop = not isinstance(node, ast.With | ast.AsyncWith)
        return before if is_loop else ends[0]

    def _branch(self, branch: Branch, before: _Names) -> _Names:
        return self._block(branch.block, self._line(branch.header.part, before))

    def _alternatives(self, branches: list[Branch], before: _Names) -> _Names:
        ends = []
        for branch in branches:
            before = self._line(branch.header.part, before)
            ends.append(self._block(branch.block, before))
        if branches[-1].clause.has_own_header:  # There is no `else`.
            ends.append(before)
        return frozenset.intersection(*ends)

    def _attempt(self, branches: list[Branch], before: _Names) -> _Names:
        body, *others = branches
        succeeded = self._branch(body, before)
        handled = []
        finally_set = before
        for branch in others:
            if branch.clause.field == "orelse":
                succeeded = self._branch(branch, succeeded)
            elif branch.clause.field == "finalbody":
                finally_set = self._branch(branch, before)
            else:
                handled.append(self._branch(branch, before))
        return succeeded.intersection(*handled) | finally_set

    def _line(self, line: Part, before: _Names) -> _Names:
        nodes = list(line.nodes())
        own = {name for node in nodes for name in binds(node) if self._is_local(node, name)}
        if line.kind is ast.ExceptHandler and line.fields["name"]:
            own.add(str(line.fields["name"]))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        within = {node.target.id for node in nodes if isinstance(node, ast.NamedExpr)}
        if isinstance(line.node, ast.Match) or line.kind in (ast.With, ast.AsyncWith):
            within = own  # One part of the line may set what a later part reads.
        for node in names:
            is_read = not isinstance(node.ctx, ast.Store) or line.kind is ast.AugAssign
            if is_read and node.id not in before | within and self._is_local(node, node.id):
                self.found.add(UnsetRead(line.number, node.id, node.id not in self._ever_set))
        if isinstance(line.node, ast.Delete):
            return before - own
        if isinstance(line.node, ast.AnnAssign) and line.node.value is None:
            return before
        self._ever_set |= own
        return before | own

    def _is_local(self, node: ast.AST, name: str) -> bool:
        return self._variables.owner(node, name) is self._scope
