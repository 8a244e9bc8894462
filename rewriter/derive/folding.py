"""Which code around a change gives way to holes, so that a pattern names little else."""

import ast
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from rewriter.derive import excerpts
from rewriter.derive.differences import LISTS
from rewriter.patterns import BLOCKS, INTERPOLATED, Span, Tree, sequences
from rewriter.patterns.sequences import Item

_SHORT = 12  # Characters of code that are as easily read as a hole.
_LONG = 40

NOWHERE = (-1, -1)


class Detail(IntEnum):
    """How much is spelled out."""

    TARGETS = 0  # `x = $_`
    CALLS = 1  # `x = f($$$_)`
    SHORT_LISTS = 2
    STATEMENTS = 3  # All but the blocks.
    OPENINGS = 4  # And the first statement of each block.
    ALL = 5


class Fold(NamedTuple):
    span: Span
    hole: str


class Holes:
    """Names for the holes of one edit."""

    def __init__(self) -> None:
        self.taken: Counter[str] = Counter()

    def fresh(self, hole: str) -> str:
        self.taken[hole] += 1
        return hole if self.taken[hole] == 1 else f"{hole}{self.taken[hole]}"


def unnamed(folds: list[Fold]) -> list[tuple[int, int, str]]:
    return [(*span, "$" * hole.count("$") + "_") for span, hole in folds]


def extent(tree: Tree, items: list[Item], among: list[Item]) -> Span:
    """From the first of some items of a list through the last."""
    first, last = sequences.span(tree, items[0]), sequences.span(tree, items[-1])
    if len(among) > 1 and not isinstance(items[0], ast.stmt):
        first, last = excerpts.grouped(tree, first), excerpts.grouped(tree, last)
    return first[0], last[1]


def is_long(tree: Tree, span: Span) -> bool:
    return span[1] - span[0] > _LONG or "\n" in tree.text[slice(*span)]


class Folder:
    """`changed` is left as it is. What touches `shown` is not folded as a whole."""

    def __init__(
        self, tree: Tree, detail: Detail, changed: Span = NOWHERE, shown: Span = NOWHERE
    ) -> None:
        self.tree, self.detail, self.changed, self.shown = tree, detail, changed, shown

    def folds(self, nodes: list[Any], within: Span) -> list[Fold]:
        found = (fold for node in nodes for fold in self._node(node))
        return [fold for fold in found if within[0] <= fold.span[0] and fold.span[1] <= within[1]]

    def _node(self, node: Any) -> Iterator[Fold]:
        if isinstance(node, list | tuple):
            yield from (fold for child in node for fold in self._node(child))
        if not isinstance(node, ast.AST) or isinstance(node, INTERPOLATED):
            return
        if hasattr(node, "lineno"):
            start, end = self.tree.span(node)
            if self.changed[0] <= start and end <= self.changed[1]:
                return
        for name, value in sequences.fields(node):
            if not isinstance(value, list):
                yield from self._value(node, name, value)
            elif name in BLOCKS and value and not self.tree.is_elif(value[0]):
                shown = self.detail == Detail.OPENINGS and not self._touched(value)
                yield from self._node(value[:shown])
                yield from self._run(value[shown:], "BODY", self.detail < Detail.ALL, 0)
            elif isinstance(node, LISTS) and value:
                hole = "ARGS" if isinstance(node, ast.Call) else "ITEMS"
                # A hole for all its operands would stand for any expression.
                is_vague = isinstance(node, ast.BoolOp) and not self._touched(value)
                least = _SHORT if self.detail < Detail.SHORT_LISTS else _LONG
                yield from self._run(
                    value, hole, self.detail < Detail.STATEMENTS and not is_vague, least
                )
            else:
                yield from self._node(value)

    def _value(self, node: ast.AST, name: str, value: Any) -> Iterator[Fold]:
        gives = isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Return)
        if gives and name == "value" and value and self.detail == Detail.TARGETS:
            start, end = self.tree.span(value)
            if end - start > _SHORT and not _touch((start, end), self.changed):
                yield Fold(excerpts.grouped(self.tree, (start, end)), "$VALUE")
                return
        yield from self._node(value)

    def _run(self, items: list[Item], hole: str, may_fold: bool, least: int) -> Iterator[Fold]:
        runs = {hole: items}
        if near := self._touched(items):
            runs = {"BEFORE": items[: near[0]], "AFTER": items[near[-1] + 1 :]}
            yield from self._node(items[near[0] : near[-1] + 1])
        for name, run in runs.items():
            start, end = extent(self.tree, run, items) if run else NOWHERE
            if may_fold and end - start > least and not isinstance(run[0], ast.GeneratorExp):
                yield Fold((start, end), f"$$${name}")
            else:
                yield from self._node(run)

    def _touched(self, items: list[Item]) -> list[int]:
        spans = (sequences.span(self.tree, item) for item in items)
        near = self.changed, self.shown
        return [i for i, span in enumerate(spans) if any(_touch(span, each) for each in near)]


def _touch(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
