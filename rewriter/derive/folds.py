"""Which code around a difference is written as holes, so that a pattern spells out little else.

A *fold* is a span of code that a hole replaces, as `$$$_` replaces the arguments in `f($$$_)`.
A pattern that spells out less survives more of upstream's changes, but may match in several
places. So each pattern is tried at several levels of `Detail`.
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

_SHORT = 12  # Code of up to this many characters is as easily read as a hole.
# The two extremes for the length above which a run is folded.
_FOLD_ALWAYS = 0
_FOLD_NEVER = math.inf
_WithValue = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return


class Detail(IntEnum):
    """How much a pattern spells out. Each level spells out more than the one before."""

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

    def take(self, hole: str) -> str:
        """Take an unused name for a hole: `hole` itself the first time, and then with a number."""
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
    name: str  # For a hole that captures, such as "ARGS".

    def named(self, names: HoleNames) -> Substitution:
        """As a hole that captures the code, under a name that is taken from `names`."""
        return Substitution(self.span, names.take(self.signs + self.name))

    def unnamed(self) -> Substitution:
        """As `$_` or `$$$_`, for a pattern whose template does not repeat the code."""
        return Substitution(self.span, f"{self.signs}_")


@dataclass(frozen=True)
class FoldFinder:
    """Finds the folds at one level of detail."""

    tree: Tree
    detail: Detail
    edited: Span = NOWHERE  # The code that the edit replaces. Nothing in it is folded.
    # The item beside which the edit inserts. It marks the place, so it is not folded as a whole.
    neighbour: Span = NOWHERE

    def folds(self, nodes: list[Item], within: Span) -> list[Fold]:
        """The folds in these nodes that lie inside the span `within`, such as a header's."""
        return [fold for fold in self._folds_in(nodes) if cutouts.contains(within, fold.span)]

    def _folds_in(self, item: Item) -> Iterator[Fold]:
        """The folds anywhere in a node or a list. Anything else, such as a name, has none."""
        if isinstance(item, list | tuple):
            for child in item:
                yield from self._folds_in(child)
        elif isinstance(item, ast.AST) and self._may_have_folds(item):
            for field, value in sequences.fields(item):
                if not isinstance(value, list):
                    yield from self._folds_in_value(item, field, value)
                elif field in BLOCKS and value and not self.tree.is_elif(value[0]):
                    yield from self._folds_in_block(value)
                elif isinstance(item, WithItems) and value:
                    yield from self._folds_in_items(item, value)
                else:
                    # A list that gets no `$$$` hole itself: an assignment's targets, say, or an
                    # `elif`, which `ast` stores as an `else` block.
                    yield from self._folds_in(value)

    def _may_have_folds(self, node: ast.AST) -> bool:
        """Whether to look for folds in a node. F-strings and the edited code have none."""
        if isinstance(node, INTERPOLATED):  # A `$` in an f-string is text.
            return False
        has_position = hasattr(node, "lineno")  # Some have none, such as an operator.
        is_edited = has_position and cutouts.contains(self.edited, self.tree.span(node))
        return not is_edited

    def _folds_in_value(self, node: ast.AST, field: str, value: Item) -> Iterator[Fold]:
        """The folds in `value`, which is the content of a field of `node` and is no list.

        At `Detail.TARGETS`, the whole value of an assignment or a `return` is one fold, unless it
        is short or overlaps the edit.
        """
        is_whole_value = isinstance(node, _WithValue) and field == "value" and value is not None
        if is_whole_value and self.detail == Detail.TARGETS:
            span = self.tree.span(value)
            if _length(span) > _SHORT and not cutouts.overlap(span, self.edited):
                yield Fold(cutouts.with_parentheses(self.tree, span), "$", "VALUE")
                return
        yield from self._folds_in(value)

    def _folds_in_block(self, block: list[Item]) -> Iterator[Fold]:
        """The folds in a block of statements.

        Below `Detail.ALL`, each run of statements that the edit does not touch is a fold. At
        `Detail.OPENINGS`, an untouched block keeps its first statement.
        """
        if self.detail == Detail.OPENINGS and not self._touched_indices(block):
            yield from self._folds_in(block[0])  # The first statement stays spelled out.
            block = block[1:]
        longer_than = _FOLD_ALWAYS if self.detail < Detail.ALL else _FOLD_NEVER
        yield from self._folds_in_list(block, "BODY", longer_than)

    def _folds_in_items(self, parent: ast.AST, items: list[Item]) -> Iterator[Fold]:
        """The folds in arguments, elements or operands. More detail spells out longer lists."""
        # One hole for all the operands of an `and` or `or` would match any expression.
        is_vague = isinstance(parent, ast.BoolOp) and not self._touched_indices(items)
        longer_than: float
        if is_vague or self.detail >= Detail.STATEMENTS:
            longer_than = _FOLD_NEVER
        elif self.detail == Detail.SHORT_LISTS:
            longer_than = LONG
        else:
            longer_than = _SHORT
        name = "ARGS" if isinstance(parent, ast.Call) else "ITEMS"
        yield from self._folds_in_list(items, name, longer_than)

    def _folds_in_list(self, items: list[Item], name: str, longer_than: float) -> Iterator[Fold]:
        """The folds in a list: the whole list or, if the edit touches it, the runs on either side.

        Such a run becomes one `$$$` fold if it has more characters than `longer_than`. Otherwise
        smaller folds are sought inside it. `name` is the hole's name if the whole list is folded.
        """
        touched = self._touched_indices(items)
        if touched:
            start, end = touched[0], touched[-1] + 1
            yield from self._folds_in(items[start:end])
            runs = {"BEFORE": items[:start], "AFTER": items[end:]}
        else:
            runs = {name: items}
        for run_name, run in runs.items():
            if not run:
                continue
            # In `f(x for x in xs)` the generator's span includes the call's parentheses, which a
            # hole must not replace.
            starts_with_generator = isinstance(run[0], ast.GeneratorExp)
            if longer_than != _FOLD_NEVER and not starts_with_generator:
                span = cutouts.extent(self.tree, run, items)
                if _length(span) > longer_than:
                    yield Fold(span, "$$$", run_name)
                    continue
            yield from self._folds_in(run)

    def _touched_indices(self, items: list[Item]) -> list[int]:
        """The indices of the items that overlap the edited code or an insertion's neighbour."""
        indices = []
        for index, item in enumerate(items):
            span = sequences.span(self.tree, item)
            if cutouts.overlap(span, self.edited) or cutouts.overlap(span, self.neighbour):
                indices.append(index)
        return indices


def _length(span: Span) -> int:
    start, end = span
    return end - start
