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
    """The text of a difference's new side, without indentation. It is empty for a removal.

    `holes` are substitutions in the new function's text, which put holes in the place of some code.
    """
    tree = sides.new.tree
    if not difference.new:
        return ""
    if difference.is_header:
        return cutouts.cut(tree, tree.header(difference.new[0]))
    if difference.parent is not None and not difference.is_of_statements:
        # Arguments, elements or operands: cut each out, and join them as the old list is laid out.
        texts = [_item_code(tree, item, difference.parent, holes) for item in difference.new]
        return separator(sides.old.tree, difference).join(texts)
    span = cutouts.extent(tree, difference.new)
    if difference.is_of_statements:
        span = _with_comments(tree, span, old_text=sides.old.tree.text)
    return cutouts.cut(tree, span, holes)


def separator(old_tree: Tree, difference: Difference) -> str:
    """The text that goes between two items of the list that a difference lies in.

    It is a line break for statements, `and` or `or` for operands, and otherwise a comma. A line
    break follows the comma if the old list's last item starts a line.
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
    """The text of one argument, element or operand, with those of `holes` that lie in it.

    `item` is from the new function's `tree`. `parent` is the old node whose list the item goes
    into.
    """
    start, end = sequences.span(tree, item)
    if isinstance(item, tuple):  # A dict's key and value. The value may end in parentheses.
        _, value = item
        _, end = cutouts.with_parentheses(tree, tree.span(value))
    elif isinstance(parent, ast.BoolOp):  # An operand may need its own, as in `a and (b or c)`.
        start, end = cutouts.with_parentheses(tree, (start, end))
    own_holes = [hole for hole in holes if cutouts.overlap(hole.span, (start, end))]
    return cutouts.cut(tree, (start, end), own_holes)


def _with_comments(tree: Tree, span: Span, old_text: str) -> Span:
    """Widen a span of statements to include the comment lines above, and a trailing comment.

    A comment that `old_text`, the old function, has too is left out, so that the edit does not
    repeat it. Going upwards, the widening stops at such a comment.
    """
    start, end = span
    while _starts_line(tree, start):
        end_above = tree.line_start(start) - 1  # The offset at which the line above ends.
        line_above = tree.whole_lines((end_above, end_above))
        is_comment = line_above.startswith(cutouts.margin(tree, start) + "#")
        if not is_comment or line_above.strip() in old_text:
            break
        start = end_above - len(line_above.lstrip())
    rest_of_line = tree.text[end : tree.line_end(end)]
    if rest_of_line.lstrip().startswith("#") and rest_of_line.strip() not in old_text:
        end += len(rest_of_line.rstrip())
    return start, end


def _starts_line(tree: Tree, offset: int) -> bool:
    return not tree.text[tree.line_start(offset) : offset].strip()
