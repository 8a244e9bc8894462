"""A node's fields in the form that patterns see: as the source reads, and without its layout.

`ast` keeps a call's keywords apart from its other arguments, and a dict's keys apart from its
values. A `$$$` hole takes a run of neighbours in the source, so here each is one list.
"""

import ast
from enum import StrEnum
from typing import Any, NamedTuple, TypeGuard

from rewriter.patterns.spans import Span
from rewriter.patterns.tree import Tree

Item = Any  # Whatever a list in a field holds: a node, a `DictItem`, a name or None.

# These tell how a node is used or spelled, not what it means.
_IGNORED_FIELDS = frozenset({"ctx", "kind", "type_comment", "simple", "str"})


class DictItem(NamedTuple):
    """A `key: value` of a dict. It is a tuple, which is how callers tell it from a node."""

    key: ast.expr | None  # None for `**value`.
    value: ast.expr


class Separator(StrEnum):
    """What stands between the items of a list."""

    COMMA = ","
    AND = "and"
    OR = "or"
    LINE_END = "\n"


def fields(node: ast.AST) -> list[tuple[str, Any]]:
    """The name and the value of each field of a node that matching compares.

    A call's arguments, a dict's items and the operands of `and` or `or` are each given as one list.
    """
    if isinstance(node, ast.Call):
        return [("func", node.func), ("arguments", _arguments(node))]
    if isinstance(node, ast.Dict):
        return [("entries", entries(node))]
    if isinstance(node, ast.BoolOp):
        return [("op", node.op), ("operands", operands(node, node.op))]
    return [
        (name, getattr(node, name, None)) for name in node._fields if name not in _IGNORED_FIELDS
    ]


def _arguments(call: ast.Call) -> list[ast.expr | ast.keyword]:
    """All arguments of a call, in the order of the source."""
    arguments: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    # Of the positional arguments, only a starred one can follow a keyword.
    if call.keywords and any(isinstance(argument, ast.Starred) for argument in call.args):
        arguments.sort(key=lambda node: (node.lineno, node.col_offset))
    return arguments


def entries(node: ast.Dict) -> list[DictItem]:
    return [DictItem(key, value) for key, value in zip(node.keys, node.values, strict=True)]


def is_unpacked_in(node: ast.AST, parent: ast.Dict) -> bool:
    """Whether a node stands after `**` in a dict."""
    return any(item.key is None and item.value is node for item in entries(parent))


def operands(node: ast.AST, operator: ast.boolop) -> list[Item]:
    """The operands of a chain of `and` or of `or`, flattened: `a or (b or c)` has three.

    Any node that is not a chain of `operator` gives a list of just that node.
    """
    if not is_chain_of(node, operator):
        return [node]
    return [operand for value in node.values for operand in operands(value, operator)]


def is_chain_of(node: ast.AST, operator: ast.boolop) -> TypeGuard[ast.BoolOp]:
    return isinstance(node, ast.BoolOp) and type(node.op) is type(operator)


def continues_chain(node: ast.AST, parent: ast.AST) -> bool:
    """Whether a node is only a piece of its parent's chain, as `b or c` is of `a or (b or c)`."""
    return isinstance(parent, ast.BoolOp) and is_chain_of(node, parent.op)


def separator(parent: ast.AST) -> Separator:
    """What stands between the arguments, elements or operands of a node."""
    if not isinstance(parent, ast.BoolOp):
        return Separator.COMMA
    return Separator.OR if isinstance(parent.op, ast.Or) else Separator.AND


def shape(item: Item) -> object:
    """A hashable value that is equal for two pieces of code exactly if only their layout differs.

    `item` is a node, a list of nodes, or any other value of a node's field.
    """
    if isinstance(item, ast.Name):
        return item.id
    if isinstance(item, ast.Constant):
        # 1, 1.0 and True are equal, but are different code. The tuple tells a literal from a name.
        return (repr(item.value),)
    if isinstance(item, ast.AST):
        return (type(item), *(shape(value) for _, value in fields(item)))
    if isinstance(item, list | tuple):
        return tuple(map(shape, item))
    return item


def span(tree: Tree, item: Item) -> Span:
    """Where a node or a `DictItem` stands in a tree's text."""
    if not isinstance(item, tuple):  # It is a node.
        return tree.span(item)
    key, value = item
    if key is None:  # `**value`, whose stars have no node.
        return tree.text.rindex("**", 0, tree.start(value)), tree.end(value)
    return tree.start(key), tree.end(value)
