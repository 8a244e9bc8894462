"""The parentheses that an expression needs to keep its meaning in a new place."""

import ast
import functools
import re
from itertools import pairwise

from rewriter.locate.syntax import parse
from rewriter.patterns import FIELD, Tree, depths, tokens

# How tightly each form binds, loosest first.
_NAMED, _YIELD, _TUPLE, _LAMBDA, _IF, _OR, _AND, _NOT, _COMPARE = range(9)
_BIT_OR, _BIT_XOR, _BIT_AND, _SHIFT, _SUM, _TERM, _SIGN, _POWER, _AWAIT, _ATOM = range(9, 19)

_LEVELS: dict[type, int] = {
    ast.NamedExpr: _NAMED,
    **dict.fromkeys((ast.Yield, ast.YieldFrom), _YIELD),
    ast.Tuple: _TUPLE,
    ast.Lambda: _LAMBDA,
    ast.IfExp: _IF,
    ast.Or: _OR,
    ast.And: _AND,
    ast.Not: _NOT,
    ast.Compare: _COMPARE,
    ast.BitOr: _BIT_OR,
    ast.BitXor: _BIT_XOR,
    ast.BitAnd: _BIT_AND,
    **dict.fromkeys((ast.LShift, ast.RShift), _SHIFT),
    **dict.fromkeys((ast.Add, ast.Sub), _SUM),
    **dict.fromkeys((ast.Mult, ast.MatMult, ast.Div, ast.FloorDiv, ast.Mod), _TERM),
    **dict.fromkeys((ast.UAdd, ast.USub, ast.Invert), _SIGN),
    ast.Pow: _POWER,
    ast.Await: _AWAIT,
}
_BRACKETS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSING = re.compile(r"(?:\s|#.*)*+\)")


def fit(code: str, tree: Tree, place: ast.AST, bracketed: bool = False) -> str:
    """`code`, made safe to stand where the expression `place` does.

    `bracketed` says that the caller will see to line breaks.
    """
    start, end = tree.span(place)
    parent = tree.parents[place]
    if isinstance(parent, ast.Call) and tree.span(parent)[1] == end:
        # Only a lone generator argument ends with its call: it owns the call's parentheses.
        return code if _is_generator(code) else f"({_operand(code, _LAMBDA)})"
    if _is_grouped(tree, place):
        return code
    loose = not bracketed and has_loose_line_end(code) and not is_bracketed(tree, place)
    if loose or _level(code) < _required(place, parent):
        code = f"({code})"
    if isinstance(parent, FIELD) and code.startswith("{"):
        code = f"({code})"
    # `return-x` and `"a"if c` need a space once a word takes the place of the sign or quote.
    before, after = tree.text[start - 1 : start], tree.text[end : end + 1]
    return " " * before.isalnum() + code + " " * after.isalnum()


def _operand(code: str, level: int) -> str:
    return f"({code})" if _level(code) < level else code


def item(code: str, separator: str) -> str:
    """`code` as one of a list that is joined by a comma, `and` or `or`."""
    if has_loose_line_end(code) and _expression(code):
        return f"({code})"
    return _operand(code, {"or": _OR, "and": _AND}.get(separator, _LAMBDA))


def balanced(code: str) -> str:
    """A run of items cut out of the source, with the parentheses that the cut left behind."""
    levels = [0, *(depth for _, depth in depths(tokens(code)))]
    return "(" * -min(levels) + code + ")" * (levels[-1] - min(levels))


def has_loose_line_end(code: str) -> bool:
    """Whether a line ends outside every bracket and string."""
    if "\n" not in code:
        return False
    depth = position = 0
    for token, after in depths(tokens(code)):
        is_continued = code.endswith("\\", 0, position)
        if not depth and not is_continued and "\n" in code[position : token.start()]:
            return True
        depth, position = after, token.end()
    return "\n" in code[position:]


def is_bracketed(tree: Tree, place: ast.AST) -> bool:
    for node, parent in tree.ancestors(place):
        if isinstance(node, ast.stmt):
            break
        is_grouped = isinstance(node, ast.expr) and _is_grouped(tree, node)
        if is_grouped or isinstance(parent, _BRACKETS):
            return True
        if isinstance(parent, ast.Call) and node is not parent.func:
            return True
        if isinstance(parent, ast.Subscript) and node is parent.slice:
            return True
        if isinstance(parent, ast.Tuple) and _level(tree.code(parent)) == _ATOM:
            return True
    return False


def _is_grouped(tree: Tree, node: ast.AST) -> bool:
    """Whether the node has parentheses of its own directly around it."""
    start, end = tree.span(node)
    parent = tree.parents[node]
    if not _CLOSING.match(tree.text, end) or isinstance(parent, ast.ClassDef | ast.withitem):
        return False
    if isinstance(parent, ast.Call) and node is not parent.func:
        return False
    return start in _after_opening(tree)


@functools.lru_cache(maxsize=8)
def _after_opening(tree: Tree) -> set[int]:
    """Where a token follows an opening parenthesis, perhaps past comments."""
    return {token.start() for before, token in pairwise(tokens(tree.text)) if before[0] == "("}


def _expression(code: str) -> ast.expr | None:
    """None for a slice, a starred or a keyword argument, which parentheses would break."""
    try:
        return parse(f"(\n{code}\n)").body[0].value  # type: ignore[attr-defined, no-any-return]
    except SyntaxError:
        return None


def _is_generator(code: str) -> bool:
    return isinstance(_expression(code), ast.GeneratorExp)


def _level(code: str) -> int:
    node = None if code.isidentifier() else _expression(code)
    closed = (token.end() for token, depth in depths(tokens(code) if node else []) if not depth)
    if node is None or (code.startswith("(") and next(closed, None) == len(code)):
        return _ATOM
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return _AWAIT  # `1.real` does not parse.
    return _LEVELS.get(type(getattr(node, "op", node)), _ATOM)


def _required(node: ast.AST, parent: ast.AST) -> int:
    """The loosest form that can stand where `node` does."""
    match parent:
        case ast.BoolOp(op) | ast.UnaryOp(op):
            return _LEVELS[type(op)]
        case ast.BinOp(left, ast.Pow()):
            return _AWAIT if node is left else _SIGN
        case ast.BinOp(left, op):
            return _LEVELS[type(op)] + (node is not left)
        case ast.Compare() | ast.Starred():
            return _BIT_OR
        case ast.Dict(keys, values):
            spread = any(k is None and v is node for k, v in zip(keys, values, strict=True))
            return _BIT_OR if spread else _LAMBDA
        case ast.IfExp(orelse=orelse):
            return _LAMBDA if node is orelse else _OR
        case ast.Attribute(of) | ast.Call(of) | ast.Subscript(of) | ast.Await(of) if node is of:
            return _ATOM
        case ast.comprehension(target):
            return _TUPLE if node is target else _OR
        case _ if isinstance(parent, FIELD):
            return _OR
        case ast.Expr(last) | ast.Assign(value=last) | ast.AugAssign(value=last) if node is last:
            return _YIELD
        case ast.Subscript() | ast.Return() | ast.Yield() | ast.Assign() | ast.For():
            return _TUPLE
    return _LAMBDA
