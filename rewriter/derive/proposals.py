"""The edits that could make one difference, in rounds that take in more and more around it."""

import ast
import keyword
from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from rewriter.derive import excerpts
from rewriter.derive.focus import Focus, frame_span
from rewriter.derive.folding import Detail, Folder, Holes, unnamed
from rewriter.patterns import BLOCKS, FIELD, INTERPOLATED, Tree, snippet

START = "def $_($$$_):"

# For each round, the statements to either side that a pattern may take in.
_NEIGHBOURS = (0, 1), (2, 3), (6, 1000)
_NEAR = Detail.TARGETS, Detail.CALLS, Detail.SHORT_LISTS, Detail.STATEMENTS


class Proposal(NamedTuple):
    action: str  # The name of the function that makes the edit.
    pattern: str
    code: str
    nodes: list[Any]  # What the pattern is meant to match.
    inside: str | None = None
    times: int = 1

    @property
    def length(self) -> int:
        """What there is to read. A line counts beside its characters."""
        text = f"{self.pattern}\n{self.code}\n{self.inside or ''}".strip()
        return len(text) + 20 * text.count("\n")

    @property
    def is_vague(self) -> bool:
        """Whether it is an expression so slight that in another release it could be any other."""
        words = [token[0] for token in snippet.tokens(self.pattern)]
        names = [word for word in words if word.isidentifier() and not keyword.iskeyword(word)]
        return isinstance(self.nodes[0], ast.expr) and len(names) < 2


def rounds(focus: Focus) -> Iterator[list[Proposal]]:
    difference, tree = focus.difference, focus.tree
    if not difference.is_statements:
        first = difference.holder or difference.old[0]
        yield [*_around_match(focus), *_in_statement(focus, first)]
        run = [_statement_of(tree, first)]
    elif difference.old:
        yield [*_around_match(focus), *_unwrapped(focus)] or list(_own(focus))
        run = difference.old
    else:
        for count in (1, 2, 3):
            yield list(_beside(focus, count))
        run = difference.among[max(difference.at - 1, 0) :][:1]
    while run and run[0] is not tree.function:
        block = _block_of(tree, run[0])
        start, end = block.index(run[0]), block.index(run[-1]) + 1
        for reaches in _NEIGHBOURS:
            lefts = {start, *(max(start - reach, 0) for reach in reaches)}
            rights = {end, *(min(end + reach, len(block)) for reach in reaches)}
            yield [
                proposal
                for left, right in sorted(product(lefts, rights))
                for proposal in _framed(focus, block[left:right], tuple(Detail))
            ]
            if reaches[-1] >= max(start, len(block) - end):
                break
        run = [_statement_of(tree, tree.parents[run[0]])]


def headers_around(tree: Tree, node: ast.AST) -> Iterator[str]:
    """What `inside=` could say of a node."""
    for child, parent in tree.ancestors(node):
        if parent is tree.function:
            return
        if isinstance(child, ast.stmt) and child in getattr(parent, "body", ()):
            yield from _anchors(tree, [parent], is_header=True)


def _anchors(tree: Tree, nodes: list[Any], is_header: bool = False) -> Iterator[str]:
    """Patterns for code that stays as it is, the slightest first."""
    if is_header and isinstance(nodes[0], ast.FunctionDef | ast.AsyncFunctionDef):
        yield f"{'async ' * isinstance(nodes[0], ast.AsyncFunctionDef)}def {nodes[0].name}($$$_):"
    elif not is_header or _has_header(nodes[0]):
        span = frame_span(tree, nodes, is_header)
        details = _NEAR if is_header else Detail
        folded = (unnamed(Folder(tree, detail).folds(nodes, span)) for detail in details)
        texts = dict.fromkeys(excerpts.bare(excerpts.cut(tree, span, holes)) for holes in folded)
        yield from (_tidy(text, nodes) for text in texts)


def _beside(focus: Focus, count: int) -> Iterator[Proposal]:
    difference, tree, code = focus.difference, focus.tree, focus.code
    among, at, holder = difference.among, difference.at, difference.holder
    above, below = among[max(at - count, 0) : at], among[at : at + count]
    if not at and holder is tree.function:
        yield Proposal("insert_after", START, code, [holder])
        return
    places = [("insert_after", above, False), ("insert_before", below, False)]
    if count == 1 and below and hasattr(below[0], "body"):
        places.append(("insert_before", below, True))
    if count == 1 and not at and below and below[0] in holder.body:
        places.append(("insert_after", [holder], True))
    for action, nodes, is_header in places:
        if len(nodes) == count:
            for anchor in _anchors(tree, nodes, is_header):
                yield Proposal(action, anchor, code, nodes)


def _own(focus: Focus) -> Iterator[Proposal]:
    old = focus.difference.old
    for proposal in _framed(focus, old, (Detail.ALL,)):
        yield proposal if focus.code else proposal._replace(action="delete")


def _around_match(focus: Focus) -> Iterator[Proposal]:
    """New code around the old, which then only has to be found."""
    if (code := focus.with_match()) is None:
        return
    tree, old = focus.tree, focus.difference.old
    code = _tidy(code, old)
    yield from (Proposal("replace", anchor, code, old) for anchor in _anchors(tree, old))
    if len(old) > 2:
        for first, last in product(_anchors(tree, old[:1]), _anchors(tree, old[-1:])):
            yield Proposal("replace", f"{first}\n$$$_\n{last}", code, old)


def _unwrapped(focus: Focus) -> Iterator[Proposal]:
    """A header goes, and its block stays."""
    old, kept = focus.difference.old, focus.difference.kept
    is_alone = not any(getattr(old[0], name, ()) for name in ("orelse", "handlers", "finalbody"))
    if kept == [(getattr(old[0], "body", None), focus.difference.new)] and is_alone:
        header = excerpts.bare(excerpts.cut(focus.tree, focus.tree.header(old[0])))
        yield Proposal("delete", excerpts.compact(header), "", old)


def _in_statement(focus: Focus, first: Any) -> Iterator[Proposal]:
    tree = focus.tree
    for node in (first, *(parent for _, parent in tree.ancestors(first))):
        if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
            if _has_header(node):
                yield from _framed(focus, [node], _NEAR, is_header=True)
            elif not hasattr(node, "body") and not isinstance(node, ast.Expr):
                yield from _framed(focus, [node], _NEAR)
            return
        if _stands_alone(tree, node):
            yield from _framed(focus, [node], _NEAR)


def _framed(
    focus: Focus, nodes: list[Any], details: tuple[Detail, ...], is_header: bool = False
) -> Iterator[Proposal]:
    """The difference within these nodes, whose other parts the template repeats."""
    tree = focus.tree
    span = frame_span(tree, nodes, is_header)
    if not span[0] <= focus.span[0] <= focus.span[1] <= span[1]:
        return
    seen = []
    for detail in details:
        folds = Folder(tree, detail, focus.span, focus.shown).folds(nodes, span)
        if folds in seen:
            continue
        seen.append(folds)
        holes = Holes()
        holes.taken.update(focus.holes.taken)
        around = [(*fold.span, holes.fresh(fold.hole)) for fold in sorted(folds)]
        before = excerpts.cut(tree, span, [*around, (*focus.span, focus.before)])
        after = excerpts.cut(tree, span, [*around, (*focus.span, focus.after)])
        after = focus.code if span == focus.span else after.strip()
        yield Proposal("replace", _tidy(excerpts.bare(before), nodes), _tidy(after, nodes), nodes)


def _tidy(text: str, nodes: list[Any]) -> str:
    if not isinstance(nodes[0], ast.expr) or (enclosed := excerpts.enclosed(text)) == text:
        return excerpts.compact(text)
    shorter = excerpts.compact(enclosed)
    return shorter if "\n" in shorter else shorter[1:-1]


def _has_header(node: ast.AST) -> bool:
    """Whether a pattern can be its first line."""
    return hasattr(node, "body") and not isinstance(node, ast.Try | ast.TryStar | ast.match_case)


def _stands_alone(tree: Tree, node: ast.AST) -> bool:
    parent = tree.parents[node]
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)
    is_piece = isinstance(node, (ast.Starred, ast.Slice, *FIELD)) or isinstance(
        parent, INTERPOLATED
    )
    return isinstance(node, ast.expr) and not is_index and not is_piece


def _statement_of(tree: Tree, node: ast.AST) -> Any:
    while not isinstance(node, ast.stmt) or tree.is_elif(node):
        node = tree.parents[node]
    return node


def _block_of(tree: Tree, statement: ast.stmt) -> list[ast.stmt]:
    holder = tree.parents[statement]
    blocks: list[list[ast.stmt]] = [getattr(holder, name, []) for name in BLOCKS]
    return next(block for block in blocks if statement in block)
