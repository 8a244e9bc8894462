"""The parentheses that an expression needs to keep its meaning in a new place.

`a + b` needs them in the place of the `x` in `x * 2`, and needs none in `f(x)`.
"""

import ast
import functools
import re
from enum import IntEnum, auto
from itertools import pairwise

from rewriter.locate.syntax import parse
from rewriter.patterns import FIELD, Separator, Tree, depths, sequences, tokens


class _Precedence(IntEnum):
    """How tightly each form of expression binds, the loosest first."""

    NAMED = auto()
    YIELD = auto()
    TUPLE = auto()
    LAMBDA = auto()
    IF = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARE = auto()
    BIT_OR = auto()
    BIT_XOR = auto()
    BIT_AND = auto()
    SHIFT = auto()
    SUM = auto()
    TERM = auto()
    SIGN = auto()
    POWER = auto()
    AWAIT = auto()
    ATOM = auto()


# By the type of an expression or, if it has one, of its operator. All others are atoms.
_PRECEDENCES: dict[type[ast.AST], _Precedence] = {
    ast.NamedExpr: _Precedence.NAMED,
    ast.Yield: _Precedence.YIELD,
    ast.YieldFrom: _Precedence.YIELD,
    ast.Tuple: _Precedence.TUPLE,
    ast.Lambda: _Precedence.LAMBDA,
    ast.IfExp: _Precedence.IF,
    ast.Or: _Precedence.OR,
    ast.And: _Precedence.AND,
    ast.Not: _Precedence.NOT,
    ast.Compare: _Precedence.COMPARE,
    ast.BitOr: _Precedence.BIT_OR,
    ast.BitXor: _Precedence.BIT_XOR,
    ast.BitAnd: _Precedence.BIT_AND,
    ast.LShift: _Precedence.SHIFT,
    ast.RShift: _Precedence.SHIFT,
    ast.Add: _Precedence.SUM,
    ast.Sub: _Precedence.SUM,
    ast.Mult: _Precedence.TERM,
    ast.MatMult: _Precedence.TERM,
    ast.Div: _Precedence.TERM,
    ast.FloorDiv: _Precedence.TERM,
    ast.Mod: _Precedence.TERM,
    ast.UAdd: _Precedence.SIGN,
    ast.USub: _Precedence.SIGN,
    ast.Invert: _Precedence.SIGN,
    ast.Pow: _Precedence.POWER,
    ast.Await: _Precedence.AWAIT,
}
_NEEDED_IN_LIST = {
    Separator.COMMA: _Precedence.LAMBDA,
    Separator.OR: _Precedence.OR,
    Separator.AND: _Precedence.AND,
}
_DISPLAYS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSING_PARENTHESIS = re.compile(r"(?:\s|#.*)*+\)")  # It may follow blanks and comments.


def fit(code: str, tree: Tree, place: ast.AST, bracketed: bool = False) -> str:
    """`code`, made safe to stand where the expression `place` does.

    `bracketed` says that the caller sees to it that line breaks end up inside brackets.
    """
    start, end = tree.span(place)
    parent = tree.parents[place]
    if isinstance(parent, ast.Call) and tree.end(parent) == end:
        # Only a lone generator argument ends with its call: it owns the call's parentheses.
        if isinstance(_parse_expression(code), ast.GeneratorExp):
            return code  # It brings parentheses of its own.
        return f"({_as_tight_as(code, _Precedence.LAMBDA)})"  # Give the call its own back.
    if _has_own_parentheses(tree, place):
        return code

    breaks_line = not bracketed and has_loose_line_end(code) and not is_bracketed(tree, place)
    binds_too_loosely = _precedence(code) < _needed_at(place, parent)
    doubles_brace = isinstance(parent, FIELD) and code.startswith(
        "{"
    )  # `{{` is text in an f-string.
    if breaks_line or binds_too_loosely or doubles_brace:
        code = f"({code})"
    # `return-x` and `"a"if c` need a space once a word takes the place of the sign or the quote.
    if tree.text[start - 1 : start].isalnum():
        code = f" {code}"
    if tree.text[end : end + 1].isalnum():
        code = f"{code} "
    return code


def as_item(code: str, separator: Separator) -> str:
    """`code`, made safe to be one of a list that is joined by commas, `and` or `or`."""
    if has_loose_line_end(code) and _parse_expression(code) is not None:
        return f"({code})"
    return _as_tight_as(code, _NEEDED_IN_LIST[separator])


def balanced(code: str) -> str:
    """Add the parentheses that were lost in cutting a run of items out of its list.

    The span of an item leaves out those around it, so the items of `f((a), (b))` read `a), (b`.
    """
    # The depth falls below 0 by one for each `)` whose `(` was cut off.
    levels = [0, *(depth for _, depth in depths(tokens(code)))]
    unopened = -min(levels)
    unclosed = levels[-1] + unopened
    return "(" * unopened + code + ")" * unclosed


def has_loose_line_end(code: str) -> bool:
    """Whether a line ends outside every bracket and string, which would end a statement."""
    if "\n" not in code:
        return False
    depth = 0
    previous_end = 0
    for token, depth_after in depths(tokens(code)):
        has_line_end = "\n" in code[previous_end : token.start()]
        is_escaped = code.endswith("\\", 0, previous_end)
        if has_line_end and depth == 0 and not is_escaped:
            return True
        depth = depth_after
        previous_end = token.end()
    return "\n" in code[previous_end:]


def is_bracketed(tree: Tree, place: ast.AST) -> bool:
    """Whether a place lies inside brackets, where lines may break."""
    for node, parent in tree.ancestors(place):
        if isinstance(node, ast.stmt):
            break
        if isinstance(node, ast.expr) and _has_own_parentheses(tree, node):
            return True
        if _is_in_brackets_of(tree, node, parent):
            return True
    return False


def _is_in_brackets_of(tree: Tree, node: ast.AST, parent: ast.AST) -> bool:
    if isinstance(parent, ast.Call):
        return node is not parent.func
    if isinstance(parent, ast.Subscript):
        return node is parent.slice
    if isinstance(parent, ast.Tuple):  # It is an atom only if it is written in parentheses.
        return _precedence(tree.code(parent)) is _Precedence.ATOM
    return isinstance(parent, _DISPLAYS)


def _has_own_parentheses(tree: Tree, node: ast.AST) -> bool:
    """Whether parentheses stand directly around a node, other than those of its parent's syntax."""
    start, end = tree.span(node)
    parent = tree.parents[node]
    is_argument = isinstance(parent, ast.Call) and node is not parent.func
    if is_argument or isinstance(parent, ast.ClassDef | ast.withitem):
        return False  # Those of `f(x)`, `class C(x):` and `with (x):` enclose a list.
    if not _CLOSING_PARENTHESIS.match(tree.text, end):
        return False
    return start in _offsets_after_opening(tree)


@functools.lru_cache(maxsize=8)
def _offsets_after_opening(tree: Tree) -> set[int]:
    """Where a token follows an opening parenthesis, perhaps past comments."""
    neighbours = pairwise(tokens(tree.text))
    return {token.start() for previous, token in neighbours if previous.group() == "("}


def _as_tight_as(code: str, needed: _Precedence) -> str:
    return f"({code})" if _precedence(code) < needed else code


def _parse_expression(code: str) -> ast.expr | None:
    """The tree of some code. None if it is no expression that parentheses can enclose.

    That is so for a slice, a starred argument and a keyword argument.
    """
    try:
        statement = parse(f"(\n{code}\n)").body[0]
    except SyntaxError:
        return None
    return statement.value if isinstance(statement, ast.Expr) else None


def _precedence(code: str) -> _Precedence:
    """How tightly this code binds. What must not get parentheses counts as an atom."""
    if code.isidentifier():
        return _Precedence.ATOM
    node = _parse_expression(code)
    if node is None or _is_parenthesized(code):
        return _Precedence.ATOM
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return _Precedence.AWAIT  # It is all but an atom: `1.real` does not parse.
    if isinstance(node, ast.BoolOp | ast.BinOp | ast.UnaryOp):
        return _PRECEDENCES[type(node.op)]
    return _PRECEDENCES.get(type(node), _Precedence.ATOM)


def _is_parenthesized(code: str) -> bool:
    """True for `(a + b)`, and False for `(a) + (b)`."""
    if code.startswith("("):
        for token, depth in depths(tokens(code)):
            if depth == 0:
                return token.end() == len(code)
    return False


def _needed_at(node: ast.AST, parent: ast.AST) -> _Precedence:
    """The loosest form that can stand where `node` does."""
    if isinstance(parent, FIELD):  # There a `:` starts the format, so a lambda needs parentheses.
        return _Precedence.OR
    match parent:
        case ast.BoolOp() | ast.UnaryOp():
            return _PRECEDENCES[type(parent.op)]
        case ast.BinOp(op=ast.Pow()):  # It groups from the right, and takes a sign there.
            return _Precedence.AWAIT if node is parent.left else _Precedence.SIGN
        case ast.BinOp():  # It groups from the left, so the right side must bind more tightly.
            own = _PRECEDENCES[type(parent.op)]
            return own if node is parent.left else _Precedence(own + 1)
        case ast.Compare() | ast.Starred():
            return _Precedence.BIT_OR
        case ast.Dict() if sequences.is_unpacked_in(node, parent):
            return _Precedence.BIT_OR
        case ast.IfExp() if node is not parent.orelse:
            return _Precedence.OR
        case ast.Call() if node is parent.func:
            return _Precedence.ATOM
        case ast.Attribute() | ast.Subscript() | ast.Await() if node is parent.value:
            return _Precedence.ATOM
        case ast.comprehension():
            return _Precedence.TUPLE if node is parent.target else _Precedence.OR
        # A bare `yield` can be a statement, or the right side of an assignment.
        case ast.Expr() | ast.Assign() | ast.AugAssign() if node is parent.value:
            return _Precedence.YIELD
        # A tuple needs no parentheses in these, as in `x[a, b]` and `return a, b`.
        case ast.Subscript() | ast.Return() | ast.Yield() | ast.Assign() | ast.For():
            return _Precedence.TUPLE
    return _Precedence.LAMBDA  # Any other place takes what an argument does.
