"""A pattern, and its matches: the places in a tree that it fits."""

import ast
import functools
import keyword
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

from rewriter.errors import RewriteError
from rewriter.patterns import sequences, snippet
from rewriter.patterns.holes import WHOLE_MATCH, hole_in, is_list_item, run_in, takes_any_parameters
from rewriter.patterns.lexer import tokens
from rewriter.patterns.matcher import Capture, Matcher
from rewriter.patterns.snippet import SnippetKind, quote
from rewriter.patterns.spans import Span
from rewriter.patterns.tree import BLOCKS, FIELD, INTERPOLATED, Tree, blocks_of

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
    """A snippet that can be searched for. Making one raises `RewriteError` if it cannot be."""

    def __init__(self, what: str, written: str) -> None:
        """`what` names the pattern in an error, as in "unless="."""
        self.snippet = snippet.read(what, written)
        self.kind = self.snippet.kind
        capturing = [hole for hole in self.snippet.holes.values() if hole.captures]
        self.holes = {hole.name: hole for hole in capturing}
        uses = Counter(hole.name for hole in capturing)
        self.repeated = frozenset(name for name, times in uses.items() if times > 1)
        if fault := self._fault():
            raise RewriteError(f"{what} {fault}:\n{quote(written)}")

    def __str__(self) -> str:
        return quote(str(self.snippet))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """The names that the text of any match must hold, which rule out most code quickly."""
        words = (token.group() for token in tokens(self.snippet.tree.text))
        return frozenset(word for word in words if _is_plain_name(word))

    def search(self, tree: Tree) -> list[Match]:
        """Every match in the order of the text, an outer one before those inside it."""
        # Code that lacks one of the pattern's names cannot match. That test is sound only for
        # ASCII, since Python takes several other spellings for one name.
        if tree.text.isascii() and not all(word in tree.text for word in self.words):
            return []
        matcher = Matcher(self.snippet.tree, self.repeated, tree)
        if self.kind is SnippetKind.STATEMENTS:
            matches = self._match_statements(tree, matcher)
        else:
            matches = self._match_nodes(tree, matcher)
        try:  # `matches` is a generator, so the matching happens here.
            return sorted(matches, key=lambda match: (match.start, -match.end))
        except RecursionError:
            raise RewriteError("the pattern or the code is nested too deeply to match") from None

    def _match_statements(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        for block in blocks(tree):
            for matched, state in matcher.match_block(self.snippet.nodes, block):
                span = (tree.start(matched[0]), tree.end(matched[-1]))
                yield Match(matched, span, state.captures(), state.counterparts())

    def _match_nodes(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        """The matches of an expression or a header."""
        (wanted,) = self.snippet.nodes
        is_header = self.snippet.is_header
        is_open_chain = _is_open_chain(wanted)
        types = _types_that_can_fit(wanted)
        for node, parent in tree.parents.items():
            if not isinstance(node, types) or not _stands_alone(node, parent):
                continue
            if is_open_chain and sequences.is_chain_of(parent, wanted.op):
                continue  # `x or $$$REST` is to match all of `x or y`, and not its `x` as well.
            if state := matcher.match_node(wanted, node, is_header):
                span = tree.header(node) if is_header else tree.span(node)
                yield Match([node], span, state.captures(), state.counterparts())

    def _fault(self) -> str | None:
        """What is wrong with the pattern, as the rest of a sentence that starts with its name."""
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
        # `self.holes` keeps one hole for each name, so one that differs is of the other kind.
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
        """Whether the pattern is a single line such as `if $C:`, with no code before it.

        `Snippet` has put a `pass` after the last colon. That must be the first statement's whole
        block, which it is not in `if $A:` followed by an indented `if $B:`.
        """
        first, *others = self.snippet.nodes
        if others or not blocks_of(first):
            return False
        tree = self.snippet.tree
        stand_in, *more = first.body
        return not more and isinstance(stand_in, ast.Pass) and tree.end(stand_in) == len(tree.text)


@functools.lru_cache(maxsize=512)
def read(what: str, written: str) -> Pattern:
    """The pattern with this text, which is parsed only once."""
    return Pattern(what, written)


def statements(tree: Tree) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each statement or clause with its parent. No expression is visited, which makes it quick."""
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
    """Whether a token is a name. A hole is none, since its marks are not ASCII."""
    if keyword.iskeyword(word) or word.lower() in _STRING_PREFIXES:
        return False
    return word.isidentifier() and word.isascii()


def _is_open_chain(wanted: ast.AST) -> bool:
    """Whether it is an `and` or an `or` with a run, which can fit a single operand."""
    return isinstance(wanted, ast.BoolOp) and any(map(run_in, wanted.values))


def _types_that_can_fit(wanted: ast.AST) -> tuple[type[ast.AST], ...]:
    """The types of node that are worth comparing with the pattern's outermost node."""
    is_hole = isinstance(wanted, ast.Name) and hole_in(wanted.id) is not None
    if is_hole or _is_open_chain(wanted):
        return (ast.expr,)
    if isinstance(wanted, ast.Set):  # `{$$$X}` parses as a set, and fits a dict too.
        return (ast.Set, ast.Dict)
    return (type(wanted),)


def _stands_alone(node: ast.AST, parent: ast.AST) -> bool:
    """False for a node that is only a piece of an f-string, or of a longer `and` or `or`."""
    if isinstance(parent, FIELD):  # Of `{value:format}`, only the value is code.
        return node is cast(ast.FormattedValue, parent).value
    return not isinstance(parent, INTERPOLATED) and not sequences.continues_chain(node, parent)


def _is_run_in_list(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a node is a `$$$` hole in a place where the code can have any number of items."""
    if isinstance(node, ast.arguments):
        return takes_any_parameters(node)
    if not isinstance(node, ast.Name) or not run_in(node):
        return False
    if isinstance(parent, ast.Dict):  # It must be a whole item, which `mark` writes with `**`.
        return sequences.is_unpacked_in(node, parent)
    return isinstance(parent, ast.Expr) or is_list_item(node, parent)
