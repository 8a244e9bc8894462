"""The preset behind `rewriter find --fp32`: where a library copies model outputs to fp32.

It finds uses of accelerate's output wrapper, and upcasts of whole logits. Source does not show
types, so logits are known by their names.

The module implements the protocol `rewriter.search.presets.Preset`.
"""

import ast
import re
from collections.abc import Iterator, Mapping

SUMMARY = "fp32 output wrappers, and upcasts of whole logits"

_WRAPPERS = ("convert_outputs_to_fp32", "ConvertOutputsToFp32", "convert_to_fp32")
_MENTION_OF_LOGITS = re.compile("logits|lm_head", re.IGNORECASE)
# Names such as `router_logits` are of small tensors, with an entry for each expert or position and
# not for each word of the vocabulary.
_NARROW_LOGITS = re.compile("rout|gat(e|ing)|att(n|ention)|_to_keep")
_METHODS_THAT_KEEP_ALL_ELEMENTS = frozenset(
    {"contiguous", "view", "reshape", "flatten", "transpose", "permute", "squeeze", "unsqueeze"}
    | {"detach", "clone", "to", "cpu", "cuda"}
)
_MODULES_WITH_SOFTMAX = ("torch", "F", "functional")


def may_hold(text: str) -> bool:
    """A quick test on source text: True if it may contain a match, and so is worth parsing."""
    may_upcast = "float" in text and _MENTION_OF_LOGITS.search(text) is not None
    return may_upcast or any(name in text for name in _WRAPPERS)


def matches(parents: Mapping[ast.AST, ast.AST], _: object) -> Iterator[tuple[ast.AST, None]]:
    """Find accelerate's wrapper, and upcasts of whole logits, in one logical line.

    This is `Preset.matches`. `parents` has all the nodes of that line, each with its parent. The
    second argument looks up other statements, which this preset does not need.

    Yields a pair for each match: the node to report, and None. Another preset says in that place
    whether its transform handles the match, but no single transform belongs to this one.
    """
    for node, parent in parents.items():
        if _last_name(node) in _WRAPPERS:
            if isinstance(parent, ast.Call) and parent.func is node:  # The wrapper is called.
                yield parent, None
            elif isinstance(parent, ast.FunctionDef):  # The wrapper is used as a decorator.
                yield node, None
        elif isinstance(node, ast.Call) and _upcasts_logits(node, parent):
            yield node, None


def _upcasts_logits(call: ast.Call, parent: ast.AST) -> bool:
    """Whether a call copies whole logits to fp32, as `logits.float()` does."""
    operand = _upcast_operand(call)
    if operand is None:
        return False
    if _is_logits(operand):
        return True
    # In `logits = head(x).float()`, only the assigned name tells what the call gives.
    if isinstance(operand, ast.Call) and isinstance(parent, ast.Assign):
        return any(_is_logits(assigned) for assigned in parent.targets)
    return False


def _upcast_operand(call: ast.Call) -> ast.expr | None:
    """The expression that a call makes an fp32 copy of, or None if it makes no such copy.

    That is the `x` of `x.float()`, `x.to(torch.float32)` or `F.softmax(x, dtype=torch.float32)`.
    """
    name = _last_name(call.func)
    receiver = call.func.value if isinstance(call.func, ast.Attribute) else None
    has_fp32_keyword = any(
        keyword.arg == "dtype" and _is_fp32(keyword.value) for keyword in call.keywords
    )
    has_fp32_argument = any(_is_fp32(argument) for argument in call.args)
    if name == "float" and not call.args:
        return receiver
    if name in ("to", "type") and (has_fp32_keyword or has_fp32_argument):
        return receiver
    if name in ("softmax", "log_softmax") and has_fp32_keyword:
        if receiver is not None and _last_name(receiver) not in _MODULES_WITH_SOFTMAX:
            return receiver  # `x.softmax(...)`
        if call.args:
            return call.args[0]  # `F.softmax(x, ...)`
    return None


def _is_fp32(node: ast.expr) -> bool:
    """Whether an expression is `torch.float32`, `torch.float` or `float32`."""
    match node:
        case ast.Attribute(value=ast.Name(id="torch"), attr="float32" | "float"):
            return True
        case ast.Name(id="float32"):
            return True
    return False


def _is_logits(node: ast.expr) -> bool:
    """Whether an expression seems to be whole logits, or a slice that keeps their dimensions.

    `logits[:, :-1].contiguous()` and `self.lm_head(x) / 2` are. `logits[:, -1]` is not.
    """
    match node:
        case ast.Subscript(slice=ast.Constant(value=str(key))):  # `outputs["logits"]`
            return _is_name_of_logits(key)
        case ast.Subscript(value=indexed, slice=index):
            return _is_logits(indexed) and not _drops_a_dimension(index)
        case ast.Call(func=ast.Attribute(value=receiver, attr=method)) if (
            method in _METHODS_THAT_KEEP_ALL_ELEMENTS
        ):
            return _is_logits(receiver)
        case ast.Call(func=function):  # `self.lm_head(x)` or `compute_logits(x)`
            return _last_name(function) == "lm_head" or _is_logits(function)
        case ast.BinOp(left=left, right=right):
            return _is_logits(left) or _is_logits(right)
    return _is_name_of_logits(_last_name(node))


def _is_name_of_logits(name: str) -> bool:
    return "logits" in name.lower() and not _NARROW_LOGITS.search(name)


def _drops_a_dimension(index: ast.expr) -> bool:
    """Whether an index has a literal integer in it, as `[:, -1]` has."""
    items = index.elts if isinstance(index, ast.Tuple) else [index]
    return any(_is_integer(item) for item in items)


def _is_integer(node: ast.expr) -> bool:
    unsigned = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(unsigned, ast.Constant) and isinstance(unsigned.value, int)


def _last_name(node: ast.AST) -> str:
    """The `c` of `c` or of `a.b.c`. Empty for any other node."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute):
        return node.attr
    return ""
