"""The pieces of a function that are merged one by one, each with its text."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rewriter.derive import cutouts
from rewriter.derive.nested_annotations import has_live_annotations
from rewriter.derive.numbering import NumberedFunction
from rewriter.derive.piece import Piece
from rewriter.locate import likeness
from rewriter.patterns import Span, Tree, lexer, sequences

_TYPE_FIELDS = frozenset({"annotation", "returns"})
_SPELLING_FIELDS = frozenset({"ctx", "kind", "type_comment", "simple"})


@dataclass(frozen=True)
class Fragment:
    """Text that can be put at another indentation."""

    text: str
    margin: str  # The indentation that the lines after the first are relative to.

    def at(self, margin: str) -> str:
        if margin == self.margin:
            return self.text
        return cutouts.reindented(self.text, old=self.margin, new=margin)

    @property
    def flush(self) -> str:
        """The text without its margin, by which fragments are compared."""
        return cutouts.reindented(self.text, old=self.margin)


@dataclass(frozen=True, eq=False)
class Part:
    """A statement or an expression, or a piece of syntax for which `ast` has no node.

    Those are a header such as `for x in y:`, a decorator with its `@`, a parameter with its
    default, and a dict's key with its value.
    """

    function: NumberedFunction
    span: Span
    kind: object  # The node's type, or any other label.
    fields: dict[str, Piece]
    node: ast.AST | None = None

    @classmethod
    def of(cls, function: NumberedFunction, node: ast.AST) -> "Part":
        fields = fields_of(node)
        if isinstance(node, ast.AnnAssign):  # So that `x: int = 1` lines up with `x = 1`.
            fields["targets"] = [fields.pop("target")]
        return cls(function, function.tree.span(node), type(node), fields, node)

    @property
    def tree(self) -> Tree:
        return self.function.tree

    @property
    def text(self) -> str:
        return self.tree.text_at(self.span)

    @cached_property
    def fragment(self) -> Fragment:
        start, _ = self.span
        return Fragment(self.text, cutouts.margin(self.tree, start))

    @cached_property
    def number(self) -> int:
        """Equal for two parts that run alike."""
        if self.node is not None:
            return self.function.number(self.node)
        running = [value for name, value in self.fields.items() if name not in self.inert_fields]
        return self.function.numbering.number(self.kind, map(self.function.number, running))

    @cached_property
    def shape(self) -> object:
        """Equal for two parts that differ only in layout. Unlike `number`, it counts types."""
        return self.kind, sequences.shape(list(self.fields.values()))

    @cached_property
    def words(self) -> likeness.Fragments:
        tokens = lexer.tokens(self.tree.text, self.span)
        return likeness.words(" ".join(token.group() for token in tokens))

    @cached_property
    def inert_fields(self) -> frozenset[str]:
        """Those that hold types, unless running code may read them, as a dataclass does."""
        for name in _TYPE_FIELDS:
            annotation = self.fields.get(name)
            if isinstance(annotation, ast.expr):
                around = (parent for _, parent in self.tree.ancestors(annotation))
                statement = next(node for node in around if isinstance(node, ast.stmt))
                if has_live_annotations(self.tree, statement):
                    return frozenset()
        return _TYPE_FIELDS

    def likeness_to(self, other: "Part") -> float:
        return likeness.likeness(self.words, other.words)

    def nodes(self) -> Iterator[ast.AST]:
        """Its own node if it has one, and all the nodes within it."""
        if self.node is not None:
            yield from ast.walk(self.node)
            return
        for value in self.fields.values():
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, ast.AST):
                    yield from ast.walk(child)


def fields_of(node: ast.AST) -> dict[str, Piece]:
    """A node's fields, without those that only say how it is spelled or used."""
    return {name: value for name, value in ast.iter_fields(node) if name not in _SPELLING_FIELDS}


def comments_in(text: str) -> list[str]:
    return [found.group() for found in lexer.PROSE.finditer(text) if lexer.is_comment(found)]
