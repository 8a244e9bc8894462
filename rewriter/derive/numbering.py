"""What counts as the same code: each distinct piece of syntax gets a number.

Two pieces are the same if their numbers are, so comparing whole blocks takes one `==`. Layout,
comments, docstrings and annotations do not count: `x: int = (1)` has the number of `x = 1`. The
exception is an annotation that running code may read (`nested_annotations.py`).
"""

import ast
from collections.abc import Iterable, Sequence

from rewriter.derive.clauses import Clause
from rewriter.derive.nested_annotations import annotations_of, has_live_annotations
from rewriter.derive.piece import Code, Piece
from rewriter.locate.fingerprint import f_string_pieces
from rewriter.locate.likeness import Fragments, words
from rewriter.patterns import BLOCKS, Tree, lexer, sequences
from rewriter.patterns.sequences import DictItem

# The fields of nodes that hold types, or that only say how something was spelled.
IGNORED_FIELDS = frozenset(
    {"annotation", "returns", "type_params", "type_comment", "kind", "str", "ctx", "simple"}
)


class Numbering:
    """The numbers given so far. Functions can be compared only if they share one numbering."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[object, tuple[int, ...]], int] = {}
        self.sizes: list[int] = []  # For each number, how many nodes and values it stands for.
        # A cache for `NumberedFunction`: each statement's number, by its indentation and text. It
        # pays because an edit makes a new tree, but leaves most statements as they are.
        self.statements: dict[tuple[str, str], int] = {}
        self.words: dict[int, Fragments] = {}  # The cache of `NumberedFunction.words`, by number.

    def number(self, label: object, children: Iterable[int] = ()) -> int:
        """The number of a piece of code, from its label and the numbers of its children.

        The same label and children always get the same number. A new combination gets the next free
        number, and its size is recorded. A label is a node's type, `list` for a list, or any other
        hashable value that tells one piece from another.
        """
        child_numbers = tuple(children)
        shape = label, child_numbers
        if shape not in self._numbers:
            size = sum(self.sizes[child] for child in child_numbers)
            if label is not list:  # A node or a value counts itself. A list only sums its items.
                size += 1
            self._numbers[shape] = len(self.sizes)
            self.sizes.append(size)
        return self._numbers[shape]


class NumberedFunction:
    """One function's syntax tree, with a number for each piece of it."""

    def __init__(self, tree: Tree, numbering: Numbering) -> None:
        self.tree = tree
        self.numbering = numbering
        self.body = Clause(tree.function, "body")
        self._numbers: dict[ast.AST, int] = {}

    def number(self, piece: Piece) -> int:
        """The number of a node, of a list of nodes, or of a plain value in a node's field."""
        if isinstance(piece, ast.AST):
            if piece not in self._numbers:
                if isinstance(piece, ast.stmt):
                    self._numbers[piece] = self._number_by_text(piece)
                else:
                    self._numbers[piece] = self._number_by_fields(piece)
            return self._numbers[piece]
        if isinstance(piece, list | DictItem):  # A dict's item counts as the list `[key, value]`.
            return self.numbering.number(list, map(self.number, piece))
        if piece is None:  # A field that is left out counts as an empty list, and so has no size.
            return self.numbering.number(list)
        # The type is in the label to keep 1, 1.0 and True apart, which are equal to Python.
        return self.numbering.number((type(piece), piece))

    def block_number(self, clause: Clause) -> int:
        """The number of a block, counting only the statements that do something.

        So a block with only `pass` has the same number as one with only a docstring.
        """
        statements = clause.effective
        if len(statements) == 1 and isinstance(statements[0], ast.Pass):
            statements = []
        # As the label, this keeps `else: pass` apart from no `else` at all.
        is_written = bool(clause.block)
        return self.numbering.number(is_written, map(self.number, statements))

    def size(self, piece: Piece) -> int:
        """How many nodes and values a piece has."""
        return self.numbering.sizes[self.number(piece)]

    def words(self, items: Sequence[Code]) -> Fragments:
        """The words in some pieces of the function, without comments, as `likeness` takes them."""
        number = self.number(list(items))
        if number not in self.numbering.words:
            tokens: list[str] = []
            for item in items:
                span = sequences.span(self.tree, item)
                tokens += [token.group() for token in lexer.tokens(self.tree.text, span)]
            self.numbering.words[number] = words(" ".join(tokens))
        return self.numbering.words[number]

    def _number_by_text(self, statement: ast.stmt) -> int:
        """A statement's number, from the cache if a statement with the same text has been met."""
        code = self.tree.code(statement)
        # Whether an annotation counts depends on the code around the statement.
        if isinstance(statement, ast.AnnAssign) or "def " in code:
            return self._number_by_fields(statement)
        key = self.tree.indent_of(statement), code
        if key not in self.numbering.statements:
            self.numbering.statements[key] = self._number_by_fields(statement)
        return self.numbering.statements[key]

    def _number_by_fields(self, node: ast.AST) -> int:
        """A node's number, from its type and the numbers of the fields that count."""
        if isinstance(node, ast.AnnAssign):
            # `x: int = 1` gets the number of `x = 1`. A class is the exception, since an annotation
            # there can make the name a field of a dataclass.
            is_in_class = isinstance(self.tree.parents[node], ast.ClassDef)
            if not is_in_class:
                as_assignment = [self.number([node.target]), self.number(node.value)]
                return self.numbering.number(ast.Assign, as_assignment)
        # `ast` can split equal f-strings into different pieces, so the pieces are normalized.
        if isinstance(node, ast.JoinedStr):
            return self.numbering.number(ast.JoinedStr, map(self.number, f_string_pieces(node)))
        has_blocks = not isinstance(node, ast.expr)  # The "body" of a lambda is no block.
        children = []
        for field in node._fields:
            if has_blocks and field in BLOCKS:
                children.append(self.block_number(Clause(node, field)))
            elif field not in IGNORED_FIELDS:
                children.append(self.number(getattr(node, field)))
        if has_blocks and has_live_annotations(self.tree, node):
            children.append(self.number(annotations_of(node)))
        return self.numbering.number(type(node), children)
