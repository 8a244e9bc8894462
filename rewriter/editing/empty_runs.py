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
_SEMICOLON_AND_MORE = re.compile(r"\s*;\s*(?=[^\s#])")
_LAST_SEMICOLON = re.compile(r"\s*;\s*\Z")


def without_empty_runs(template: Snippet, captures: Mapping[str, Capture]) -> Snippet:
    """The template without the `$$$` holes that captured nothing: `f($$$A, 1)` becomes `f(1)`."""
    for span, hole in template.holes.items():
        capture = captures[hole.name]
        if isinstance(capture, Run) and capture.is_empty:
            text = template.without_stand_in(template.tree.text)
            shorter = splice(text, [_plan_removal(template, span, capture)])
            # The spans of the other holes have moved, so parse the text and start again.
            return without_empty_runs(snippet.read("the template", shorter), captures)
    return template


def _plan_removal(template: Snippet, span: Span, run: Run) -> Replacement:
    """The replacement that takes the empty hole at `span` out of the template, leaving valid code.

    `run` is the hole's empty capture. Raises `DriftError` if the hole is neither a statement nor an
    item of a list, as in `x = $$$A`.
    """
    tree = template.tree
    if place := template.names.get(span):
        parent = tree.parents[place]
        if isinstance(parent, ast.Expr):
            return _plan_statement_removal(tree, parent, span)
        if is_list_item(place, parent):
            return _plan_item_removal(tree, place, run)
    raise DriftError(f"{template.holes[span]} is empty, but stands where code must")


def _plan_statement_removal(tree: Tree, statement: ast.Expr, hole: Span) -> Replacement:
    """The replacement that removes a hole's line, or writes `pass` if it is all of its block.

    On a line with several statements, only the hole and one semicolon are removed.
    """
    start, end = hole
    parent = tree.parents[statement]
    is_alone_in_block = [statement] in blocks_of(parent)
    if is_alone_in_block and parent is not tree.root:  # Only the whole template may become empty.
        return Replacement(start, end, "pass")
    line_start, line_end = tree.line_start(start), tree.line_end(end)
    if after := _SEMICOLON_AND_MORE.match(tree.text, end, line_end):
        return Replacement(start, after.end(), "")
    if before := _LAST_SEMICOLON.search(tree.text, line_start, start):
        return Replacement(before.start(), end, "")
    return Replacement(line_start, line_end + 1, "")


def _plan_item_removal(tree: Tree, place: ast.Name, run: Run) -> Replacement:
    """The replacement that removes an empty hole from a list of arguments, elements or operands.

    `place` is the hole's node in the template's `tree`, and `run` its empty capture. The cases:

    - A tuple that is left with one element or none: `(a, $$$X)` becomes `(a,)`.
    - Braces that are left empty: `{$$$X}` becomes an empty dict or an empty set.
    - Elsewhere the hole is removed with the separator after it, or else with the one before it.
    """
    parent = tree.parents[place]
    if isinstance(parent, ast.Tuple) and len(parent.elts) <= 2:
        # A tuple needs its comma with one element, and its parentheses with none.
        rest = "".join(f"{tree.code(element)}," for element in parent.elts if element is not place)
        if rest and isinstance(tree.parents[parent], ast.Subscript):
            return Replacement(*tree.span(parent), rest)  # A slice cannot stand in parentheses.
        return Replacement(*tree.span(parent), f"({rest})")
    if isinstance(parent, ast.Set) and len(parent.elts) == 1:
        # `run.items` is the whole list in which the empty run was matched, and so tells a dict
        # from a set. An empty set is written `{*()}`, since a variable might hide `set`.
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
