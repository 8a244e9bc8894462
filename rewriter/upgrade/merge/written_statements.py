"""A function as nested statements, each with the comments and blank lines around it.

Every statement must start a line, so `if a: b` has to be broken up first.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from rewriter.derive import cutouts
from rewriter.derive.clauses import Clause, DefinitionNode, TryNode, WithBody
from rewriter.derive.numbering import NumberedFunction
from rewriter.patterns import BLOCKS, Span, Tree, lexer
from rewriter.upgrade.merge.item_lists import list_in
from rewriter.upgrade.merge.parts import Fragment, Part, fields_of

_NOT_IN_HEADER = {*BLOCKS, "handlers", "decorator_list"}


@dataclass(frozen=True, eq=False)
class Statement:
    """A statement. A decorator and a header are read as simple ones, and so is a whole `match`.

    Its text is `lead`, the part's, and `comment`. So it starts with a line feed, and ends in none.
    """

    part: Part
    extent: Span  # From the line feed before its lead, up to that after its comment.
    decorators: list["Statement"] = field(default_factory=list)
    branches: list["Branch"] = field(default_factory=list)

    @property
    def number(self) -> int:
        return self.part.number

    @property
    def node(self) -> ast.stmt:
        assert isinstance(self.part.node, ast.stmt)
        return self.part.node

    @property
    def margin(self) -> str:
        return self.part.fragment.margin

    @cached_property
    def lead(self) -> Fragment:
        """The blank lines and comments above it, and its own indentation."""
        (start, _), (code_start, _) = self.extent, self.part.span
        return Fragment("\n" + self.part.tree.text[start + 1 : code_start], self.margin)

    @property
    def comment(self) -> str:
        """The rest of its last line."""
        (_, code_end), (_, end) = self.part.span, self.extent
        return self.part.tree.text[code_end:end]

    @cached_property
    def fragment(self) -> Fragment:
        return Fragment(self.lead.text + self.part.text + self.comment, self.margin)

    @cached_property
    def always_leaves(self) -> bool:
        """Whether each way through it ends in a `return` or the like."""
        node = self.part.node
        if not self.branches:
            return isinstance(node, ast.Return | ast.Raise | ast.Break | ast.Continue)
        has_else = isinstance(node, ast.If) and not self.branches[-1].clause.has_own_header
        if not has_else and not isinstance(node, ast.With | ast.AsyncWith | TryNode):
            return False
        return all(any(each.always_leaves for each in branch.block) for branch in self.branches)

    def walk(self) -> Iterator["Statement"]:
        """Itself, and the statements in its blocks at any depth."""
        yield self
        for branch in self.branches:
            for inner in branch.block:
                yield from inner.walk()

    def lines(self) -> Iterator[Part]:
        """Each simple statement, decorator and header in it. A `def` line comes in its pieces."""
        if not self.branches:
            yield self.part
        for decorator in self.decorators:
            yield decorator.part
        for branch in self.branches:
            yield from branch.header_lines()
            for inner in branch.block:
                yield from inner.lines()


@dataclass(frozen=True, eq=False)
class Branch:
    """A header with its block. An `if` has one for each `elif`, and one for its `else`."""

    clause: Clause
    header: Statement
    block: list[Statement]

    @cached_property
    def number(self) -> int:
        function = self.header.part.function
        numbers = [self.header.number, function.block_number(self.clause)]
        return function.numbering.number(Branch, numbers)

    @property
    def extent(self) -> Span:
        (start, _), (_, end) = self.header.extent, self.block[-1].extent
        return start, end

    def header_lines(self) -> Iterator[Part]:
        header = self.header.part
        parameters = list_in(header)
        if parameters is None:
            yield header
            return
        yield from (cell.part for cell in parameters.cells)
        rest = {name: value for name, value in header.fields.items() if name != "args"}
        yield Part(header.function, header.span, header.kind, rest)


def read_function(function: NumberedFunction) -> Statement:
    return _Reader(function).statement(function.tree.function)


class _Reader:
    def __init__(self, function: NumberedFunction) -> None:
        self._function = function
        self._tree: Tree = function.tree
        self._position = -1  # Of the line feed after all that has been read.

    def statement(self, node: ast.stmt) -> Statement:
        start = self._position
        part = Part.of(self._function, node)
        if not isinstance(node, WithBody):
            return self._line(part)
        self._position = (
            self._tree.line_start(self._tree.start(node)) - 1
        )  # The lead is not theirs.
        decorators = []
        if isinstance(node, DefinitionNode):
            decorators = [self._decorator(decorator) for decorator in node.decorator_list]
        branches = [self._branch(clause) for clause in self._clauses(node)]
        return Statement(part, (start, self._position), decorators, branches)

    def _line(self, part: Part) -> Statement:
        start = self._position
        _, end = part.span
        self._position = self._tree.line_end(end)
        return Statement(part, (start, self._position))

    def _decorator(self, value: ast.expr) -> Statement:
        start, end = cutouts.with_parentheses(self._tree, self._tree.span(value))
        (sign, *_) = lexer.tokens(self._tree.text, (self._position + 1, start))
        return self._line(Part(self._function, (sign.start(), end), "@", {"value": value}))

    def _branch(self, clause: Clause) -> Branch:
        header = self._line(self._header(clause))
        return Branch(clause, header, [self.statement(node) for node in clause.block])

    def _header(self, clause: Clause) -> Part:
        node = clause.node
        if clause.has_own_header:
            fields = {
                name: value for name, value in fields_of(node).items() if name not in _NOT_IN_HEADER
            }
            return Part(self._function, self._tree.header(node), type(node), fields)
        before_block = self._position + 1, self._tree.start(clause.block[0])
        keyword, *_, colon = lexer.tokens(self._tree.text, before_block)
        return Part(self._function, (keyword.start(), colon.end()), clause.field, {})

    def _clauses(self, node: ast.AST) -> Iterator[Clause]:
        """Unlike `clauses.clauses`, this goes by the text: an `if` in an `else` is no `elif`."""
        yield Clause(node, "body")
        if isinstance(node, TryNode):
            yield from (Clause(handler, "body") for handler in node.handlers)
        orelse = getattr(node, "orelse", [])
        if orelse and self._tree.is_elif(orelse[0]):
            yield from self._clauses(orelse[0])
        elif orelse:
            yield Clause(node, "orelse")
        if isinstance(node, TryNode) and node.finalbody:
            yield Clause(node, "finalbody")
