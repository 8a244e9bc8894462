"""What source alone tells of an index: whether it can be a boolean mask, and whether it looks so.

Every index that can be a mask is rewritten, so a guess from a name decides only what is listed.
"""

import ast
import re
from collections.abc import Callable

REDUCTIONS = frozenset({"sum", "mean", "max", "min"})

_Known = Callable[[str], bool | None]

_GIVE_MASKS = frozenset(
    {"bool", "eq", "ne", "lt", "le", "gt", "ge", "any", "all", "isin", "isclose", "isnan", "isinf"}
    | {"isfinite", "isneginf", "isposinf", "logical_and", "logical_or", "logical_not"}
    | {"logical_xor"}
)
_KEEP_MASKS = frozenset(
    {"to", "cpu", "cuda", "clone", "detach", "contiguous", "view", "view_as", "reshape", "flatten"}
    | {"squeeze", "unsqueeze", "expand", "expand_as", "repeat", "repeat_interleave", "transpose"}
    | {"permute", "t", "tril", "triu", "flip", "roll"}
)
_GIVE_INDEXES = frozenset(
    {"int", "long", "str", "len", "range", "slice", "list", "id", "item", "tolist", "size"}
    | {"arange", "argmax", "argmin", "argsort", "nonzero", "randperm", "format", "lower", "join"}
)
_PURE = _GIVE_MASKS | _KEEP_MASKS | REDUCTIONS | {"abs", "float", "int", "long", "len", "size"}
_MASK_NAME = re.compile(r"mask|^m$|^(is|has)_|(^|_)(valid|invalid|keep)$")
_OTHER_NAME = re.compile(
    r"^[ijkn]$|^(bool|int|float|str|bytes|[A-Z][a-z]\w*)$|^(num|n)_|logits_to_keep|_(idx|KEY|ID)$"
    r"|(^|_)(ids?|keys?|names?|type|mode|dim|len|length|slice)\d*$"
)
# `mask_indices` is seldom a mask, but masks are given such names too.
_POSITIONS_NAME = re.compile(r"(^|_)(idxs?|index|indexes|indices|nonzero)\d*$")


def can_hold(index: ast.expr) -> bool:
    """Whether an index may turn out to have a mask in it."""
    return any(map(_can_be_mask, _items(index)))


def can_be_static(index: ast.expr) -> bool:
    """Whether an index may turn out to be one mask among integers and slices."""
    items = _items(index)
    written = [item for item in items if _is_written_mask(item)]
    has_list = any(isinstance(item, ast.List | ast.ListComp) for item in items)
    return can_hold(index) and len(written) < 2 and not has_list


def is_worth_a_note(index: ast.expr) -> bool:
    """Whether an index can hold a mask that is not named like a number, a key or a type."""
    possible = filter(_can_be_mask, _items(index))
    return holds_mask(index) or any(not _OTHER_NAME.search(_name(item)) for item in possible)


def holds_mask(index: ast.expr, known: _Known = lambda name: None) -> bool:
    """Whether an index looks like a mask. `known` tells that of a variable, or gives None."""
    return any(looks_like_mask(item, known) for item in _items(index))


def looks_like_mask(node: ast.expr, known: _Known) -> bool:
    if not _can_be_mask(node):
        return False
    if _is_written_mask(node):
        return True
    match node:
        case ast.Name(name) if (verdict := known(name)) is not None:
            return verdict
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return looks_like_mask(one, known) or looks_like_mask(other, known)
        case ast.Call(func=ast.Attribute(value=inner, attr=method)) if method in _KEEP_MASKS:
            return looks_like_mask(inner, known)
        case ast.Subscript(slice=ast.Constant(str())):
            pass  # The key says what it is.
        case ast.Subscript(value=inner) | ast.NamedExpr(value=inner):
            if looks_like_mask(inner, known):
                return True
    word = _name(node)
    is_other = _OTHER_NAME.search(word) or _POSITIONS_NAME.search(word)
    return bool(_MASK_NAME.search(word)) and not is_other


def is_pure(*expressions: ast.expr) -> bool:
    """Whether evaluating these changes nothing, and gives the same a second time."""
    return not any(
        isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom)
        or (isinstance(node, ast.Call) and _name(node) not in _PURE)
        for expression in expressions
        for node in ast.walk(expression)
    )


def varies(value: ast.AST, index: ast.expr) -> bool:
    """Whether a stored value is made from a selection, so that its shape depends on the data."""
    if isinstance(value, ast.Call) and reduced(value):
        return False
    if isinstance(value, ast.Subscript) and (
        holds_mask(value.slice) or ast.dump(value.slice) == ast.dump(index)
    ):
        return True
    return any(varies(child, index) for child in ast.iter_child_nodes(value))


def reduced(call: ast.Call) -> ast.expr | None:
    """The `x` of `x.sum()` or `torch.sum(x)`, and likewise for the other reductions."""
    match call:
        case ast.Call(ast.Attribute(ast.Name("torch"), name), [operand], []) if name in REDUCTIONS:
            return operand
        case ast.Call(ast.Attribute(operand, name), [], []) if name in REDUCTIONS:
            return operand
    return None


def _items(index: ast.expr) -> list[ast.expr]:
    return index.elts if isinstance(index, ast.Tuple) else [index]


def _can_be_mask(node: ast.expr) -> bool:
    match node:
        case ast.Compare(ops=[operator]):
            return not isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn)
        case ast.UnaryOp(ast.Invert(), inner) | ast.NamedExpr(value=inner):
            return _can_be_mask(inner)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
            return _can_be_mask(left) or _can_be_mask(right)
        case ast.BinOp(left, ast.Add() | ast.Mult(), right):
            return _can_be_mask(left) and _can_be_mask(right)
        case ast.IfExp(body=one, orelse=other):
            return _can_be_mask(one) or _can_be_mask(other)
        case ast.Call():
            return _name(node) not in _GIVE_INDEXES
    return isinstance(
        node, ast.Name | ast.Attribute | ast.Subscript | ast.Starred | ast.BoolOp | ast.Await
    )


def _is_written_mask(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):
        arguments = (*node.args, *(keyword.value for keyword in node.keywords))
        is_cast = any(isinstance(each, ast.Attribute) and each.attr == "bool" for each in arguments)
        return is_cast or (isinstance(node.func, ast.Attribute) and _name(node) in _GIVE_MASKS)
    return isinstance(node, ast.Compare | ast.UnaryOp) and _can_be_mask(node)


def _name(node: ast.expr) -> str:
    """The word that says most of what an expression holds."""
    match node:
        case (
            ast.Name(name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str(name)))
        ):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _name(inner)
    return ""
