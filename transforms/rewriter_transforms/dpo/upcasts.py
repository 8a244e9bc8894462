"""Finding where model outputs are copied to fp32: accelerate's wrapper, and upcasts of logits."""

import ast
import re
from collections.abc import Iterator, Mapping

SUMMARY = "fp32 output wrappers, and upcasts of whole logits"

_WRAPPERS = ("convert_outputs_to_fp32", "ConvertOutputsToFp32", "convert_to_fp32")
_HEAD = re.compile("logits|lm_head", re.IGNORECASE)
# These have one entry for each expert or position, not for each token of the vocabulary.
_NARROW = re.compile("rout|gat(e|ing)|att(n|ention)|_to_keep")
_RESHAPES = frozenset(
    {"contiguous", "view", "reshape", "flatten", "transpose", "permute", "squeeze", "unsqueeze"}
    | {"detach", "clone", "to", "cpu", "cuda"}
)


def may_hold(text: str) -> bool:
    has_upcast = "float" in text and _HEAD.search(text) is not None
    return has_upcast or any(name in text for name in _WRAPPERS)


def sites(parents: Mapping[ast.AST, ast.AST], _: object) -> Iterator[tuple[ast.AST, None]]:
    for node, parent in parents.items():
        if isinstance(node, ast.Name | ast.Attribute) and _word(node) in _WRAPPERS:
            is_called = isinstance(parent, ast.Call) and parent.func is node
            if is_called or isinstance(parent, ast.FunctionDef):  # Or used as a decorator.
                yield (parent if is_called else node), None
        elif isinstance(node, ast.Call) and (operand := _upcast(node)):
            targets = parent.targets if isinstance(parent, ast.Assign) else []
            is_named = isinstance(operand, ast.Call) and any(map(_is_logits, targets))
            if is_named or _is_logits(operand):
                yield node, None


def _upcast(call: ast.Call) -> ast.expr | None:
    """What a call makes an fp32 copy of."""
    method = _word(call.func)
    dtypes = [keyword.value for keyword in call.keywords if keyword.arg == "dtype"]
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
    if method == "float" and not call.args:
        return receiver
    if method in ("to", "type") and any(map(_is_fp32, (*call.args, *dtypes))):
        return receiver
    if method in ("softmax", "log_softmax") and any(map(_is_fp32, dtypes)):
        is_function = receiver is None or _word(receiver) in ("torch", "F", "functional")
        return next(iter(call.args), None) if is_function else receiver
    return None


def _is_fp32(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(ast.Name("torch"), "float32" | "float") | ast.Name("float32"):
            return True
    return False


def _is_logits(node: ast.expr) -> bool:
    """Whether an expression is all of the logits, or a slice that keeps their dimensions."""
    match node:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return _names_logits(key)
        case ast.Subscript(inner, index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            return not any(map(_is_integer, items)) and _is_logits(inner)
        case ast.Call(ast.Attribute(inner, method)) if method in _RESHAPES:
            return _is_logits(inner)
        case ast.Call(function):
            return _word(function) == "lm_head" or _is_logits(function)
        case ast.BinOp(left, _, right):
            return _is_logits(left) or _is_logits(right)
    return _names_logits(_word(node))


def _names_logits(name: str) -> bool:
    return "logits" in name.lower() and not _NARROW.search(name)


def _is_integer(node: ast.expr) -> bool:
    number = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(number, ast.Constant) and isinstance(number.value, int)


def _word(node: ast.expr) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))
