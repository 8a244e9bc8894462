"""A function's `def` line and decorators, which edits must leave alone: they have run already."""

import ast

from rewriter.errors import DriftError
from rewriter.patterns import Tree, insertion, sequences, splice
from rewriter.patterns.snippet import DECORATOR_ADVICE

_SIGNATURE_ADVICE = (
    "The `def` line ran when the module was imported, so editing it has no effect: use "
    "add_parameter() for a new parameter, or wrap() to pass other arguments."
)


def is_in_body(tree: Tree, node: ast.AST) -> bool:
    # Of the children of a `def`, only those in its body are statements.
    return isinstance(_child_of_function(tree, node), ast.stmt)


def advice_for(tree: Tree, node: ast.AST) -> str:
    """What to do instead of editing a node that lies outside the function's body."""
    if _child_of_function(tree, node) in tree.function.decorator_list:
        return DECORATOR_ADVICE
    return _SIGNATURE_ADVICE


def _child_of_function(tree: Tree, node: ast.AST) -> ast.AST | None:
    """The child of the `def` that a node lies in. None for the `def` itself."""
    for child, parent in tree.ancestors(node):
        if parent is tree.function:
            return child
    return None


def is_annotation(tree: Tree, node: ast.AST) -> bool:
    """Whether a node lies in the annotation of a parameter or of the function's result."""
    return any(
        isinstance(parent, ast.arg) or child is tree.function.returns
        for child, parent in tree.ancestors(node)
    )


def check_unchanged(before: Tree, after: Tree) -> None:
    """Raise `DriftError` unless `after` is the function `before` with at most its body changed.

    Comments and layout are not compared.
    """
    old, new = before.function, after.function
    if len(after.body) != 1 or type(old) is not type(new):
        raise DriftError(
            f"the edit did not leave one function of the same kind. {_SIGNATURE_ADVICE}"
        )
    for field in old._fields:
        if field == "body":
            continue
        if sequences.shape(getattr(old, field)) != sequences.shape(getattr(new, field)):
            if field == "decorator_list":
                raise DriftError(f"the edit changes a decorator. {DECORATOR_ADVICE}")
            raise DriftError(f"the edit changes the signature. {_SIGNATURE_ADVICE}")


def with_comment(tree: Tree, comment: str) -> str:
    """The function's text with a comment directly above its `def` line."""
    header_start, _ = tree.header(tree.function)
    comment_line = f"{tree.indent}# {comment}\n"
    return splice(tree.text, [insertion(tree.line_start(header_start), comment_line)])
