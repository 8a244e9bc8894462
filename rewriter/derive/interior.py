"""The differences inside one statement or header, each as small as an edit can make it.

From `y = f(a, b) + 1` to `y = f(a, c, d) + 1`, only the run `b` becomes `c, d`. From `a + 1` to
`a - 1` the whole expression differs, since no edit replaces an operator alone.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.derive.clauses import is_compound
from rewriter.derive.correspondence import best_pairs, stretches
from rewriter.derive.difference import Difference
from rewriter.derive.numbering import IGNORED_FIELDS
from rewriter.derive.sides import Sides, topic_of
from rewriter.patterns import BLOCKS, FIELD, INTERPOLATED, Tree, sequences
from rewriter.patterns.sequences import Item

# The expressions with a list from which a `$$$` hole can take a run.
WithItems = ast.Call | ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BoolOp

_BLOCK_FIELDS = frozenset({*BLOCKS, "handlers", "cases"})


@dataclass(frozen=True, slots=True)
class _FieldPair:
    """One field of two nodes of the same type."""

    old: Item
    new: Item
    is_item_list: bool = False  # Whether it is the list of a `WithItems`.


class Interior:
    """Compares two nodes field by field, their blocks aside."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def is_editable_inside(self, old: Item, new: Item) -> bool:
        """Whether smaller edits inside two nodes or lists can make all that differs between them.

        That holds for `f(a)` and `f(b, c)`. It does not for `a + 1` and `a - 1`, nor for plain
        values such as two attribute names. Blocks are not looked at.
        """
        if isinstance(old, tuple | list):
            return len(old) == len(new) and all(map(self._is_editable, old, new))
        if not isinstance(old, ast.AST) or _type_of(old) is not _type_of(new):
            return False
        # No edit of the operands makes an `or` of an `and`.
        if isinstance(old, ast.BoolOp) and type(old.op) is not type(new.op):
            return False
        return all(self._is_field_editable(old, field) for field in _field_pairs(old, new))

    def differences(self, old: Item, new: Item) -> list[Difference]:
        """The differences in two nodes for which `is_editable_inside` holds."""
        found: list[Difference] = []
        if isinstance(old, tuple | list):
            for old_child, new_child in zip(old, new, strict=True):
                found += self._in_child(old_child, new_child)
            return found
        for field in _field_pairs(old, new):
            if field.is_item_list:
                found += self._in_items(old, field.old, field.new)
            else:
                found += self._in_child(field.old, field.new)
        if len(found) > 1:
            self._offer_merged(found, old, new)
        return found

    def _is_field_editable(self, node: ast.AST, field: _FieldPair) -> bool:
        """Whether edits can make one field of `node` into its new version."""
        if field.is_item_list:
            # Items can be added and removed freely, as long as neither list is empty: an edit needs
            # an item to go beside. A tuple needs two, since a tuple of one has a comma of its own.
            fewest = 2 if isinstance(node, ast.Tuple) else 1
            if min(len(field.old), len(field.new)) >= fewest:
                return True
        # Any other list must keep its length, and is edited item by item.
        if isinstance(field.old, list):
            return self.is_editable_inside(field.old, field.new)
        return self._is_editable(field.old, field.new)

    def _is_editable(self, old: Item, new: Item) -> bool:
        """Whether edits can make one into the other, and leave what is around it alone."""
        if self._sides.are_same(old, new):
            return True
        if _is_replaceable(old, self._sides.old.tree) and _is_replaceable(
            new, self._sides.new.tree
        ):
            return True
        return self.is_editable_inside(old, new)

    def _offer_merged(self, found: list[Difference], old: Item, new: Item) -> None:
        """Set `merged` on a node's several differences, where one edit of the node reads better.

        It does if the node is on one line, or mostly new. Only a simple statement or a replaceable
        expression can be edited as one.
        """
        is_simple_statement = isinstance(old, ast.stmt) and not is_compound(old)
        if not is_simple_statement and not _is_replaceable(old, self._sides.old.tree):
            return
        merged = Difference([old], [new])
        is_mostly_new = sum(map(self._sides.cost, found)) > self._sides.cost(merged) / 2
        if is_mostly_new or old.lineno == old.end_lineno:
            for difference in found:
                difference.merged = merged

    def _in_child(self, old: Item, new: Item) -> list[Difference]:
        """The differences between two children that stand in the same place of their parents.

        The caller has checked that edits can make them: inside the child, or by replacing it.
        """
        if self._sides.are_same(old, new):
            return []
        whole = Difference([old], [new])
        if not self.is_editable_inside(old, new):
            return [whole]
        # The likes of a keyword argument or a slice can only be edited inside.
        if not _is_replaceable(old, self._sides.old.tree):
            return self.differences(old, new)
        # Both ways would work. New code around the old reads best as one edit, with `$MATCH`.
        if self._is_contained(old, new):
            return [whole]
        return self.differences(old, new) or [whole]

    def _is_contained(self, old: ast.expr, new: ast.AST) -> bool:
        """Whether the new expression is built around the old, as `x.f().g()` is around `x.f()`."""
        inner = (node for node in ast.walk(new) if isinstance(node, ast.expr))
        return any(self._sides.are_same(old, node) for node in inner)

    def _in_items(self, parent: ast.AST, old: list[Item], new: list[Item]) -> Iterator[Difference]:
        """The differences in two lists of arguments, elements or operands.

        An item that has one successor is compared in depth. Anything else is a run to replace.
        """
        for gap in self._sides.gaps(old, new):
            old_gap, new_gap = old[gap.old], new[gap.new]
            pairs = best_pairs(old_gap, new_gap, self._sides.rate_items)
            for stretch in stretches(pairs, len(old_gap), len(new_gap)):
                old_run, new_run = old_gap[stretch.old], new_gap[stretch.new]
                is_one_for_one = len(old_run) == len(new_run) == 1
                if is_one_for_one and self._is_editable(old_run[0], new_run[0]):
                    yield from self._in_child(old_run[0], new_run[0])
                else:
                    index = gap.old.start + stretch.old.start
                    yield Difference(old_run, new_run, parent=parent, siblings=old, index=index)


def _field_pairs(old: Item, new: Item) -> Iterator[_FieldPair]:
    """The fields that count in two nodes for which `_type_of` is the same, blocks aside."""
    if _type_of(old) is ast.Assign:  # Either may be annotated, and then has other fields.
        yield _FieldPair(topic_of(old), topic_of(new))
        yield _FieldPair(old.value, new.value)
        return
    new_fields = dict(sequences.fields(new))
    for name, value in sequences.fields(old):
        # A lambda and `a if b else c` have a "body" too, but it is no block.
        is_block = name in _BLOCK_FIELDS and not isinstance(old, ast.expr)
        if name not in IGNORED_FIELDS and not is_block:
            is_item_list = isinstance(old, WithItems) and isinstance(value, list)
            yield _FieldPair(value, new_fields[name], is_item_list)


def _type_of(node: object) -> type:
    """A node's type, with `x: int = 1` counted as a plain assignment."""
    if isinstance(node, ast.AnnAssign) and node.value is not None:
        return ast.Assign
    return type(node)


def _is_replaceable(node: object, tree: Tree) -> bool:
    """Whether it is an expression for which any other could be written."""
    if not isinstance(node, ast.expr) or isinstance(node, (ast.Starred, ast.Slice, *FIELD)):
        return False
    parent = tree.parents[node]
    if isinstance(parent, FIELD):  # In f"{x:>10}" that is `x`, and not the format.
        return node is parent.value  # type: ignore[attr-defined]
    # The tuple in `x[a, 1:]` is no ordinary expression, nor is the text of an f-string or a value
    # in a `case` pattern.
    is_index = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)
    return not is_index and not isinstance(parent, (*INTERPOLATED, ast.pattern))
