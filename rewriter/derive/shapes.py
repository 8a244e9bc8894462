"""What counts as the same code, and how alike two pieces are. Types and docstrings do not count."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from rewriter.patterns import BLOCKS, Tree, sequences, snippet
from rewriter.patterns.sequences import Item

PASSED_OVER = frozenset(
    {"annotation", "returns", "type_params", "type_comment", "kind", "str", "ctx", "simple"}
)
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_WORD = re.compile(r"\w+")

Words = frozenset[tuple[str, int]]  # Each word, once for each time that it occurs.


class Clause(NamedTuple):
    """A block, with the node whose header stands over it."""

    owner: Any
    field: str

    @property
    def block(self) -> list[ast.stmt]:
        block: list[ast.stmt] = getattr(self.owner, self.field)
        return block

    @property
    def essence(self) -> list[ast.stmt]:
        """Without the docstring, and without statements that only declare a type."""
        block = self.block
        if isinstance(self.owner, _DEFINITIONS):
            block = block[ast.get_docstring(self.owner, clean=False) is not None :]
        if isinstance(self.owner, ast.ClassDef):  # There a declaration can be a dataclass's field.
            return block
        return [s for s in block if not isinstance(s, ast.AnnAssign) or s.value]


def clauses(node: ast.AST) -> Iterator[Clause]:
    """Those of one statement, in the order of the text. A chain of `elif` is one statement."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        children = getattr(node, field, [])
        is_chained = field == "orelse" and [type(n) for n in (node, *children)] == [ast.If] * 2
        if field not in BLOCKS or is_chained:
            yield from (clause for child in children for clause in clauses(child))
        elif children:
            yield Clause(node, field)


class Numbering:
    """One number for each shape, shared by all the texts that are compared."""

    def __init__(self) -> None:
        self.numbers: dict[object, int] = {}
        self.sizes: list[int] = []
        self.statements: dict[object, int] = {}  # By their text, which most edits leave as it is.
        self.words: dict[int, Words] = {}

    def number(self, label: object, children: Iterable[int] = ()) -> int:
        shape = label, tuple(children)
        if shape not in self.numbers:
            self.numbers[shape] = len(self.sizes)
            self.sizes.append((label is not list) + sum(self.sizes[n] for n in shape[1]))
        return self.numbers[shape]


class Code:
    """One function, whose pieces have numbers."""

    def __init__(self, tree: Tree, numbering: Numbering) -> None:
        self.tree, self.numbering = tree, numbering
        self.body = Clause(tree.function, "body")
        self._known: dict[ast.AST, int] = {}

    def number(self, item: Item) -> int:
        if isinstance(item, list | tuple):
            return self.numbering.number(list, map(self.number, item))
        if isinstance(item, ast.AST):
            if item not in self._known:
                is_statement = isinstance(item, ast.stmt)
                self._known[item] = self._statement(item) if is_statement else self._node(item)
            return self._known[item]
        # 1, 1.0 and True are equal to Python.
        return self.numbering.number(list if item is None else (type(item), item))

    def block(self, clause: Clause) -> int:
        """A `pass` that only fills its block is nothing."""
        essence = clause.essence
        is_filler = len(essence) == 1 and isinstance(essence[0], ast.Pass)
        return self.numbering.number(bool(clause.block), map(self.number, essence[is_filler:]))

    def size(self, item: Item) -> int:
        return self.numbering.sizes[self.number(item)]

    def words(self, items: list[Item]) -> Words:
        number = self.number(items)
        if number not in self.numbering.words:
            spans = (sequences.span(self.tree, item) for item in items)
            tokens = (t[0] for span in spans for t in snippet.tokens(self.tree.text, span))
            counts = Counter(_WORD.findall(" ".join(tokens)))
            each = ((word, index) for word, times in counts.items() for index in range(times))
            self.numbering.words[number] = frozenset(each)
        return self.numbering.words[number]

    def _statement(self, node: Any) -> int:
        if isinstance(node, ast.AnnAssign):
            if isinstance(self.tree.parents[node], ast.ClassDef):
                return self._node(node)
            return self._node(ast.Assign([node.target], node.value))  # type: ignore[arg-type]
        text, known = (self.tree.indent_of(node), self.tree.code(node)), self.numbering.statements
        if text not in known:
            known[text] = self._node(node)
        return known[text]

    def _node(self, node: Any) -> int:
        if isinstance(node, ast.JoinedStr):
            return self.numbering.number(ast.JoinedStr, map(self.number, _joined(node)))
        has_blocks = not isinstance(node, ast.expr)
        children = (
            self.block(Clause(node, name))
            if has_blocks and name in BLOCKS
            else self.number(getattr(node, name, None))
            for name in node._fields
            if name not in PASSED_OVER
        )
        return self.numbering.number(type(node), children)


def likeness(one: Words, other: Words) -> float:
    """From 0 to 1."""
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _joined(string: ast.JoinedStr) -> Iterator[object]:
    """Where the text of an f-string is cut depends on how it was laid out."""
    text = ""
    for value in string.values:
        if isinstance(value, ast.Constant):
            text += str(value.value)
        else:
            yield from (text, value)
            text = ""
    yield text
