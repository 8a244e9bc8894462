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
from rewriter.derive.piece import Code, ListExpression, Piece
from rewriter.derive.sides import Sides
from rewriter.patterns import BLOCKS, FIELD, INTERPOLATED, Tree, sequences
from rewriter.patterns.sequences import DictItem

_BLOCK_FIELDS = frozenset({*BLOCKS, "handlers", "cases"})


@dataclass(frozen=True, slots=True)
class _ChildPair:
    """The old and the new piece in the same place of two nodes, such as their left operands."""

    old: Piece
    new: Piece


@dataclass(frozen=True, slots=True)
class _ResizableList:
    """The old and the new arguments, elements or operands, where edits can add and remove any."""

    parent: ast.AST  # The node that has the old list.
    old: list[Code]
    new: list[Code]


class Interior:
    """Compares two nodes child by child, but not the blocks of statements in them."""

    def __init__(self, sides: Sides) -> None:
        self._sides = sides

    def is_editable_inside(self, old: Piece, new: Piece) -> bool:
        """Whether `old` can become `new` by edits inside it, without being replaced as a whole.

        The two must line up child by child. Each child must then be unchanged, or an expression
        that can be replaced, or itself editable inside:

            a + 1     b + 1       True: the child `a` can be replaced.
            f(a)      f(b, c)     True: arguments can be added and removed.
            a + 1     a - 1       False: the child `+` is no expression, and has no inside.
            x.a       x.b         False: the same holds for the child "a", which is a string.
        """
        children = _line_up(old, new)
        if children is None:
            return False
        for child in children:
            if isinstance(child, _ResizableList):
                continue
            if self._is_same_or_replaceable(child.old, child.new):
                continue
            if not self.is_editable_inside(child.old, child.new):
                return False
        return True

    def differences_inside(self, old: Piece, new: Piece) -> list[Difference]:
        """The differences between the children of two nodes. `is_editable_inside` must hold.

        From `f(a) + 1` to `f(b) + 2` there are two: `a` becomes `b`, and `1` becomes `2`. Several
        differences may also get a `merged` one, which replaces `old` as a whole.
        """
        children = _line_up(old, new)
        assert children is not None
        found: list[Difference] = []
        for child in children:
            if isinstance(child, _ResizableList):
                found += self._compare_resizable(child)
            else:
                found += self._replace_or_descend(child.old, child.new)
        if len(found) > 1:
            self._set_merged(found, old, new)
        return found

    def _is_same_or_replaceable(self, old: Piece, new: Piece) -> bool:
        """Whether two pieces are the same, or are expressions that can replace each other."""
        if self._sides.are_same(old, new):
            return True
        old_tree, new_tree = self._sides.old.tree, self._sides.new.tree
        return _is_replaceable(old, old_tree) and _is_replaceable(new, new_tree)

    def _replace_or_descend(self, old: Piece, new: Piece) -> list[Difference]:
        """The differences for one child: one that replaces it, or else smaller ones inside it.

        The caller has checked that at least one of the two ways is open.
        """
        if self._sides.are_same(old, new):
            return []
        replacement = Difference([old], [new])
        if not self.is_editable_inside(old, new):  # As from `a + 1` to `a - 1`.
            return [replacement]
        if not _is_replaceable(old, self._sides.old.tree):  # As from `key=a` to `key=b`.
            return self.differences_inside(old, new)
        # Both ways are open. If the new code wraps the old, as `x.f().g()` does `x.f()`, then one
        # replacement reads best, since its template can use `$MATCH`.
        assert isinstance(new, ast.expr)  # It lines up with `old`, so it has the same type.
        new_expressions = (node for node in ast.walk(new) if isinstance(node, ast.expr))
        if any(self._sides.are_same(old, node) for node in new_expressions):
            return [replacement]
        return self.differences_inside(old, new) or [replacement]

    def _compare_resizable(self, items: _ResizableList) -> Iterator[Difference]:
        """The differences between two lists of arguments, elements or operands.

        Where exactly one new item takes the place of one old item, the two are compared in depth if
        edits allow it. Any other change is one difference that replaces a run of items. From
        `f(a, b, x, key=1)` to `f(a, c, d, x, key=2)`, the run `b` becomes `c, d`, and `1` becomes
        `2`.
        """
        for gap in self._sides.gaps(items.old, items.new):
            old_gap, new_gap = items.old[gap.old], items.new[gap.new]
            pairs = best_pairs(old_gap, new_gap, self._sides.rate_items)
            for stretch in stretches(pairs, len(old_gap), len(new_gap)):
                old_run, new_run = old_gap[stretch.old], new_gap[stretch.new]
                if len(old_run) == len(new_run) == 1:
                    old, new = old_run[0], new_run[0]
                    if self._is_same_or_replaceable(old, new) or self.is_editable_inside(old, new):
                        yield from self._replace_or_descend(old, new)
                        continue
                # The stretch's indices count from the start of the gap.
                index = gap.old.start + stretch.old.start
                yield Difference(
                    old_run, new_run, parent=items.parent, siblings=items.old, index=index
                )

    def _set_merged(self, found: list[Difference], old: Piece, new: Piece) -> None:
        """Set `merged` on each difference in `found`, if one edit reads better than several.

        `found` are the differences inside `old` and `new`, and the merged difference replaces `old`
        as a whole. That reads better if `old` is a single line, or if the differences cover more
        than half of the code. Only a simple statement or a replaceable expression can be replaced
        so.
        """
        if not isinstance(old, ast.stmt | ast.expr):
            return
        is_simple_statement = isinstance(old, ast.stmt) and not is_compound(old)
        if not is_simple_statement and not _is_replaceable(old, self._sides.old.tree):
            return
        merged = Difference([old], [new])
        is_mostly_new = sum(map(self._sides.cost, found)) > self._sides.cost(merged) / 2
        if is_mostly_new or old.lineno == old.end_lineno:
            for difference in found:
                difference.merged = merged


def _line_up(old: Piece, new: Piece) -> list[_ChildPair | _ResizableList] | None:
    """Put each child of `old` beside the child in the same place of `new`, one level deep.

    `a + 1` and `b - 1` give three pairs: `a` and `b`, `+` and `-`, `1` and `1`. `f(a)` and
    `g(b, c)` give the pair `f` and `g`, and the arguments as a resizable list.

    None means that the two do not line up. They are no nodes, or are nodes of different types, or
    differ in the length of a list that is not resizable, as `a < b` and `a < b < c` do.
    """
    if isinstance(old, DictItem) and isinstance(new, DictItem):
        return [_ChildPair(old.key, new.key), _ChildPair(old.value, new.value)]
    if not (isinstance(old, ast.AST) and isinstance(new, ast.AST)):
        return None
    if _type_of(old) is not _type_of(new):
        return None
    children: list[_ChildPair | _ResizableList] = []
    new_fields = _compared_fields(new)
    for name, old_value in _compared_fields(old).items():
        new_value = new_fields[name]
        if not (isinstance(old_value, list) and isinstance(new_value, list)):
            children.append(_ChildPair(old_value, new_value))
        elif _is_resizable(old, shorter_length=min(len(old_value), len(new_value))):
            children.append(_ResizableList(old, old_value, new_value))
        elif len(old_value) == len(new_value):
            children += map(_ChildPair, old_value, new_value)
        else:
            return None
    return children


def _compared_fields(node: ast.AST) -> dict[str, Piece]:
    """A node's fields by name, without its blocks of statements and the `IGNORED_FIELDS`."""
    if isinstance(node, ast.AnnAssign) and node.value is not None:
        return {"targets": [node.target], "value": node.value}  # `x: int = 1` counts as `x = 1`.
    fields = {}
    for name, value in sequences.fields(node):
        # A lambda and `a if b else c` have a "body" too, but it is no block.
        is_block = name in _BLOCK_FIELDS and not isinstance(node, ast.expr)
        if name not in IGNORED_FIELDS and not is_block:
            fields[name] = value
    return fields


def _is_resizable(node: ast.AST, shorter_length: int) -> bool:
    """Whether edits can add and remove the items in a node's list.

    `shorter_length` is the length of the old list or of the new one, whichever is shorter.
    """
    if isinstance(node, ast.Tuple):
        return shorter_length >= 2  # A tuple of one has a comma of its own.
    # Neither list may be empty, since an edit needs an item to go beside.
    return isinstance(node, ListExpression) and shorter_length >= 1


def _type_of(node: ast.AST) -> type:
    """A node's type, with `x: int = 1` counted as a plain assignment."""
    if isinstance(node, ast.AnnAssign) and node.value is not None:
        return ast.Assign
    return type(node)


def _is_replaceable(node: Piece, tree: Tree) -> bool:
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
