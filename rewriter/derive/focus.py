"""One difference as text: the span that changes, and what stands there before and after.

Code that goes is spelled out, so that the edit drifts when upstream changes it. Long code that
stays or only moves is a hole, so that upstream's changes to it are kept.
"""

import ast
from collections.abc import Iterator
from typing import Any

from rewriter.derive import excerpts
from rewriter.derive.differences import Comparison, Difference
from rewriter.derive.folding import NOWHERE, Holes, extent, is_long
from rewriter.editing import parentheses
from rewriter.patterns import INTERPOLATED, Span, Tree, sequences


class Focus:
    """`before` and `after` have the indentation of the place, as has any text around them."""

    def __init__(self, comparison: Comparison, difference: Difference) -> None:
        self.comparison, self.difference = comparison, difference
        self.tree, self.goal = comparison.old.tree, comparison.new.tree
        self.holes = Holes()
        self.shown = NOWHERE  # The neighbour beside which something is inserted.
        self.span, self.before, self.after = NOWHERE, "", ""
        old, new = difference.old, difference.new
        if difference.is_header:
            self.span = self.tree.header(old[0])
            self.before = self.tree.text[slice(*self.span)]
            self.code = excerpts.cut(self.goal, self.goal.header(new[0]))
        else:
            mine, theirs = self._kept()
            self.code = self._new_code(theirs) if new else ""
            if old:
                self.span = extent(self.tree, old, difference.among)
                self.before = self._placed(excerpts.cut(self.tree, self.span, mine))
        if not old:
            self._insert()
        elif not new and not difference.is_statements:
            self._take_separator()
        else:
            self.after = self._placed(self.code)
            if difference.holder is None and isinstance(old[0], ast.expr):
                self.after = parentheses.fit(self.after, self.tree, old[0])

    def with_match(self) -> str | None:
        """The new code with `$MATCH` for the old, if it keeps all of that."""
        difference, numbers = self.difference, self.comparison
        spans = [
            extent(self.goal, new, []) for old, new in difference.kept if old == difference.old
        ]
        if difference.holder is None and is_long(self.tree, self.span) and not difference.is_header:
            wanted = numbers.old.number(difference.old[0])
            same = (n for n in _expressions(difference.new) if numbers.new.number(n) == wanted)
            spans = list(map(self.goal.span, same))
        return self._new_code([(*spans[0], "$MATCH")]) if spans else None

    def _placed(self, text: str) -> str:
        return excerpts.shifted(text, "", excerpts.margin(self.tree, self.span[0]))

    def _new_code(self, holes: list[tuple[int, int, str]]) -> str:
        span = extent(self.goal, self.difference.new, [])
        if self.difference.is_statements:
            span = self._with_comments(span)
        elif self.difference.holder:
            return self._items(holes)
        return excerpts.cut(self.goal, span, holes)

    def _items(self, holes: list[tuple[int, int, str]]) -> str:
        texts = []
        for item in self.difference.new:
            start, end = sequences.span(self.goal, item)
            is_grouped = isinstance(item, tuple) or isinstance(self.difference.holder, ast.BoolOp)
            if isinstance(item, tuple):
                end = excerpts.grouped(self.goal, self.goal.span(item[1]))[1]
            elif is_grouped:
                start, end = excerpts.grouped(self.goal, (start, end))
            own = [hole for hole in holes if start <= hole[0] < end]
            texts.append(excerpts.cut(self.goal, (start, end), own))
        return self._joint().join(texts)

    def _joint(self) -> str:
        """What stands between two items, with a line end if the list has one item a line."""
        if self.difference.is_statements:
            return "\n"
        separator = sequences.separator(self.difference.holder)
        if separator != ",":
            return f" {separator} "
        start = sequences.span(self.tree, self.difference.among[-1])[0]
        return ", " if self.tree.text[self.tree.line_start(start) : start].strip() else ",\n"

    def _with_comments(self, span: Span) -> Span:
        """With the author's comments above and behind: those that the original does not have."""
        goal, (start, end) = self.goal, span
        while not goal.text[goal.line_start(start) : start].strip():
            above = goal.whole_lines((goal.line_start(start) - 1,) * 2)
            is_level = above.startswith(excerpts.margin(goal, start) + "#")
            if not is_level or above.strip() in self.tree.text:
                break
            start = goal.line_start(start) - 1 - len(above.lstrip())
        behind = goal.text[end : goal.line_end(end)]
        is_own = behind.lstrip().startswith("#") and behind.strip() not in self.tree.text
        return start, end + len(behind.rstrip()) * is_own

    def _kept(self) -> tuple[list[tuple[int, int, str]], list[tuple[int, int, str]]]:
        """The holes in the old code, and the same in the new."""
        difference, numbers = self.difference, self.comparison
        mine, theirs = [], []
        for old, new in difference.kept:
            if old != difference.old:
                hole = self.holes.fresh("$$$BODY")
                mine.append((*extent(self.tree, old, []), hole))
                theirs.append((*extent(self.goal, new, []), hole))
        candidates: dict[int, list[ast.expr]] = {}
        for node in _expressions(difference.new if difference.old else []):
            candidates.setdefault(numbers.new.number(node), []).append(node)
        for node in _expressions(difference.old if candidates else []):
            span = self.tree.span(node)
            if node not in difference.old and is_long(self.tree, span) and _is_free(span, mine):
                spans = map(self.goal.span, candidates.get(numbers.old.number(node), ()))
                if twin := next((each for each in spans if _is_free(each, theirs)), None):
                    hole = self.holes.fresh("$VALUE")
                    mine.append((*span, hole))
                    theirs.append((*twin, hole))
        return mine, theirs

    def _insert(self) -> None:
        among, at = self.difference.among, self.difference.at
        if not among:
            return
        is_spread = at < len(among) and getattr(among[at], "arg", "") is None  # `**kwargs`
        follows = bool(at) and not is_spread
        beside = extent(self.tree, [among[at - follows]], among)
        self.span = (beside[follows],) * 2
        if self.difference.is_statements or 0 < at < len(among) or is_spread:
            self.shown = beside
        joined = self._joint() + self.code if follows else self.code + self._joint()
        self.after = excerpts.shifted(joined, "", excerpts.margin(self.tree, beside[0]))

    def _take_separator(self) -> None:
        among, at = self.difference.among, self.difference.at
        start, end = self.span
        if at:
            self.span = extent(self.tree, [among[at - 1]], among)[1], end
        else:
            self.span = start, extent(self.tree, [among[len(self.difference.old)]], among)[0]
        text = self.tree.text
        self.before = text[self.span[0] : start] + self.before + text[end : self.span[1]]


def _expressions(items: list[Any]) -> Iterator[ast.expr]:
    """Those that a hole can stand for, the outer ones first."""
    pending = [node for item in items for node in (item if isinstance(item, tuple) else [item])]
    for node in filter(None, pending):
        is_piece = isinstance(node, ast.Starred | ast.Slice | ast.Tuple | ast.GeneratorExp)
        if isinstance(node, ast.expr) and not is_piece:
            yield node
        if not isinstance(node, (*INTERPOLATED, ast.pattern)):
            pending += ast.iter_child_nodes(node)


def _is_free(span: Span, holes: list[tuple[int, int, str]]) -> bool:
    return not any(start < span[1] and span[0] < end for start, end, _ in holes)


def frame_span(tree: Tree, nodes: list[Any], is_header: bool) -> Span:
    return tree.header(nodes[0]) if is_header else extent(tree, nodes, [])
