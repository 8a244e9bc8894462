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
    """Compares two nodes field by field, but not the blocks of statements in them."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def is_editable_inside(self, old: Item, new: Item) -> bool:
        """Whether `old` can become `new` by edits inside it, without being replaced as a whole.

        Both are nodes, or both are lists. The answer is True for `f(a)` and `f(b, c)`. It is False
        for `a + 1` and `a - 1`, since no edit replaces an operator, and for values that are no
        nodes, such as two attribute names. Blocks of statements are not looked at.
        """
        if isinstance(old, tuple | list):
            return len(old) == len(new) and all(map(self._is_editable, old, new))
        if not isinstance(old, ast.AST) or _type_of(old) is not _type_of(new):
            return False
        # No edit of the operands turns an `and` into an `or`.
        if isinstance(old, ast.BoolOp) and type(old.op) is not type(new.op):
            return False
        return all(self._is_field_editable(old, field) for field in _field_pairs(old, new))

    def differences(self, old: Item, new: Item) -> list[Difference]:
        """The differences inside two nodes or lists, for which `is_editable_inside` must hold.

        If a node has several, they may also get a `merged` difference that replaces the node.
        """
        found: list[Difference] = []
        if isinstance(old, tuple | list):
            for old_child, new_child in zip(old, new, strict=True):
                found += self._compare_children(old_child, new_child)
            return found
        for field in _field_pairs(old, new):
            if field.is_item_list:
                found += self._compare_items(old, field.old, field.new)
            else:
                found += self._compare_children(field.old, field.new)
        if len(found) > 1:
            self._set_merged(found, old, new)
        return found

    def _is_field_editable(self, node: ast.AST, field: _FieldPair) -> bool:
        """Whether edits can turn one field of the old `node` into that field of the new node."""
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
        """Whether `old` can become `new` without an edit of the code around it.

        It can if the two are the same, if one expression can replace the other, or if edits inside
        `old` will do.
        """
        if self._sides.are_same(old, new):
            return True
        old_tree, new_tree = self._sides.old.tree, self._sides.new.tree
        if _is_replaceable(old, old_tree) and _is_replaceable(new, new_tree):
            return True
        return self.is_editable_inside(old, new)

    def _set_merged(self, found: list[Difference], old: Item, new: Item) -> None:
        """Set `merged` on each difference in `found`, if one edit reads better than several.

        `found` are the differences inside the nodes `old` and `new`, and the merged difference
        replaces `old` as a whole. That reads better if `old` is a single line, or if the
        differences cover more than half of the code. Only a simple statement or a replaceable
        expression can be replaced so.
        """
        is_simple_statement = isinstance(old, ast.stmt) and not is_compound(old)
        if not is_simple_statement and not _is_replaceable(old, self._sides.old.tree):
            return
        merged = Difference([old], [new])
        is_mostly_new = sum(map(self._sides.cost, found)) > self._sides.cost(merged) / 2
        if is_mostly_new or old.lineno == old.end_lineno:
            for difference in found:
                difference.merged = merged

    def _compare_children(self, old: Item, new: Item) -> list[Difference]:
        """The differences between two children that stand in the same place of their parents.

        The caller has checked that edits can make them: inside the child, or by replacing it.
        """
        if self._sides.are_same(old, new):
            return []
        whole = Difference([old], [new])
        if not self.is_editable_inside(old, new):
            return [whole]
        # A node such as a keyword argument or a slice cannot be replaced, only edited inside.
        if not _is_replaceable(old, self._sides.old.tree):
            return self.differences(old, new)
        # Here the child can be replaced or edited inside. If the new code wraps the old, one
        # replacement reads best, since its template can use `$MATCH`.
        if self._is_contained(old, new):
            return [whole]
        return self.differences(old, new) or [whole]

    def _is_contained(self, old: ast.expr, new: ast.AST) -> bool:
        """Whether the new expression is built around the old, as `x.f().g()` is around `x.f()`."""
        inner = (node for node in ast.walk(new) if isinstance(node, ast.expr))
        return any(self._sides.are_same(old, node) for node in inner)

    def _compare_items(
        self, parent: ast.AST, old: list[Item], new: list[Item]
    ) -> Iterator[Difference]:
        """The differences between two lists of arguments, elements or operands.

        `old` is the list of the node `parent`. Where exactly one new item takes the place of one
        old item, the two are compared in depth if edits allow it. Any other change is one
        difference that replaces a run of items.
        """
        for gap in self._sides.gaps(old, new):
            old_gap, new_gap = old[gap.old], new[gap.new]
            pairs = best_pairs(old_gap, new_gap, self._sides.rate_items)
            for stretch in stretches(pairs, len(old_gap), len(new_gap)):
                old_run, new_run = old_gap[stretch.old], new_gap[stretch.new]
                is_one_for_one = len(old_run) == len(new_run) == 1
                if is_one_for_one and self._is_editable(old_run[0], new_run[0]):
                    yield from self._compare_children(old_run[0], new_run[0])
                else:
                    index = gap.old.start + stretch.old.start
                    yield Difference(old_run, new_run, parent=parent, siblings=old, index=index)


def _field_pairs(old: Item, new: Item) -> Iterator[_FieldPair]:
    """Each field of an old node with the same field of a new node of the same `_type_of`.

    Blocks of statements and `IGNORED_FIELDS` are left out.
    """
    if _type_of(old) is ast.Assign:
        # Either node may be an `AnnAssign`, which has other fields. For both kinds, `topic_of`
        # gives the list of the assignment's targets.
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
    """Whether a node is an expression in whose place any other expression could be written."""
    if not isinstance(node, ast.expr) or isinstance(node, (ast.Starred, ast.Slice, *FIELD)):
        return False
    parent = tree.parents[node]
    if isinstance(parent, FIELD):  # In f"{x:>10}", `x` is replaceable and the format is not.
        return node is parent.value  # type: ignore[attr-defined]
    is_index_tuple = isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript)  # `x[a, 1:]`
    is_f_string_text = isinstance(parent, INTERPOLATED)
    is_in_case_pattern = isinstance(parent, ast.pattern)
    return not (is_index_tuple or is_f_string_text or is_in_case_pattern)
