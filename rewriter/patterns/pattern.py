"""A pattern, and its matches: the places in a tree that it fits."""

import ast
import functools
import keyword
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from rewriter.errors import EditError, RewriteError
from rewriter.patterns import sequences, snippet
from rewriter.patterns.holes import WHOLE_MATCH, has_parameter_run, hole_in, is_list_item, run_in
from rewriter.patterns.lexer import tokens
from rewriter.patterns.matcher import Capture, Matcher
from rewriter.patterns.snippet import SnippetKind, quote
from rewriter.patterns.spans import Span
from rewriter.patterns.tree import BLOCKS, FIELD, INTERPOLATED, Tree, blocks_of

# The lexer gives the prefix of `f"..."` as a token of its own, which looks like a name.
_STRING_PREFIXES = frozenset({"b", "f", "r", "u", "br", "rb", "fr", "rf"})
_FIELDS_WITH_STATEMENTS = ("handlers", "cases", *BLOCKS)


@dataclass(frozen=True, eq=False)
class Match:
    """A place that a pattern fits. Matches are compared by identity."""

    nodes: list[Any]  # One expression, the statement of a header, or a run of statements.
    span: Span
    captures: dict[str, Capture]  # By the name of the hole.
    counterparts: dict[ast.AST, ast.AST]  # The code's node for each node of the pattern.

    @property
    def first_node(self) -> Any:
        return self.nodes[0]

    @property
    def start(self) -> int:
        start, _ = self.span
        return start

    @property
    def end(self) -> int:
        _, end = self.span
        return end

    def overlaps(self, other: "Match") -> bool:
        return self.start < other.end and other.start < self.end


class Pattern:
    """A snippet to search for. The constructor raises `RewriteError` if the text is no pattern."""

    def __init__(self, what: str, written: str) -> None:
        """`what` names the pattern in an error, as in "unless="."""
        self.snippet = snippet.read(what, written)
        self.kind = self.snippet.kind
        capturing = [hole for hole in self.snippet.holes.values() if hole.captures]
        self.holes = {hole.name: hole for hole in capturing}  # Without `$_` and its like.
        uses = Counter(hole.name for hole in capturing)
        # The names of the holes that are used more than once, as in `$A + $A`.
        self.repeated = frozenset(name for name, times in uses.items() if times > 1)
        if fault := self._find_fault():
            raise RewriteError(f"{what} {fault}:\n{quote(written)}")

    def __str__(self) -> str:
        return quote(str(self.snippet))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """The names that the pattern spells out. Code that lacks one of them cannot match."""
        words = (token.group() for token in tokens(self.snippet.tree.text))
        return frozenset(word for word in words if _is_plain_name(word))

    def search(self, tree: Tree) -> list[Match]:
        """Every match in the order of the text, an outer one before those inside it."""
        if not self._may_match(tree.text):
            return []
        matcher = Matcher(self.snippet.tree, self.repeated, tree)
        if self.kind is SnippetKind.STATEMENTS:
            matches = self._match_statements(tree, matcher)
        else:
            matches = self._match_nodes(tree, matcher)
        try:  # `matches` is a generator, so the matching happens here.
            return sorted(matches, key=lambda match: (match.start, -match.end))
        except RecursionError:
            raise EditError("the pattern or the code is nested too deeply to match") from None

    def _may_match(self, code: str) -> bool:
        """A shortcut: code that lacks one of the pattern's names cannot match."""
        # That is certain only for ASCII code, since Python normalizes names (NFKC): a full-width
        # `x` is the name `x`.
        return not code.isascii() or all(word in code for word in self.words)

    def _match_statements(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        """The matches of a pattern that consists of statements, block by block."""
        for block in blocks(tree):
            if not self._may_match(tree.text_at((tree.start(block[0]), tree.end(block[-1])))):
                continue
            for matched, state in matcher.match_block(self.snippet.nodes, block):
                span = (tree.start(matched[0]), tree.end(matched[-1]))
                yield Match(matched, span, state.captures(), state.counterparts())

    def _match_nodes(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        """The matches of a pattern that is one expression or one header, node by node."""
        (wanted,) = self.snippet.nodes
        is_header = self.snippet.is_header
        is_chain_with_run = _is_chain_with_run(wanted)
        types = _types_that_can_fit(wanted)
        for node, parent in tree.parents.items():
            if not isinstance(node, types) or not _can_be_whole_match(node, parent):
                continue
            if is_chain_with_run and sequences.is_chain_of(parent, wanted.op):
                continue  # `x or $$$REST` is to match all of `x or y`, and not its `x` as well.
            if state := matcher.match_node(wanted, node, is_header):
                span = tree.header(node) if is_header else tree.span(node)
                yield Match([node], span, state.captures(), state.counterparts())

    def _find_fault(self) -> str | None:
        """Why the snippet is not a valid pattern, or None if it is valid.

        The text continues a sentence such as "the pattern ..." or "unless= ...".
        """
        nodes = self.snippet.nodes
        holes = self.snippet.holes.values()
        if not nodes:
            return "holds no code, and comments never match"
        if all(run_in(node) for node in nodes):
            return "needs some code beside its $$$ holes"
        if self.snippet.is_header and not self._is_one_header():
            return "ends in a header, which must stand alone: use inside= for what is around it"
        if WHOLE_MATCH in self.holes:
            return "uses $MATCH, which templates keep for the whole match"
        # `self.holes` keeps one hole for each name. If a use of that name differs from it, then
        # one of the two is `$X` and the other is `$$$X`.
        for hole in holes:
            if hole.captures and hole != self.holes[hole.name]:
                return f"uses both ${hole.name} and $$${hole.name}"
        runs = [hole for hole in holes if hole.is_run]
        parents = self.snippet.tree.parents
        well_placed = [node for node, parent in parents.items() if _is_run_in_list(node, parent)]
        if len(well_placed) != len(runs):
            return "has a $$$ hole where only one expression or name can stand"
        return None

    def _is_one_header(self) -> bool:
        """Whether a pattern that ends in a colon is one header, such as `if $C:`, and nothing else.

        `Snippet` has put a `pass` after the last colon. In a lone header, that `pass` is the whole
        block of the only statement. It is not in `if $A:` followed by an indented `if $B:`.
        """
        first, *others = self.snippet.nodes
        if others or not blocks_of(first):
            return False
        tree = self.snippet.tree
        stand_in, *more = first.body
        return not more and isinstance(stand_in, ast.Pass) and tree.end(stand_in) == len(tree.text)


@functools.lru_cache(maxsize=512)
def read(what: str, written: str) -> Pattern:
    """The pattern with this text, from a cache. `what` names it in an error, as in "unless="."""
    return Pattern(what, written)


def statements(tree: Tree) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each statement, `except` clause and `case` with its parent, the outer ones first.

    This is quicker than `Tree.parents`, since it visits no expressions.
    """
    pending: list[ast.AST] = [tree.root]
    for parent in pending:  # The list grows as it is read.
        for field in _FIELDS_WITH_STATEMENTS:
            for child in getattr(parent, field, ()):
                pending.append(child)
                yield child, parent


def blocks(tree: Tree) -> Iterator[list[ast.stmt]]:
    """Every block of statements, the outer ones first."""
    yield from blocks_of(tree.root)
    for statement, _ in statements(tree):
        yield from blocks_of(statement)


def _is_plain_name(word: str) -> bool:
    """Whether a token is an ASCII name, and not a keyword, a string's prefix or a hole.

    A hole is ruled out because the marks that replace its `$` are not ASCII.
    """
    if keyword.iskeyword(word) or word.lower() in _STRING_PREFIXES:
        return False
    return word.isidentifier() and word.isascii()


def _is_chain_with_run(wanted: ast.AST) -> bool:
    """Whether a node is like `x or $$$REST`, which fits a lone `x` too, as the run may be empty."""
    return isinstance(wanted, ast.BoolOp) and any(map(run_in, wanted.values))


def _types_that_can_fit(wanted: ast.AST) -> tuple[type[ast.AST], ...]:
    """The types of node that are worth comparing with the pattern's outermost node."""
    is_hole = isinstance(wanted, ast.Name) and hole_in(wanted.id) is not None
    if is_hole or _is_chain_with_run(wanted):
        return (ast.expr,)
    if isinstance(wanted, ast.Set):  # `{$$$X}` parses as a set, and fits a dict too.
        return (ast.Set, ast.Dict)
    return (type(wanted),)


def _can_be_whole_match(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a pattern may match this node by itself.

    It may not match the literal text or the format of an f-string, nor the `b or c` in
    `a or (b or c)`, which counts as one chain of three operands.
    """
    if isinstance(parent, FIELD):  # Of `{value:format}`, only the value is code.
        return node is cast(ast.FormattedValue, parent).value
    if isinstance(parent, INTERPOLATED):
        return False
    return not sequences.continues_chain(node, parent)


def _is_run_in_list(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a node is a `$$$` hole in a place where the code can have any number of items."""
    if isinstance(node, ast.arguments):
        return has_parameter_run(node)
    if not isinstance(node, ast.Name) or not run_in(node):
        return False
    if isinstance(parent, ast.Dict):  # Not a key or a value: `mark` writes a whole item `**name`.
        return sequences.is_unpacked_in(node, parent)
    return isinstance(parent, ast.Expr) or is_list_item(node, parent)
