"""The lists that a `$$$` hole can take a run from, as they read in the source."""

import ast
from typing import Any

from rewriter.patterns.tree import Span, Tree

# An item is a node, or for a dict a (key, value) pair whose key is None after `**`.
Item = Any

_IGNORED = frozenset({"ctx", "kind", "type_comment", "simple", "str"})


def fields(node: ast.AST) -> list[tuple[str, Any]]:
    """The fields that carry meaning, with arguments, entries and operands each as one list."""
    if isinstance(node, ast.Call):
        return [("func", node.func), ("arguments", _arguments(node))]
    if isinstance(node, ast.Dict):
        return [("entries", list(zip(node.keys, node.values, strict=True)))]
    if isinstance(node, ast.BoolOp):
        return [("op", node.op), ("operands", operands(node, node.op))]
    return [(name, getattr(node, name, None)) for name in node._fields if name not in _IGNORED]


def operands(node: ast.AST, operator: ast.boolop) -> list[Item]:
    """`a or (b or c)` has three operands. Anything that is not such a chain is its only one."""
    if isinstance(node, ast.BoolOp) and type(node.op) is type(operator):
        return [operand for value in node.values for operand in operands(value, operator)]
    return [node]


def continues_chain(node: ast.AST, parent: ast.AST) -> bool:
    return isinstance(parent, ast.BoolOp) and operands(node, parent.op) != [node]


def separator(container: ast.AST) -> str:
    if isinstance(container, ast.BoolOp):
        return "or" if isinstance(container.op, ast.Or) else "and"
    return ","


def shape(item: Item) -> object:
    """A value that is equal for two pieces of code when only their layout differs."""
    if isinstance(item, ast.Name):
        return item.id
    if isinstance(item, ast.Constant):
        return (repr(item.value),)
    if isinstance(item, ast.AST):
        return type(item), *(shape(value) for _, value in fields(item))
    return tuple(map(shape, item)) if isinstance(item, list | tuple) else item


def span(tree: Tree, item: Item) -> Span:
    if not isinstance(item, tuple):
        return tree.span(item)
    key, value = item
    start, end = tree.span(value)
    return tree.span(key)[0] if key else tree.text.rindex("**", 0, start), end


def _arguments(call: ast.Call) -> list[Item]:
    arguments: list[Item] = [*call.args, *call.keywords]
    if call.keywords and any(isinstance(argument, ast.Starred) for argument in call.args):
        arguments.sort(key=lambda node: (node.lineno, node.col_offset))
    return arguments
