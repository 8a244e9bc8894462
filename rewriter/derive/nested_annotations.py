"""The annotations in a function's body that running code may read, which are *live*.

Most annotations change nothing. But a dataclass makes its fields from them, and `singledispatch`
picks a function by them.
"""

import ast

from rewriter.locate.syntax import FunctionNode
from rewriter.patterns import Tree


def annotations_of(node: ast.AST) -> list[ast.expr | None]:
    """The annotations of a `def` line or of a statement such as `x: int`. None for one left out."""
    if isinstance(node, ast.AnnAssign):
        return [node.annotation]
    if isinstance(node, FunctionNode):
        parameters = [each for each in ast.iter_child_nodes(node.args) if isinstance(each, ast.arg)]
        return [*(parameter.annotation for parameter in parameters), node.returns]
    return []


def has_live_annotations(tree: Tree, node: ast.AST) -> bool:
    """Whether a node is a field of a nested class, or a nested function that other code gets."""
    if node is tree.function or not any(annotations_of(node)):
        return False
    if isinstance(tree.parents[node], ast.ClassDef):
        return True
    if not isinstance(node, FunctionNode):
        return False
    return bool(node.decorator_list) or _is_handed_on(tree, node.name)


def _is_handed_on(tree: Tree, name: str) -> bool:
    """Whether anything is done with a variable but to call it."""
    for node, parent in tree.parents.items():
        if isinstance(node, ast.Name) and node.id == name:
            is_called = isinstance(parent, ast.Call) and parent.func is node
            if not is_called:
                return True
    return False
