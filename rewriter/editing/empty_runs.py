"""Taking out of a template the `$$$` holes that captured nothing.

Filling such a hole with no text would leave its separator behind, as in `f(, last)`.
"""

import ast
import re
from collections.abc import Mapping

from rewriter.errors import DriftError
from rewriter.patterns import (
    Capture,
    Replacement,
    Run,
    Snippet,
    Span,
    Tree,
    blocks_of,
    snippet,
    splice,
)
from rewriter.patterns.holes import is_list_item, span_with_unpacking
from rewriter.patterns.sequences import DictItem

_SEPARATOR = r"(?:,|\bor\b|\band\b)"
_SEPARATOR_AFTER = re.compile(rf"\s*{_SEPARATOR}[ \t]*(?:\n\s*)?")
_SEPARATOR_BEFORE = re.compile(rf"\s*{_SEPARATOR}\s*\Z")


def without_empty_runs(template: Snippet, captures: Mapping[str, Capture]) -> Snippet:
    """The template less each `$$$` hole that captured nothing: `f($$$A, 1)` becomes `f(1)`."""
    for span, hole in template.holes.items():
        capture = captures[hole.name]
        if isinstance(capture, Run) and capture.is_empty:
            text = template.without_stand_in(template.tree.text)
            shorter = splice(text, [_removal(template, span, capture)])
            # The other holes have moved, so they are looked for afresh.
            return without_empty_runs(snippet.read("the template", shorter), captures)
    return template


def _removal(template: Snippet, span: Span, run: Run) -> Replacement:
    """What takes the hole at this span out of the template, and leaves valid code."""
    tree = template.tree
    if place := template.names.get(span):
        parent = tree.parents[place]
        if isinstance(parent, ast.Expr):
            return _statement_removal(tree, parent, span)
        if is_list_item(place, parent):
            return _item_removal(tree, place, run)
    raise DriftError(f"{template.holes[span]} is empty, but stands where code must")


def _statement_removal(tree: Tree, statement: ast.Expr, hole: Span) -> Replacement:
    """Remove the line of a hole that stands for statements, or put a `pass` in its place."""
    start, end = hole
    parent = tree.parents[statement]
    if parent is not tree.root and [statement] in blocks_of(parent):  # A block cannot be empty.
        return Replacement(start, end, "pass")
    return Replacement(tree.line_start(start), tree.line_end(end) + 1, "")


def _item_removal(tree: Tree, place: ast.Name, run: Run) -> Replacement:
    """Remove the hole at `place` from a list of arguments, elements or operands.

    A short tuple and an emptied set are written anew. Elsewhere the hole goes with one separator:
    the one after it, or else the one before it.
    """
    parent = tree.parents[place]
    if isinstance(parent, ast.Tuple) and len(parent.elts) <= 2:
        # A tuple needs its comma with one element, and its parentheses with none.
        rest = "".join(f"{tree.code(element)}," for element in parent.elts if element is not place)
        if rest and isinstance(tree.parents[parent], ast.Subscript):
            return Replacement(*tree.span(parent), rest)  # A slice cannot stand in parentheses.
        return Replacement(*tree.span(parent), f"({rest})")
    if isinstance(parent, ast.Set) and len(parent.elts) == 1:
        # `run.items` is the whole list that the empty run lies in. An empty set is `{*()}`,
        # since `set` might be hidden by a variable.
        is_from_dict = all(isinstance(item, DictItem) for item in run.items)
        return Replacement(*tree.span(parent), "{}" if is_from_dict else "{*()}")

    start, end = span_with_unpacking(tree.text, tree.span(place))
    # In `f(a or $$$X, b)`, the comma after the hole is the call's, and must stay.
    is_last_operand = isinstance(parent, ast.BoolOp) and place is parent.values[-1]
    following = _SEPARATOR_AFTER.match(tree.text, end)
    if following and not is_last_operand:
        return Replacement(start, following.end(), "")
    if preceding := _SEPARATOR_BEFORE.search(tree.text, 0, start):
        return Replacement(preceding.start(), end, "")
    return Replacement(start, end, "")
