"""A pattern, and the places in a tree where it matches."""

import ast
import functools
import keyword
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

from rewriter.errors import RewriteError
from rewriter.patterns import sequences, snippet
from rewriter.patterns.matching import Matcher, State, takes_any_parameters
from rewriter.patterns.snippet import hole_in, quote, run_in
from rewriter.patterns.tree import BLOCKS, FIELD, INTERPOLATED, Span, Tree

_HOLDS_RUNS = (
    *(ast.Call, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.BoolOp),
    *(ast.Expr, ast.keyword, ast.withitem, ast.Delete, ast.Subscript),
)


class Match(NamedTuple):
    nodes: list[Any]  # One expression, the statement of a header, or a run of statements.
    span: Span
    found: dict[Any, Any]  # Captures by name, and the code's nodes by the pattern's.


class Pattern:
    def __init__(self, what: str, written: str) -> None:
        self.snippet = snippet.read(what, written)
        self.kind = self.snippet.kind
        holes = [hole for hole in self.snippet.holes.values() if hole.captures]
        self.holes = {hole.name: hole for hole in holes}
        uses = Counter(hole.name for hole in holes)
        self.repeated = frozenset(name for name in uses if uses[name] > 1)
        if fault := self._fault():
            raise RewriteError(f"{what} {fault}:\n{quote(written)}")

    def __str__(self) -> str:
        return quote(str(self.snippet))

    @functools.cached_property
    def words(self) -> frozenset[str]:
        """Names that the text of any match must hold."""
        names = (token[0] for token in snippet.tokens(self.snippet.tree.text))
        spelled = {name for name in names if name.isidentifier() and name.isascii()}
        prefixes = {"b", "f", "r", "u", "br", "rb", "fr", "rf"}
        return frozenset(n for n in spelled - set(keyword.kwlist) if n.lower() not in prefixes)

    def search(self, tree: Tree) -> list[Match]:
        """Every match, in the order of the text, an outer one before those inside it."""
        if tree.text.isascii() and not all(word in tree.text for word in self.words):
            return []
        matcher = Matcher(self.snippet.tree, self.repeated, tree)
        search = self._runs if self.kind == "statements" else self._single
        try:
            return sorted(search(tree, matcher), key=lambda m: (m.span[0], -m.span[1]))
        except RecursionError:
            raise RewriteError("the pattern or the code is nested too deeply to match") from None

    def _single(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        (wanted,) = self.snippet.nodes
        header = self.kind == "header"
        is_hole = isinstance(wanted, ast.Name) and hole_in(wanted.id)
        kinds: Any = type(wanted)
        if is_hole or (isinstance(wanted, ast.BoolOp) and any(map(run_in, wanted.values))):
            kinds = ast.expr
        elif isinstance(wanted, ast.Set):
            kinds = ast.Set | ast.Dict
        for node, parent in tree.parents.items():
            if not isinstance(node, kinds) or not _stands_alone(node, parent):
                continue
            if kinds is ast.expr and isinstance(wanted, ast.BoolOp) and _is_operand(parent, wanted):
                continue
            if states := matcher.node(wanted, node, State(), header):
                span = tree.header(node) if header else tree.span(node)
                yield Match([node], span, states[0].found())

    def _runs(self, tree: Tree, matcher: Matcher) -> Iterator[Match]:
        wanted = self.snippet.nodes
        for block in blocks(tree):
            start = 0
            seen: set[object] = set()  # What failed from one start fails from the next as well.
            while start < len(block):
                if not run_in(wanted[0]) and type(wanted[0]) is not type(block[start]):
                    start += 1
                    continue
                ends = matcher.sequence(wanted, block, "\n", State(), start, seen)
                if not ends:
                    start += 1
                    continue
                state, end = ends[0]
                span = tree.span(block[start])[0], tree.span(block[end - 1])[1]
                yield Match(block[start:end], span, state.found())
                start, seen = end, set()

    def _fault(self) -> str | None:
        nodes, tree = self.snippet.nodes, self.snippet.tree
        if not nodes:
            return "holds no code, and comments never match"
        if all(map(run_in, nodes)):
            return "needs some code beside its $$$ holes"
        if self.kind == "header":
            body = getattr(nodes[0], "body", [])
            alone = len(nodes) == 1 and len(body) == 1 and isinstance(body[0], ast.Pass)
            if not alone or tree.span(body[0])[1] != len(tree.text):
                return "ends in a header, which must stand alone: use inside= for what is around it"
        if "MATCH" in self.holes:
            return "uses $MATCH, which templates keep for the whole match"
        for hole in self.snippet.holes.values():
            if hole.captures and hole != self.holes[hole.name]:
                return f"uses both ${hole.name} and $$${hole.name}"
        placed = sum(_takes_run(node, parent) for node, parent in tree.parents.items())
        if placed != sum(hole.is_run for hole in self.snippet.holes.values()):
            return "has a $$$ hole where only one expression or name can stand"
        return None


read = functools.lru_cache(maxsize=512)(Pattern)


def statements(tree: Tree) -> Iterator[tuple[ast.AST, ast.AST]]:
    """Each statement or clause, with the one that holds it."""
    holders = [tree.root]
    for node in holders:
        for field in ("handlers", "cases", *BLOCKS):
            holders += (children := getattr(node, field, ()))
            yield from ((child, node) for child in children)


def blocks(tree: Tree) -> Iterator[list[ast.stmt]]:
    holders = (tree.root, *dict(statements(tree)))
    return (block for node in holders for field in BLOCKS if (block := getattr(node, field, None)))


def _stands_alone(node: ast.AST, parent: ast.AST) -> bool:
    """False for a node that is only a piece of an f-string, or of a longer `and` or `or`."""
    if isinstance(parent, FIELD):
        return node is cast(ast.FormattedValue, parent).value
    return not isinstance(parent, INTERPOLATED) and not sequences.continues_chain(node, parent)


def _is_operand(parent: ast.AST, wanted: ast.BoolOp) -> bool:
    return isinstance(parent, ast.BoolOp) and type(parent.op) is type(wanted.op)


def _takes_run(node: ast.AST, parent: Any) -> bool:
    if isinstance(node, ast.arguments):
        return takes_any_parameters(node)
    if not isinstance(node, ast.Name) or not run_in(node) or not isinstance(parent, _HOLDS_RUNS):
        return False
    if isinstance(parent, ast.Dict):
        return any(key is None and value is node for key, value in sequences.fields(parent)[0][1])
    if isinstance(parent, ast.keyword | ast.withitem):
        return bool(run_in(parent))
    if isinstance(parent, ast.Subscript):
        return node is parent.slice
    return node is not getattr(parent, "func", None)
