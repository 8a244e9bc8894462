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
    if difference.parent and not difference.is_of_statements:
        texts = [_item_code(tree, item, difference.parent, holes) for item in difference.new]
        return separator(sides.old.tree, difference).join(texts)
    span = cutouts.extent(tree, difference.new)
    if difference.is_of_statements:
        span = _with_comments(tree, span, old_text=sides.old.tree.text)
    return cutouts.cut(tree, span, holes)


def separator(old_tree: Tree, run: Difference) -> str:
    """What stands between two items of a run, with a line end if its list has one item a line."""
    if run.is_of_statements:
        return "\n"
    assert run.parent is not None
    sign = sequences.separator(run.parent)
    if sign != ",":
        return f" {sign} "
    start, _ = sequences.span(old_tree, run.siblings[-1])
    return ",\n" if _starts_line(old_tree, start) else ", "


def _item_code(tree: Tree, item: Item, parent: ast.AST, holes: Sequence[Substitution]) -> str:
    start, end = sequences.span(tree, item)
    if isinstance(item, tuple):  # An entry of a dict, whose value may end in parentheses.
        _, value = item
        _, end = cutouts.with_parentheses(tree, tree.span(value))
    elif isinstance(parent, ast.BoolOp):
        start, end = cutouts.with_parentheses(tree, (start, end))
    own_holes = [hole for hole in holes if cutouts.overlap(hole.span, (start, end))]
    return cutouts.cut(tree, (start, end), own_holes)


def _with_comments(tree: Tree, span: Span, old_text: str) -> Span:
    """Widen a span of statements by the comments above and behind that the old text lacks."""
    start, end = span
    while _starts_line(tree, start):
        end_above = tree.line_start(start) - 1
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
