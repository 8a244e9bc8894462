"""The one expression in which a template differs from its pattern, if there is one.

To replace `y = f($A, 1)` by `y = f($A, 2)`, only the `1` needs replacing. That keeps the layout and
the comments of the rest of the match.
"""

import ast
import functools
from collections.abc import Iterator

from rewriter.model import Value
from rewriter.patterns import (
    INTERPOLATED,
    WHOLE_MATCH,
    Snippet,
    SnippetKind,
    run_in,
    sequences,
    snippet,
)
from rewriter.patterns.tree import has_position

_Pair = tuple[ast.AST, ast.AST]  # A node of the pattern, and one of the template.


class NarrowEdit(Value):
    node: ast.AST  # The pattern's innermost expression that contains the whole difference.
    template: Snippet  # What takes its place. Here `$MATCH` stands for that expression.


@functools.lru_cache(maxsize=512)
def narrow_edit(pattern: Snippet, template: Snippet) -> NarrowEdit | None:
    """The smallest expression of the pattern whose replacement gives the template.

    The result has that expression and its replacement. It is None if the whole match has to be
    replaced.
    """
    if pattern.kind != template.kind or len(pattern.nodes) != len(template.nodes):
        return None
    if any(hole.name == WHOLE_MATCH for hole in template.holes.values()):
        return None  # The template needs the whole match.
    path = list(_path_to_difference(pattern, template))
    if pattern.kind is SnippetKind.EXPRESSION:
        path = path[1:]  # The first pair is the whole pattern and the whole template.
    for old, new in reversed(path):  # The innermost pair first.
        if _can_stand_alone(old, pattern) and _can_stand_alone(new, template):
            return _make_narrow_edit(old, pattern.tree.code(old), new, template.tree.code(new))
    return None


def _path_to_difference(pattern: Snippet, template: Snippet) -> Iterator[_Pair]:
    """Ever smaller pairs of a pattern's node and a template's node that contain the difference.

    Before and after the two nodes, the texts of the pattern and the template are the same. For
    `y = f(1)` and `y = f(2)`, the pairs are the two statements, the two calls, and `1` and `2`.
    """

    def pair_with_difference(old_nodes: list[ast.AST], new_nodes: list[ast.AST]) -> _Pair | None:
        for old, new in zip(old_nodes, new_nodes, strict=False):
            if _text_around(old, pattern) == _text_around(new, template):
                return old, new
        return None

    pair = pair_with_difference(pattern.nodes, template.nodes)
    while pair:
        yield pair
        old, new = pair
        if type(old) is not type(new) or isinstance(old, INTERPOLATED):
            return  # Their children do not correspond, or are pieces of an f-string.
        pair = pair_with_difference(_children(old), _children(new))


def _text_around(node: ast.AST, within: Snippet) -> tuple[str, str]:
    start, end = within.tree.span(node)
    return within.tree.text[:start], within.tree.text[end:]


def _children(node: ast.AST) -> list[ast.AST]:
    return [child for child in ast.iter_child_nodes(node) if has_position(child)]


def _can_stand_alone(node: ast.AST, within: Snippet) -> bool:
    """Whether a node is an expression whose text means the same when it is cut out of its snippet.

    `*args`, a slice, a `$$$` hole and the `b or c` of `a or (b or c)` are only pieces of their
    parent.
    """
    if not isinstance(node, ast.expr) or isinstance(node, ast.Starred | ast.Slice) or run_in(node):
        return False
    parent = within.tree.parents[node]
    if isinstance(node, ast.Tuple) and isinstance(parent, ast.Subscript):
        return False  # It may contain slices, as in `x[a:b, c]`.
    if isinstance(node, ast.GeneratorExp) and isinstance(parent, ast.Call):
        return False  # Its parentheses may be those of the call.
    return not sequences.continues_chain(node, parent)


def _make_narrow_edit(
    old: ast.AST, old_code: str, new: ast.AST, new_code: str
) -> NarrowEdit | None:
    """The edit that puts the template's node `new` in the place of the pattern's node `old`.

    `old_code` and `new_code` are their texts. None if the new text has several lines.
    """
    if "\n" in new_code:
        return None  # Its later lines need the indentation that only whole statements are given.
    if isinstance(new, ast.NamedExpr):  # `x := 1` does not parse by itself.
        new_code = f"({new_code})"
    if _has_as_subexpression(new, new_code, old_code):
        # From `f($A)` to `g(f($A))`, write `g($MATCH)`, which keeps the layout of the old call.
        new_code = new_code.replace(old_code, "$MATCH", 1)
    return NarrowEdit(old, snippet.read("the template", new_code))


def _has_as_subexpression(node: ast.AST, code: str, piece: str) -> bool:
    """Whether the first occurrence of `piece` in `code`, the text of `node`, is a whole expression.

    The test is that parentheses around it leave the syntax tree the same. So `a + b` is a whole
    expression in `f(a + b)`, and is not in `a + b * c`.
    """
    if piece not in code:
        return False
    try:
        grouped = Snippet(code.replace(piece, f"({piece})", 1))
    except SyntaxError:
        return False
    return sequences.shape(grouped.nodes) == sequences.shape([node])
