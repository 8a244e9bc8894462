"""The one expression in which a template differs from its pattern, if there is one.

Replacing only that keeps the layout and the comments of the rest of the match.
"""

import ast
import functools
from contextlib import suppress
from itertools import zip_longest

from rewriter.patterns import INTERPOLATED, Snippet, run_in, sequences, snippet


@functools.lru_cache(maxsize=512)
def narrow(pattern: Snippet, template: Snippet) -> tuple[ast.expr, Snippet] | None:
    """The pattern's innermost expression that holds the whole difference, and its replacement.

    In the replacement, `$MATCH` is that expression.
    """
    if pattern.kind != template.kind or len(pattern.nodes) != len(template.nodes):
        return None
    if any(hole.name == "MATCH" for hole in template.holes.values()):
        return None
    best = None
    pairs = list(zip(pattern.nodes, template.nodes, strict=True))
    depth = 0
    while pair := next((p for p in pairs if _alone_differs(pattern, template, *p)), None):
        old, new = pair
        is_whole = not depth and pattern.kind == "expression"
        if not is_whole and _is_value(old, pattern) and _is_value(new, template):
            best = old, new
        if type(old) is not type(new) or isinstance(old, INTERPOLATED):
            break
        pairs = list(zip_longest(_children(old), _children(new)))
        depth += 1
    if best is None:
        return None
    old, new = best
    text = template.tree.code(new)
    if "\n" in text:
        return None  # Its later lines need the indentation that only whole statements are given.
    text = f"({text})" if isinstance(new, ast.NamedExpr) else text
    return old, snippet.read("the template", _keeping(pattern.tree.code(old), text, new))


def _keeping(old: str, text: str, node: ast.AST) -> str:
    """`text` with `$MATCH` where it repeats all of `old`, which then keeps its layout too."""
    with suppress(SyntaxError):
        grouped = Snippet(text.replace(old, f"({old})", 1))
        if old in text and sequences.shape(grouped.nodes) == sequences.shape([node]):
            return text.replace(old, "$MATCH", 1)
    return text


def _children(node: ast.AST) -> list[ast.AST]:
    return [child for child in ast.iter_child_nodes(node) if hasattr(child, "lineno")]


def _alone_differs(pattern: Snippet, template: Snippet, old: ast.AST, new: ast.AST) -> bool:
    if old is None or new is None:
        return False
    (start, end), (new_start, new_end) = pattern.tree.span(old), template.tree.span(new)
    before, after = pattern.tree.text, template.tree.text
    return before[:start] == after[:new_start] and before[end:] == after[new_end:]


def _is_value(node: ast.AST, within: Snippet) -> bool:
    """Whether a node is an expression that could stand by itself."""
    if not isinstance(node, ast.expr) or run_in(node):
        return False
    parent = within.tree.parents[node]
    if isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript):
        return False
    if isinstance(node, ast.GeneratorExp) and isinstance(parent, ast.Call):
        return False
    is_piece = isinstance(node, ast.Starred | ast.Slice) or sequences.continues_chain(node, parent)
    return not is_piece
