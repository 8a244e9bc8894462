"""Which code around a difference is written as holes, so that a pattern spells out little else.

A *fold* is a span of code that a hole replaces, as `$$$_` replaces the arguments in `f($$$_)`.
A pattern that spells out less survives more of upstream's changes, but may match in several
places. So each pattern is tried at several levels of `Detail`.
"""

import ast
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from rewriter.derive import cutouts
from rewriter.derive.cutouts import LONG, NOWHERE, Substitution
from rewriter.derive.piece import Code, ListExpression, Piece
from rewriter.patterns import BLOCKS, INTERPOLATED, Span, Tree, sequences
from rewriter.patterns.sequences import DictItem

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

    def find(self, nodes: Sequence[ast.AST], within: Span) -> list[Fold]:
        """The folds in these nodes that lie inside the span `within`, such as a header's."""
        found = self._walk(list(nodes))
        return [fold for fold in found if cutouts.contains(within, fold.span)]

    def _walk(self, piece: Piece) -> Iterator[Fold]:
        """The folds at any depth in a piece of code. The walk does not go on inside a fold.

        Three kinds of field can be folded. Take `total = add(first_price, second_price)`:

        - The value of an assignment or a `return`: `total = $_`.
        - Arguments, elements or operands: `total = add($$$_)`.
        - A block of statements, such as the one that this statement stands in.
        """
        if isinstance(piece, list | DictItem):
            for child in piece:
                yield from self._walk(child)
            return
        if not isinstance(piece, ast.AST) or not self._may_have_folds(piece):
            return
        for field, value in sequences.fields(piece):
            is_list = isinstance(value, list) and len(value) > 0
            if field == "value" and (fold := self._fold_for_value(piece)):
                yield fold
            elif is_list and isinstance(piece, ListExpression):
                name = "ARGS" if isinstance(piece, ast.Call) else "ITEMS"
                yield from self._fold_untouched_runs(value, name, self._longest_kept(piece, value))
            # `ast` stores an `elif` as an `else` block, but no hole can stand in its place.
            elif is_list and field in BLOCKS and not self.tree.is_elif(value[0]):
                yield from self._fold_block(value)
            else:
                yield from self._walk(value)

    def _may_have_folds(self, node: ast.AST) -> bool:
        """Whether to look for folds in a node. F-strings and the edited code have none."""
        if isinstance(node, INTERPOLATED):  # A `$` in an f-string is text.
            return False
        has_position = hasattr(node, "lineno")  # Some have none, such as an operator.
        is_edited = has_position and cutouts.contains(self.edited, self.tree.span(node))
        return not is_edited

    def _fold_for_value(self, node: ast.AST) -> Fold | None:
        """One fold for the whole value of an assignment or a `return`, as in `x = $_`, or None.

        Only `Detail.TARGETS` has such folds, and not for a value that is short or is being edited.
        """
        if self.detail != Detail.TARGETS or not isinstance(node, _WithValue) or node.value is None:
            return None
        span = self.tree.span(node.value)
        if _length(span) <= _SHORT or cutouts.overlap(span, self.edited):
            return None
        return Fold(cutouts.with_parentheses(self.tree, span), "$", "VALUE")

    def _longest_kept(self, parent: ast.AST, items: list[Code]) -> float:
        """Up to how many characters a run of the `items` of `parent` stays spelled out."""
        # One hole for all the operands of an `and` or `or` would match any expression.
        is_vague = isinstance(parent, ast.BoolOp) and not self._touched_indices(items)
        if is_vague or self.detail >= Detail.STATEMENTS:
            return _FOLD_NEVER
        return LONG if self.detail == Detail.SHORT_LISTS else _SHORT

    def _fold_block(self, block: list[Code]) -> Iterator[Fold]:
        """The folds in a block of statements.

        Below `Detail.ALL`, each run of statements that the edit does not touch is a fold. At
        `Detail.OPENINGS`, an untouched block keeps its first statement.
        """
        if self.detail == Detail.OPENINGS and not self._touched_indices(block):
            yield from self._walk(block[0])  # The first statement stays spelled out.
            block = block[1:]
        longest_kept = _FOLD_ALWAYS if self.detail < Detail.ALL else _FOLD_NEVER
        yield from self._fold_untouched_runs(block, "BODY", longest_kept)

    def _fold_untouched_runs(
        self, items: list[Code], name: str, longest_kept: float
    ) -> Iterator[Fold]:
        """Fold a list as a whole or, if the edit touches it, the run on either side of the edit.

        With the `name` "ARGS", `f(a, b, c, d)` gives `f($$$ARGS)`. If `c` is being edited, it gives
        `f($$$BEFORE, c, $$$AFTER)`. A run of up to `longest_kept` characters stays spelled out.
        Whatever stays spelled out is walked for smaller folds.
        """
        touched = self._touched_indices(items)
        if touched:
            start, end = touched[0], touched[-1] + 1
            yield from self._walk(items[start:end])
            runs = {"BEFORE": items[:start], "AFTER": items[end:]}
        else:
            runs = {name: items}
        for run_name, run in runs.items():
            if not run:
                continue
            # In `f(x for x in xs)` the generator's span includes the call's parentheses, which a
            # hole must not replace.
            starts_with_generator = isinstance(run[0], ast.GeneratorExp)
            if longest_kept != _FOLD_NEVER and not starts_with_generator:
                span = cutouts.extent(self.tree, run, items)
                if _length(span) > longest_kept:
                    yield Fold(span, "$$$", run_name)
                    continue
            yield from self._walk(run)

    def _touched_indices(self, items: list[Code]) -> list[int]:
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
