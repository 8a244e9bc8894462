"""One difference as text: the span that is edited, and what stands there before and after.

Removed code is spelled out, so that the edit drifts when upstream changes that code. Long code that
stays or only moves is a hole, so that upstream's changes to it are kept:

    before:  with lock:             after:  if enabled:
                 $$$BODY                        $$$BODY
"""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from rewriter.derive import cutouts
from rewriter.derive.cutouts import NOWHERE, Substitution
from rewriter.derive.difference import Difference
from rewriter.derive.folds import HoleNames
from rewriter.derive.new_side import joint_between_items, new_code
from rewriter.derive.piece import Code
from rewriter.derive.sides import Sides
from rewriter.editing import parentheses
from rewriter.patterns import INTERPOLATED, Span, Tree
from rewriter.patterns.sequences import DictItem

# Expressions that need their place or their brackets, so that they cannot be moved as a `$VALUE`.
_NO_HOLE_FOR = ast.Starred | ast.Slice | ast.Tuple | ast.GeneratorExp


@dataclass(frozen=True)
class Hunk:
    """A difference as text, from which patterns and templates are made.

    `before` is what stands in `span` of the old function, and `after` is what must stand there.
    Both may have holes, and both have the indentation of that place.
    """

    difference: Difference
    tree: Tree  # The old function's.
    code: str  # The new code by itself, without indentation or separator.
    hole_names: HoleNames  # The names of the holes in `before` and `after`.
    span: Span = NOWHERE  # Empty for an insertion.
    before: str = ""
    after: str = ""
    neighbour: Span = NOWHERE  # The item beside which it inserts, if a pattern has to show that.
    # If the new code contains all of the old code: `code`, with `$MATCH` in place of the old code.
    code_with_match: str | None = None


def hunk_of(sides: Sides, difference: Difference) -> Hunk:
    """Turn a difference into text. There are four cases, in this order:

    - A header replaces another.
    - Items or statements are inserted.
    - Arguments, elements or operands are removed, and their comma, `and` or `or` with them.
    - Code is replaced. Removed statements belong here too: the empty text replaces them.
    """
    tree = sides.old.tree
    if difference.is_header:
        start, end = span = tree.header(difference.old[0])
        code = new_code(sides, difference)
        after = _indented_for(tree, span, code)
        before = tree.text[start:end]
        return Hunk(difference, tree, code, HoleNames(), span=span, before=before, after=after)
    holes = _SharedHoles(sides, difference)
    # The new code is known. What follows fills in `span`, `before` and `after`.
    hunk = Hunk(difference, tree, new_code(sides, difference, holes.in_new), holes.names)
    if not difference.old:
        return _as_insertion(hunk)
    span = cutouts.extent(tree, difference.old, difference.siblings)
    before = _indented_for(tree, span, cutouts.cut(tree, span, holes.in_old))
    hunk = replace(hunk, span=span, before=before)
    removes_items = not difference.new and not difference.is_of_statements
    if removes_items:
        return _with_separator(hunk)
    return _as_replacement(hunk, sides)


class _SharedHoles:
    """The holes for code that both sides of a difference have: kept blocks and long expressions.

    `in_old` puts the holes into the old function's text, and `in_new` into the new function's.
    """

    def __init__(self, sides: Sides, difference: Difference) -> None:
        self.names = HoleNames()
        self.in_old: list[Substitution] = []
        self.in_new: list[Substitution] = []
        for kept in difference.kept:
            # If the old statements only move into a block, they are all kept. A hole for them would
            # be the entire pattern, so the template gets `$MATCH` instead (`_code_with_match`).
            keeps_all_old_code = kept.old == difference.old
            if keeps_all_old_code:
                continue
            old_span = cutouts.extent(sides.old.tree, kept.old)
            self._add("$$$BODY", old_span, cutouts.extent(sides.new.tree, kept.new))
        if difference.old and difference.new:
            self._add_expressions(sides, difference)

    def _add_expressions(self, sides: Sides, difference: Difference) -> None:
        """Add a hole for each long expression inside the old code that the new code has too.

        From `f(LONG) + 1` to `g(LONG) - 1`, where `LONG` is a long expression, the hunk gets
        `f($VALUE) + 1` and `g($VALUE) - 1`. Outer expressions come first, and no hole may overlap
        an earlier one on either side.
        """
        old, new = sides.old, sides.new
        new_by_number = defaultdict(list)  # Expressions with the same number are the same code.
        for node in _expressions(difference.new):
            new_by_number[new.number(node)].append(node)
        for node in _expressions(difference.old):
            span = old.tree.span(node)
            is_inner = node not in difference.old  # The replaced items themselves are spelled out.
            is_worth_a_hole = is_inner and cutouts.is_long(old.tree, span)
            if not is_worth_a_hole or _overlaps_a_hole(span, self.in_old):
                continue
            for twin in new_by_number[old.number(node)]:
                twin_span = new.tree.span(twin)
                if not _overlaps_a_hole(twin_span, self.in_new):
                    self._add("$VALUE", span, twin_span)
                    break

    def _add(self, hole: str, old_span: Span, new_span: Span) -> None:
        name = self.names.take(hole)
        self.in_old.append(Substitution(old_span, name))
        self.in_new.append(Substitution(new_span, name))


def _as_insertion(hunk: Hunk) -> Hunk:
    """Complete the hunk for an insertion: set its position, its text and its neighbour.

    The new code is attached to the end of the previous item, with a separator such as a comma or a
    line break. At the start of a list, and before `**kwargs`, it is attached to the start of the
    next item instead. The item that it is attached to is the neighbour. For a new argument `x`:

        f(a, b)      ->  f(a, x, b)      ", x" after `a`, and a pattern must show that neighbour
        f(a, **kw)   ->  f(a, x, **kw)   "x, " before `**kw`, and a pattern must show it
        f(a, b)      ->  f(x, a, b)      "x, " before `a`, and `f($$$AFTER)` marks the place
    """
    difference, tree = hunk.difference, hunk.tree
    siblings, index = difference.siblings, difference.index
    if not siblings:  # A block with nothing but a docstring has no item to go beside.
        return hunk
    precedes_kwargs = index < len(siblings) and _is_double_starred(siblings[index])
    joint = joint_between_items(tree, difference)
    if index == 0 or precedes_kwargs:
        neighbour = cutouts.extent(tree, [siblings[index]], siblings)
        position, _ = neighbour
        text = hunk.code + joint
    else:
        neighbour = cutouts.extent(tree, [siblings[index - 1]], siblings)
        _, position = neighbour
        text = joint + hunk.code
    after = _indented_for(tree, neighbour, text)
    is_between_items = 0 < index < len(siblings)
    needs_neighbour = difference.is_of_statements or is_between_items or precedes_kwargs
    if not needs_neighbour:  # The place is the start or the end of a list, which marks it enough.
        neighbour = NOWHERE
    return replace(hunk, span=(position, position), after=after, neighbour=neighbour)


def _with_separator(removal: Hunk) -> Hunk:
    """Widen the hunk for removed items, so that one separator is removed with them.

    It is the separator before the items: `, b` in `f(a, b)`. If they start the list, it is the
    separator after them: `a, ` in `f(a, b)`.
    """
    difference, tree = removal.difference, removal.tree
    siblings = difference.siblings
    start, end = removal.span
    if difference.index > 0:
        _, previous_end = cutouts.extent(tree, [siblings[difference.index - 1]], siblings)
        before = tree.text[previous_end:start] + removal.before
        return replace(removal, span=(previous_end, end), before=before)
    # Some item remains, since `Interior` never lets a list become empty.
    remaining = siblings[len(difference.old) :]
    next_start, _ = cutouts.extent(tree, remaining, siblings)
    before = removal.before + tree.text[end:next_start]
    return replace(removal, span=(start, next_start), before=before)


def _as_replacement(hunk: Hunk, sides: Sides) -> Hunk:
    """Complete a hunk that has its `span` and `before`: set `after` and `code_with_match`."""
    difference, tree = hunk.difference, hunk.tree
    after = _indented_for(tree, hunk.span, hunk.code)
    replaces_one_expression = difference.parent is None and isinstance(difference.old[0], ast.expr)
    if replaces_one_expression:  # It may need parentheses, as `a + b` does for `x` in `x * 2`.
        after = parentheses.fit(after, tree, difference.old[0])
    with_match = _code_with_match(sides, difference, hunk.span)
    return replace(hunk, after=after, code_with_match=with_match)


def _code_with_match(sides: Sides, difference: Difference, old_span: Span) -> str | None:
    """The new code, with `$MATCH` where it contains all of the old code. None if it does not."""
    place = _place_of_old_code(sides, difference, old_span)
    if place is None:
        return None
    return new_code(sides, difference, [Substitution(place, "$MATCH")])


def _place_of_old_code(sides: Sides, difference: Difference, old_span: Span) -> Span | None:
    """The span in the new function that repeats all of a difference's old code, or None.

    `old_span` is where the old code stands in the old function. Two cases count: a long expression
    that is now inside a larger one, and statements that have moved into a block.
    """
    replaces_one_node = difference.parent is None  # Only a run in a list has a parent.
    if replaces_one_node and cutouts.is_long(sides.old.tree, old_span):
        for node in _expressions(difference.new):
            if sides.are_same(difference.old[0], node):
                return sides.new.tree.span(node)
    for kept in difference.kept:
        if kept.old == difference.old:
            return cutouts.extent(sides.new.tree, kept.new)
    return None


def _expressions(items: Sequence[Code]) -> Iterator[ast.expr]:
    """The expressions in some items that a hole can stand for, the outer ones first."""
    pending: list[ast.AST] = []
    for item in items:
        if isinstance(item, DictItem):  # Its key and its value. After `**` there is no key.
            pending += [node for node in item if node is not None]
        else:
            pending.append(item)
    for node in pending:  # The list grows as children are added.
        if isinstance(node, ast.expr) and not isinstance(node, _NO_HOLE_FOR):
            yield node
        if isinstance(node, (*INTERPOLATED, ast.pattern)):
            continue  # No hole is put inside an f-string or a `case` pattern.
        pending += ast.iter_child_nodes(node)


def _indented_for(tree: Tree, place: Span, text: str) -> str:
    """The text, with each line but the first indented like the line in which `place` starts."""
    start, _ = place
    return cutouts.reindented(text, new=cutouts.margin(tree, start))


def _overlaps_a_hole(span: Span, holes: list[Substitution]) -> bool:
    return any(cutouts.overlap(span, hole.span) for hole in holes)


def _is_double_starred(item: Code) -> bool:
    return isinstance(item, ast.keyword) and item.arg is None
