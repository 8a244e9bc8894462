"""Which code around a difference gives way to holes, so that a pattern names little else.

A pattern that spells out less survives more of upstream's changes, but may match in several
places. So each is tried at several levels of `Detail`.
"""

import ast
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from rewriter.derive import cutouts
from rewriter.derive.cutouts import LONG, NOWHERE, Substitution
from rewriter.derive.interior import WithItems
from rewriter.patterns import BLOCKS, INTERPOLATED, Span, Tree, sequences
from rewriter.patterns.sequences import Item

_SHORT = 12  # Characters of code that are as easily read as a hole.
# The two extremes for the length above which a run is folded.
_FOLD_ALWAYS = 0
_FOLD_NEVER = math.inf
_WithValue = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return


class Detail(IntEnum):
    """How much a pattern spells out. Each level includes those before it."""

    TARGETS = 0  # `x = $_`
    CALLS = 1  # `x = f($$$_)`
    SHORT_LISTS = 2  # `x = f(first, second)`, but a hole for a longer list.
    STATEMENTS = 3  # All but the blocks.
    OPENINGS = 4  # The first statement of each block too.
    ALL = 5


class HoleNames:
    """Names the holes of one edit, each differently: `$VALUE`, `$VALUE2`, `$VALUE3`."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()

    def fresh(self, hole: str) -> str:
        """This hole's name, with a number after it if it has been used before."""
        self._uses[hole] += 1
        if self._uses[hole] == 1:
            return hole
        return f"{hole}{self._uses[hole]}"

    def clone(self) -> "HoleNames":
        names = HoleNames()
        names._uses.update(self._uses)
        return names


@dataclass(frozen=True, slots=True)
class Fold:
    """A span of code for which a hole can stand."""

    span: Span
    signs: str  # "$" for one expression, "$$$" for a run.
    name: str

    def named(self, names: HoleNames) -> Substitution:
        """As a hole that captures the code, so that the template can repeat it."""
        return Substitution(self.span, names.fresh(self.signs + self.name))

    def unnamed(self) -> Substitution:
        """As `$_` or `$$$_`, for a pattern whose template does not repeat the code."""
        return Substitution(self.span, f"{self.signs}_")


@dataclass(frozen=True)
class FoldFinder:
    """Finds the folds at one level of detail."""

    tree: Tree
    detail: Detail
    edited: Span = NOWHERE  # The code that the edit replaces. Nothing in it is folded.
    neighbour: Span = NOWHERE  # It is not folded as a whole, since it marks an insertion's place.

    def folds(self, nodes: list[Item], within: Span) -> list[Fold]:
        """The folds in these nodes that lie in a span, such as that of a statement's header."""
        return [fold for fold in self._in(nodes) if cutouts.contains(within, fold.span)]

    def _in(self, item: Item) -> Iterator[Fold]:
        """The folds anywhere in a node or a list. Each kind of field has a rule of its own."""
        if isinstance(item, list | tuple):
            for child in item:
                yield from self._in(child)
        elif isinstance(item, ast.AST) and self._may_have_folds(item):
            for field, value in sequences.fields(item):
                if not isinstance(value, list):
                    yield from self._in_value(item, field, value)
                elif field in BLOCKS and value and not self.tree.is_elif(value[0]):
                    # An `elif` is stored as an `else` block, but no hole can be written for it.
                    yield from self._in_block(value)
                elif isinstance(item, WithItems) and value:
                    yield from self._in_items(item, value)
                else:  # A list in which no `$$$` hole is put, such as an assignment's targets.
                    yield from self._in(value)

    def _may_have_folds(self, node: ast.AST) -> bool:
        """Whether to look into a node: not if it is an f-string, or lies in the edited code."""
        if isinstance(node, INTERPOLATED):  # A `$` in an f-string is text.
            return False
        has_position = hasattr(node, "lineno")  # Some have none, such as an operator.
        return not (has_position and cutouts.contains(self.edited, self.tree.span(node)))

    def _in_value(self, node: ast.AST, field: str, value: Item) -> Iterator[Fold]:
        """The folds in a field that is no list.

        At the least detail, all that is assigned or returned is one hole, unless it is short or has
        the edit in it.
        """
        is_whole_value = isinstance(node, _WithValue) and field == "value" and value is not None
        if is_whole_value and self.detail == Detail.TARGETS:
            span = self.tree.span(value)
            if _length(span) > _SHORT and not cutouts.overlap(span, self.edited):
                yield Fold(cutouts.with_parentheses(self.tree, span), "$", "VALUE")
                return
        yield from self._in(value)

    def _in_block(self, block: list[Item]) -> Iterator[Fold]:
        """The folds in a block. Below `Detail.ALL`, statements away from the edit are a hole."""
        if self.detail == Detail.OPENINGS and not self._touched(block):
            yield from self._in(block[0])  # The first statement stays spelled out.
            block = block[1:]
        longer_than = _FOLD_ALWAYS if self.detail < Detail.ALL else _FOLD_NEVER
        yield from self._in_list(block, "BODY", longer_than)

    def _in_items(self, parent: ast.AST, items: list[Item]) -> Iterator[Fold]:
        """The folds in arguments, elements or operands. More detail spells out longer lists."""
        # A hole for all the operands of an `and` would stand for any expression.
        is_vague = isinstance(parent, ast.BoolOp) and not self._touched(items)
        longer_than: float
        if is_vague or self.detail >= Detail.STATEMENTS:
            longer_than = _FOLD_NEVER
        elif self.detail == Detail.SHORT_LISTS:
            longer_than = LONG
        else:
            longer_than = _SHORT
        name = "ARGS" if isinstance(parent, ast.Call) else "ITEMS"
        yield from self._in_list(items, name, longer_than)

    def _in_list(self, items: list[Item], name: str, longer_than: float) -> Iterator[Fold]:
        """Fold a whole list or, if the edit lies in it, the runs before and after that.

        A run is folded if it has more characters than `longer_than`. Otherwise smaller folds are
        sought in it. `name` is for the hole of a whole list.
        """
        touched = self._touched(items)
        if touched:
            start, end = touched[0], touched[-1] + 1
            yield from self._in(items[start:end])
            runs = {"BEFORE": items[:start], "AFTER": items[end:]}
        else:
            runs = {name: items}
        for run_name, run in runs.items():
            # A generator that is a call's only argument has the call's parentheses in its span.
            if run and longer_than != _FOLD_NEVER and not isinstance(run[0], ast.GeneratorExp):
                span = cutouts.extent(self.tree, run, items)
                if _length(span) > longer_than:
                    yield Fold(span, "$$$", run_name)
                    continue
            yield from self._in(run)

    def _touched(self, items: list[Item]) -> list[int]:
        """The indices of the items that the edit or its neighbour lies in."""
        indices = []
        for index, item in enumerate(items):
            span = sequences.span(self.tree, item)
            if cutouts.overlap(span, self.edited) or cutouts.overlap(span, self.neighbour):
                indices.append(index)
        return indices


def _length(span: Span) -> int:
    start, end = span
    return end - start
