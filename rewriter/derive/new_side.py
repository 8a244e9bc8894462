"""The copy's side of a difference as text, with its author's comments and parentheses."""

import ast
from collections.abc import Sequence

from rewriter.derive import cutouts
from rewriter.derive.cutouts import Substitution
from rewriter.derive.difference import Difference
from rewriter.derive.piece import Code
from rewriter.derive.sides import Sides
from rewriter.patterns import Span, Tree, sequences
from rewriter.patterns.sequences import DictItem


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
        return joint_between_items(sides.old.tree, difference).join(texts)
    span = cutouts.extent(tree, difference.new)
    if difference.is_of_statements:
        span = _with_comments(tree, span, old_text=sides.old.tree.text)
    return cutouts.cut(tree, span, holes)


def joint_between_items(old_tree: Tree, difference: Difference) -> str:
    """The text that goes between two items of the list that a difference lies in.

    It is a line break for statements, `and` or `or` for operands, and otherwise a comma. A line
    break follows the comma if the old list's last item starts a line.
    """
    if difference.is_of_statements:
        return "\n"
    assert difference.parent is not None
    sign = sequences.separator(difference.parent)
    if sign != sequences.Separator.COMMA:  # It is `and` or `or`.
        return f" {sign} "
    start, _ = sequences.span(old_tree, difference.siblings[-1])
    return ",\n" if _starts_line(old_tree, start) else ", "


def _item_code(tree: Tree, item: Code, parent: ast.AST, holes: Sequence[Substitution]) -> str:
    """The text of one argument, element or operand, with those of `holes` that lie in it.

    `item` is from the new function's `tree`. `parent` is the old node whose list the item goes
    into.
    """
    start, end = sequences.span(tree, item)
    if isinstance(item, DictItem):  # The span of `key: (a + b)` stops short of the `)`.
        _, end = cutouts.with_parentheses(tree, tree.span(item.value))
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
    while (comment_start := _start_of_comment_above(tree, start)) is not None:
        comment = tree.text[comment_start : tree.line_end(comment_start)]
        if comment.strip() in old_text:
            break
        start = comment_start
    rest_of_line = tree.text[end : tree.line_end(end)]
    if rest_of_line.lstrip().startswith("#") and rest_of_line.strip() not in old_text:
        end += len(rest_of_line.rstrip())
    return start, end


def _start_of_comment_above(tree: Tree, offset: int) -> int | None:
    """The offset of the `#` on the line above, if that line is a comment that starts right above.

    None if the line above is anything else, or if `offset` is not at the start of its line's code.
    """
    if not _starts_line(tree, offset):
        return None
    line_break = tree.line_start(offset) - 1  # The one that ends the line above.
    start_of_line_above = tree.line_start(line_break)
    margin = cutouts.margin(tree, offset)
    if tree.text.startswith(f"{margin}#", start_of_line_above):
        return start_of_line_above + len(margin)
    return None


def _starts_line(tree: Tree, offset: int) -> bool:
    return not tree.text[tree.line_start(offset) : offset].strip()
