"""The copy's side of a difference as text, with its author's comments and parentheses."""

import ast
from collections.abc import Sequence

from rewriter.derive import cutouts
from rewriter.derive.cutouts import Substitution
from rewriter.derive.difference import Difference
from rewriter.derive.sides import Sides
from rewriter.patterns import Span, Tree, sequences
from rewriter.patterns.sequences import Item


def new_code(sides: Sides, difference: Difference, holes: Sequence[Substitution] = ()) -> str:
    """The new code without indentation, and with these holes in it. Empty for a removal."""
    tree = sides.new.tree
    if not difference.new:
        return ""
    if difference.is_header:
        return cutouts.cut(tree, tree.header(difference.new[0]))
    # Items are cut one by one, and joined in the layout of the old list that they go into.
    if difference.parent is not None and not difference.is_of_statements:
        texts = [_item_code(tree, item, difference.parent, holes) for item in difference.new]
        return separator(sides.old.tree, difference).join(texts)
    span = cutouts.extent(tree, difference.new)
    if difference.is_of_statements:
        span = _with_comments(tree, span, old_text=sides.old.tree.text)
    return cutouts.cut(tree, span, holes)


def separator(old_tree: Tree, difference: Difference) -> str:
    """What stands between two items of the list that a difference lies in.

    A comma is followed by a line end if the old list has one item a line, as its last item shows.
    """
    if difference.is_of_statements:
        return "\n"
    assert difference.parent is not None
    sign = sequences.separator(difference.parent)
    if sign != ",":  # It is `and` or `or`.
        return f" {sign} "
    start, _ = sequences.span(old_tree, difference.siblings[-1])
    return ",\n" if _starts_line(old_tree, start) else ", "


def _item_code(tree: Tree, item: Item, parent: ast.AST, holes: Sequence[Substitution]) -> str:
    """The text of one argument, element or operand, with the holes that lie in it."""
    start, end = sequences.span(tree, item)
    if isinstance(item, tuple):  # A dict's key and value. The value may end in parentheses.
        _, value = item
        _, end = cutouts.with_parentheses(tree, tree.span(value))
    elif isinstance(parent, ast.BoolOp):  # An operand may need its own, as in `a and (b or c)`.
        start, end = cutouts.with_parentheses(tree, (start, end))
    own_holes = [hole for hole in holes if cutouts.overlap(hole.span, (start, end))]
    return cutouts.cut(tree, (start, end), own_holes)


def _with_comments(tree: Tree, span: Span, old_text: str) -> Span:
    """Widen a span of statements to take in the comment lines above, and a comment behind.

    A comment that the old text has too is left out, so that the edit does not double it.
    """
    start, end = span
    while _starts_line(tree, start):
        end_above = tree.line_start(start) - 1  # The end of the line above.
        above = tree.whole_lines((end_above, end_above))
        is_comment = above.startswith(cutouts.margin(tree, start) + "#")
        if not is_comment or above.strip() in old_text:
            break
        start = end_above - len(above.lstrip())
    behind = tree.text[end : tree.line_end(end)]
    if behind.lstrip().startswith("#") and behind.strip() not in old_text:
        end += len(behind.rstrip())
    return start, end


def _starts_line(tree: Tree, offset: int) -> bool:
    return not tree.text[tree.line_start(offset) : offset].strip()
