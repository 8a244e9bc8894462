"""The places where two functions' bodies differ, each as small as it can be."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import product
from typing import Any

from rewriter.derive.shapes import PASSED_OVER, Clause, Code, clauses, likeness
from rewriter.patterns import BLOCKS, FIELD, INTERPOLATED, sequences
from rewriter.patterns.sequences import Item

LISTS = ast.Call | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BoolOp

_ALIKE = 0.5  # The likeness from which one statement is taken for an edit of another.
_MOVED = 0.6  # And that from which statements are taken to have moved into or out of a block.
_SAME = 0.85  # And that from which a branch is taken to have another test.
_NOT_OWN = frozenset({*BLOCKS, "handlers", "cases"})

Kept = list[tuple[list[ast.stmt], list[ast.stmt]]]


@dataclass
class Difference:
    """`old` must become `new`: one expression, one header, or a run of statements or of items."""

    old: list[Item]
    new: list[Item]
    holder: Any = None  # For a run, what has the list.
    among: list[Item] = field(default_factory=list)
    at: int = 0
    is_header: bool = False
    kept: Kept = field(default_factory=list)  # Statements that only move, and are compared later.
    merged: "Difference | None" = None  # With its neighbours, where that reads better.
    whole: "Difference | None" = None  # The statement that it lies in.

    @property
    def is_statements(self) -> bool:
        return not self.is_header and isinstance([*self.old, *self.new][0], ast.stmt)


class Comparison:
    def __init__(self, old: Code, new: Code) -> None:
        self.old, self.new = old, new
        self.differences = list(self._blocks(old.body, new.body))
        self.distance = sum(map(self.cost, self.differences))

    def cost(self, difference: Difference) -> int:
        return self.old.size(difference.old) + self.new.size(difference.new)

    def kind(self, difference: Difference) -> tuple[int, int]:
        """Equal for the same difference in two places."""
        return self.old.number(difference.old), self.new.number(difference.new)

    def _blocks(self, mine: Clause, theirs: Clause) -> Iterator[Difference]:
        if self.old.block(mine) == self.new.block(theirs):
            return
        old, new = mine.essence, theirs.essence
        for here, there in self._gaps(old, new):
            yield from self._gap(mine.owner, old, here, new[there])

    def _gaps(self, old: list[Item], new: list[Item]) -> Iterator[tuple[slice, slice]]:
        numbers = list(map(self.old.number, old)), list(map(self.new.number, new))
        for tag, i, end_i, j, end_j in SequenceMatcher(None, *numbers, False).get_opcodes():
            if tag != "equal":
                yield slice(i, end_i), slice(j, end_j)

    def _gap(
        self, holder: Any, among: list[Any], at: slice, new: list[Any]
    ) -> Iterator[Difference]:
        """Statements of which none has its equal on the other side."""
        old = among[at]
        if moved := self._move(old, new):
            here, there, kept = moved
            first, end = at.start + here.start, at.start + here.stop
            yield from self._gap(holder, among, slice(at.start, first), new[: there.start])
            yield Difference(old[here], new[there], holder, among, first, kept=kept)
            yield from self._gap(holder, among, slice(end, at.stop), new[there.stop :])
            return
        pairs = _pairs(old, new, self._statement_likeness)
        if len(old) == len(new) == 1 and type(old[0]) is type(new[0]) and not _is_compound(old[0]):
            pairs = [(0, 0)]
        for here, there, is_pair in _stretches(pairs, len(old), len(new)):
            whole = Difference(old[here], new[there], holder, among, at.start + here.start)
            yield from self._statements(whole) if is_pair else [whole]

    def _likeness(self, old: list[Item], new: list[Item]) -> float:
        return likeness(self.old.words(old), self.new.words(new))

    def _statement_likeness(self, old: Any, new: Any) -> float:
        """0 for two that are not to be paired."""
        if _is_compound(old) != _is_compound(new):
            return 0
        alike = self._likeness([old], [new])
        if self._is_about_the_same(old, new):
            return _ALIKE + alike / 2
        return alike if alike >= _ALIKE else 0

    def _move(self, old: list[Any], new: list[Any]) -> tuple[slice, slice, Kept] | None:
        """Statements that were put into a block, or taken out of one."""
        rated: list[tuple[float, tuple[slice, slice, Kept]]] = []
        for index, outer in enumerate(new if old else ()):
            rival = max(self._worth([each], [outer]) for each in old)
            for block in _inner_blocks(outer):
                if pairs := _pairs(old, block, self._statement_likeness):
                    run = slice(pairs[0][0], pairs[-1][0] + 1)
                    kept = old[run], block[pairs[0][1] : pairs[-1][1] + 1]
                    if self._likeness(*kept) > _MOVED and self._worth(*kept) > rival:
                        rated.append((self._worth(*kept), (run, slice(index, index + 1), [kept])))
        for index, outer in enumerate(old if new else ()):
            rival = max(self._worth([outer], [each]) for each in new)
            for block in _inner_blocks(outer):
                if pairs := _pairs(block, new, self._statement_likeness):
                    run = slice(pairs[0][1], pairs[-1][1] + 1)
                    kept = block, new[run]
                    if self._likeness(*kept) > _MOVED and self._worth(*kept) > rival:
                        rated.append((self._worth(*kept), (slice(index, index + 1), run, [kept])))
        return max(rated, key=lambda row: row[0])[1] if rated else None

    def _worth(self, old: list[Item], new: list[Item]) -> float:
        """How much is saved by taking one for a version of the other."""
        return self._likeness(old, new) * len(self.old.words(old) & self.new.words(new))

    def _statements(self, whole: Difference) -> Iterator[Difference]:
        (old,), (new,) = whole.old, whole.new
        if self.old.number(old) == self.new.number(new):
            return
        mine, theirs = list(clauses(old)), list(clauses(new))
        whole.kept = self._alike_blocks(mine, theirs)
        forms = [[(type(each.owner), each.field) for each in side] for side in (mine, theirs)]
        if forms[0] != forms[1]:
            yield whole
            return
        found: list[Difference] = []
        if not mine or isinstance(old, ast.Match):
            found += self._inside(old, new) if self._has_parts(old, new) else [whole]
        for one, other in zip(mine, theirs, strict=True):
            if one.field == "body":
                found += self._header(one.owner, other.owner, whole)
            found += self._blocks(one, other)
        if any(each is whole for each in found) or not found:
            found = [whole]
        for each in found:
            while each.whole:
                each = each.whole
            each.whole = None if each is whole else whole
        yield from found

    def _header(self, old: Any, new: Any, whole: Difference) -> list[Difference]:
        decorators = (getattr(node, "decorator_list", []) for node in (old, new))
        if self.old.number(next(decorators)) != self.new.number(next(decorators)):
            return [whole]
        if self._has_parts(old, new):
            return self._inside(old, new)
        is_case = isinstance(old, ast.match_case)
        return [whole if is_case else Difference([old], [new], is_header=True)]

    def _alike_blocks(self, mine: list[Clause], theirs: list[Clause]) -> Kept:
        rated = [(self._clause_likeness(*pair), *pair) for pair in product(mine, theirs)]
        kept = []
        taken: set[object] = set()
        for alike, one, other in sorted(rated, key=lambda row: -row[0]):
            if alike and not taken & {one, other}:
                taken |= {one, other}
                kept.append((one.block, other.block))
        return kept

    def _clause_likeness(self, old: Clause, new: Clause) -> float:
        """0 for two that are not to be paired. The branches of one `if` are often much alike."""
        alike = self._likeness(old.block, new.block)
        if old.field == new.field == "body" and self._is_about_the_same(old.owner, new.owner):
            return 1 + alike
        is_test = isinstance(old.owner, ast.If) and old.field == new.field == "body"
        return alike if alike >= (_SAME if is_test else _ALIKE) else 0

    def _is_about_the_same(self, old: Any, new: Any) -> bool:
        mine, theirs = _subject(old), _subject(new)
        return bool(mine and theirs) and self.old.number(mine) == self.new.number(theirs)

    def _has_parts(self, old: Any, new: Any) -> bool:
        """Whether all that differs, blocks aside, lies in expressions that can be replaced."""
        if isinstance(old, tuple | list):
            return len(old) == len(new) and all(map(self._is_editable, old, new))
        if not isinstance(old, ast.AST) or _type(old) is not _type(new):
            return False
        if isinstance(old, ast.BoolOp) and type(old.op) is not type(new.op):
            return False
        return all(
            (is_run and min(len(mine), len(theirs)) > isinstance(old, ast.Tuple))
            or (self._has_parts if isinstance(mine, list) else self._is_editable)(mine, theirs)
            for mine, theirs, is_run in _fields(old, new)
        )

    def _is_editable(self, old: Any, new: Any) -> bool:
        if self.old.number(old) == self.new.number(new):
            return True
        if _is_value(old, self.old) and _is_value(new, self.new):
            return True
        return self._has_parts(old, new)

    def _inside(self, old: Any, new: Any) -> list[Difference]:
        """The differences in two nodes for which `_has_parts` holds."""
        if isinstance(old, tuple | list):
            return [each for pair in zip(old, new, strict=True) for each in self._child(*pair)]
        found: list[Difference] = []
        for mine, theirs, is_run in _fields(old, new):
            found += self._items(old, mine, theirs) if is_run else self._child(mine, theirs)
        is_simple = isinstance(old, ast.stmt) and not _is_compound(old)
        if len(found) > 1 and (is_simple or _is_value(old, self.old)):
            merged = Difference([old], [new])
            is_mostly_new = 2 * sum(map(self.cost, found)) > self.cost(merged)
            if is_mostly_new or old.lineno == old.end_lineno:
                for each in found:
                    each.merged = merged
        return found

    def _child(self, old: Any, new: Any) -> list[Difference]:
        if self.old.number(old) == self.new.number(new):
            return []
        whole = Difference([old], [new])
        if not self._has_parts(old, new):
            return [whole]
        if not _is_value(old, self.old):
            return self._inside(old, new)
        inner = {self.new.number(node) for node in ast.walk(new) if isinstance(node, ast.expr)}
        if self.old.number(old) in inner:  # As from `x.f()` to `x.f().g()`.
            return [whole]
        return self._inside(old, new) or [whole]

    def _items(self, holder: Any, old: list[Item], new: list[Item]) -> Iterator[Difference]:
        for here, there in self._gaps(old, new):
            mine, theirs = old[here], new[there]
            pairs = _pairs(mine, theirs, self._item_likeness)
            for one, other, is_pair in _stretches(pairs, len(mine), len(theirs)):
                is_lone = len(mine[one]) == len(theirs[other]) == 1
                if (is_pair or is_lone) and self._is_editable(mine[one][0], theirs[other][0]):
                    yield from self._child(mine[one][0], theirs[other][0])
                else:
                    yield Difference(mine[one], theirs[other], holder, old, here.start + one.start)

    def _item_likeness(self, old: Item, new: Item) -> float:
        if isinstance(old, ast.keyword) or isinstance(new, ast.keyword):
            return getattr(old, "arg", "") == getattr(new, "arg", "")
        alike = self._likeness([old], [new])
        return alike if alike >= _ALIKE else 0


def _pairs(
    old: list[Any], new: list[Any], rate: Callable[[Any, Any], float]
) -> list[tuple[int, int]]:
    """The indices, in order on both sides, of the pairs with the best sum of ratings."""
    row: list[tuple[float, list[tuple[int, int]]]] = [(0, [])] * (len(new) + 1)
    for i, one in enumerate(old):
        above, row = row, row[:1]
        for j, other in enumerate(new):
            best = max(above[j + 1], row[j], key=lambda cell: cell[0])
            if (rating := rate(one, other)) and above[j][0] + rating > best[0]:
                best = above[j][0] + rating, [*above[j][1], (i, j)]
            row.append(best)
    return row[-1][1]


def _stretches(
    pairs: list[tuple[int, int]], old: int, new: int
) -> Iterator[tuple[slice, slice, bool]]:
    """Each pair, and each stretch that lies between two, in lists of these lengths."""
    i = j = 0
    for next_i, next_j in (*pairs, (old, new)):
        if (next_i, next_j) != (i, j):
            yield slice(i, next_i), slice(j, next_j), False
        i, j = next_i + 1, next_j + 1
        if next_i < old:
            yield slice(next_i, i), slice(next_j, j), True


def _fields(old: Any, new: Any) -> Iterator[tuple[Any, Any, bool]]:
    """Each field of both, blocks aside, and whether it is a list that a `$$$` hole can stand in."""
    if _type(old) is ast.Assign:
        yield from ((_subject(old), _subject(new), False), (old.value, new.value, False))
        return
    for (name, mine), (_, theirs) in zip(sequences.fields(old), sequences.fields(new), strict=True):
        if name not in PASSED_OVER and (isinstance(old, ast.expr) or name not in _NOT_OWN):
            yield mine, theirs, isinstance(old, LISTS) and isinstance(mine, list)


def _type(node: Any) -> type:
    return ast.Assign if isinstance(node, ast.AnnAssign) and node.value else type(node)


def _subject(statement: Any) -> Any:
    """What a statement is about: two with the same are versions of each other."""
    if isinstance(statement, ast.AnnAssign):
        return [statement.target]
    fields = ("targets", "test", "iter", "items", "name")
    return next(filter(None, (getattr(statement, name, None) for name in fields)), None)


def _is_compound(statement: ast.AST) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _inner_blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    for clause in clauses(statement):
        yield clause.block
        if len(clause.block) == 1:
            yield from _inner_blocks(clause.block[0])


def _is_value(node: Any, code: Code) -> bool:
    """Whether it is an expression for which any other could be written."""
    if not isinstance(node, ast.expr) or isinstance(node, (ast.Starred, ast.Slice, *FIELD)):
        return False
    parent: Any = code.tree.parents[node]
    if isinstance(parent, FIELD):
        return node is parent.value  # type: ignore[attr-defined]
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)
    return not is_index and not isinstance(parent, (*INTERPOLATED, ast.pattern))
