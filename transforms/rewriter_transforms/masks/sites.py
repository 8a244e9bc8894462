"""What source alone tells of an index: whether it can be a boolean mask, and whether it looks so.

To be rewritten, an index need only be *able* to be a mask, since the helpers check it again at run
time. Whether it *looks* like a mask is a guess, partly from names, for deciding what is listed.

An *item* is what stands between the commas of an index. A *selection* is `x[mask]`.

The template functions call these, so the limits that `templates.py` states hold here too. A pickled
`static-masks` refers to this module, and to `can_be_static`, by name.
"""

import ast
import re
from collections.abc import Callable

# The reductions of a selection that have a static form.
REDUCTIONS = frozenset({"sum", "mean", "max", "min"})

# Tells whether the variable of a given name holds a mask, or gives None if it cannot tell.
VariableLookup = Callable[[str], bool | None]

# Functions and methods that return a boolean tensor.
_GIVE_MASKS = frozenset(
    {"bool", "eq", "ne", "lt", "le", "gt", "ge", "any", "all", "isin", "isclose", "isnan", "isinf"}
    | {"isfinite", "isneginf", "isposinf", "logical_and", "logical_or", "logical_not"}
    | {"logical_xor"}
)
# Methods that return a mask when they are called on a mask.
_KEEP_MASKS = frozenset(
    {"to", "cpu", "cuda", "clone", "detach", "contiguous", "view", "view_as", "reshape", "flatten"}
    | {"squeeze", "unsqueeze", "expand", "expand_as", "repeat", "repeat_interleave", "transpose"}
    | {"permute", "t", "tril", "triu", "flip", "roll"}
)
# Functions and methods that return a number, a key or positions, and so never a mask.
_GIVE_INDEXES = frozenset(
    {"int", "long", "str", "len", "range", "slice", "list", "id", "item", "tolist", "size"}
    | {"arange", "argmax", "argmin", "argsort", "nonzero", "randperm", "format", "lower", "join"}
)
# Functions and methods that are taken to have no side effect.
_PURE = _GIVE_MASKS | _KEEP_MASKS | REDUCTIONS | {"abs", "float", "int", "long", "len", "size"}

_NAME_OF_MASK = re.compile(r"mask|^m$|^(is|has)_|(^|_)(valid|invalid|keep)$")
_NAME_OF_NUMBER_KEY_OR_TYPE = re.compile(
    r"^[ijkn]$"  # A loop's counter.
    r"|^(bool|int|float|str|bytes|[A-Z][a-z]\w*)$"  # A type.
    r"|^(num|n)_|logits_to_keep"  # A count.
    r"|_(idx|KEY|ID)$"
    r"|(^|_)(ids?|keys?|names?|type|mode|dim|len|length|slice)\d*$"
)
# `mask_indices` is seldom a mask, but masks are given such names too.
_NAME_OF_POSITIONS = re.compile(r"(^|_)(idxs?|index|indexes|indices|nonzero)\d*$")


def can_hold_mask(index: ast.expr) -> bool:
    """Whether an index may turn out to have a mask in it."""
    return any(_can_be_mask(item) for item in _items(index))


def can_be_static(index: ast.expr) -> bool:
    """Whether an index may turn out to be one mask among integers and slices.

    `[:, m]` may. `[a > 0, b > 0]` has two masks, and `[m, [0, 1]]` has a list, so they may not.
    """
    items = _items(index)
    evident_masks = [item for item in items if _is_evident_mask(item)]
    has_list = any(isinstance(item, ast.List | ast.ListComp) for item in items)
    return can_hold_mask(index) and len(evident_masks) < 2 and not has_list


def is_worth_a_note(index: ast.expr) -> bool:
    """Whether an index that was not rewritten should be listed in the transform's notes.

    It should if an item looks like a mask. It also should if an item can be a mask, unless that
    item is named like a number, a key or a type. So `x[chosen]` is listed, and `x[i]` is not.
    """
    if seems_to_hold_mask(index, _unknown_variable):
        return True
    for item in _items(index):
        if _can_be_mask(item) and not _NAME_OF_NUMBER_KEY_OR_TYPE.search(_main_name(item)):
            return True
    return False


def seems_to_hold_mask(index: ast.expr, lookup: VariableLookup) -> bool:
    """Whether any item of an index looks like a mask."""
    return any(looks_like_mask(item, lookup) for item in _items(index))


def looks_like_mask(node: ast.expr, lookup: VariableLookup) -> bool:
    """Guess whether an expression is a mask.

    Its form decides first (`x > 0`), then the expressions inside it (`m.view(-1)` is a mask if `m`
    is), and last its name (`attention_mask`). `lookup(name)` says whether a variable holds a mask,
    or gives None if it cannot tell.
    """
    if not _can_be_mask(node):
        return False
    if _is_evident_mask(node):
        return True
    match node:
        case ast.Name(id=name):
            holds_mask = lookup(name)
            if holds_mask is not None:
                return holds_mask
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return looks_like_mask(one, lookup) or looks_like_mask(other, lookup)
        case ast.Call(func=ast.Attribute(value=receiver, attr=method)) if method in _KEEP_MASKS:
            return looks_like_mask(receiver, lookup)
        case ast.Subscript(slice=ast.Constant(value=str())):
            pass  # In `batch["mask"]`, only the key counts. It is tested as a name, below.
        case ast.Subscript(value=inner) | ast.NamedExpr(value=inner):
            if looks_like_mask(inner, lookup):
                return True
    return _is_name_of_mask(_main_name(node))


def is_pure(*expressions: ast.expr) -> bool:
    """Whether these expressions seem to have no side effect, and to give the same a second time.

    They may have no `:=`, `await` or `yield`, and may call only what has a name in `_PURE`.
    """
    for expression in expressions:
        for node in ast.walk(expression):
            if isinstance(node, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
                return False
            if isinstance(node, ast.Call) and _main_name(node) not in _PURE:
                return False
    return True


def is_made_from_selection(value: ast.AST, index: ast.expr) -> bool:
    """Whether the `value` of `x[index] = value` seems to have a shape that depends on the data.

    That is so if it contains a selection, by a mask or by the same index, outside any reduction. So
    the answer is True for `y[mask] * 2`, and False for `y[mask].sum() * 2`.
    """
    if isinstance(value, ast.Call) and reduced_operand(value) is not None:
        return False
    if isinstance(value, ast.Subscript) and seems_to_hold_mask(value.slice, _unknown_variable):
        return True
    if is_indexed_by(value, index):
        return True
    return any(is_made_from_selection(child, index) for child in ast.iter_child_nodes(value))


def is_indexed_by(node: ast.AST, index: ast.expr) -> bool:
    """Whether a node is a subscript whose index is written the same as `index`."""
    return isinstance(node, ast.Subscript) and ast.dump(node.slice) == ast.dump(index)


def reduced_operand(call: ast.Call) -> ast.expr | None:
    """The `x` of `x.sum()` or `torch.sum(x)`, for any of `REDUCTIONS`. None for another call."""
    function = call.func
    if not isinstance(function, ast.Attribute) or function.attr not in REDUCTIONS or call.keywords:
        return None
    if not call.args:
        return function.value
    is_from_torch = isinstance(function.value, ast.Name) and function.value.id == "torch"
    if is_from_torch and len(call.args) == 1:
        return call.args[0]
    return None


def _unknown_variable(name: str) -> None:
    """The lookup for a caller that does not see the rest of the function."""
    return


def _items(index: ast.expr) -> list[ast.expr]:
    """The parts of an index between its commas."""
    return index.elts if isinstance(index, ast.Tuple) else [index]


def _can_be_mask(node: ast.expr) -> bool:
    """Whether an expression's value can be a mask, judged by its form alone.

    `m`, `f(x)` and `a > b` can be. `0`, `i - 1`, `len(x)` and `a is b` cannot.
    """
    match node:
        case ast.Compare(ops=[operator]):  # `is` and `in` give a Python bool, never a tensor.
            return not isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn)
        case ast.UnaryOp(op=ast.Invert(), operand=inner) | ast.NamedExpr(value=inner):
            return _can_be_mask(inner)
        case ast.BinOp(left=left, op=ast.BitAnd() | ast.BitOr() | ast.BitXor(), right=right):
            return _can_be_mask(left) or _can_be_mask(right)
        case ast.BinOp(left=left, op=ast.Add() | ast.Mult(), right=right):
            # The sum or product of two masks is a mask, but that of a mask and a number is not.
            return _can_be_mask(left) and _can_be_mask(right)
        case ast.IfExp(body=one, orelse=other):
            return _can_be_mask(one) or _can_be_mask(other)
        case ast.Call():
            return _main_name(node) not in _GIVE_INDEXES
    # These forms can give any value. The rest, such as constants and slices, are never masks.
    return isinstance(
        node, ast.Name | ast.Attribute | ast.Subscript | ast.Starred | ast.BoolOp | ast.Await
    )


def _is_evident_mask(node: ast.expr) -> bool:
    """Whether an expression's form shows a mask, as that of `x > 0`, `~m` or `x.isnan()` does."""
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute) and node.func.attr in _GIVE_MASKS:
            return True
        return _is_given_bool_dtype(node)
    # `_can_be_mask` rules out `a is b` and `-x`, which leaves the likes of `x > 0` and `~m`.
    return isinstance(node, ast.Compare | ast.UnaryOp) and _can_be_mask(node)


def _is_given_bool_dtype(call: ast.Call) -> bool:
    """Whether a call has an argument such as `torch.bool`."""
    arguments = call.args + [keyword.value for keyword in call.keywords]
    return any(
        isinstance(argument, ast.Attribute) and argument.attr == "bool" for argument in arguments
    )


def _is_name_of_mask(name: str) -> bool:
    """Whether a name suggests a mask, as `loss_mask` does, and `mask_id` does not."""
    if _NAME_OF_NUMBER_KEY_OR_TYPE.search(name) or _NAME_OF_POSITIONS.search(name):
        return False
    return _NAME_OF_MASK.search(name) is not None


def _main_name(node: ast.expr) -> str:
    """The word that says most of what an expression holds. Empty if it has none.

    It is `mask` for each of `self.mask`, `mask[0]`, `mask(x)` and `batch["mask"]`.
    """
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(key))):
            return key
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return _main_name(inner)
    return ""
