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
# The loosest form that an item can have without parentheses, by what separates the items.
_NEEDED_IN_LIST = {
    Separator.COMMA: _Precedence.LAMBDA,
    Separator.OR: _Precedence.OR,
    Separator.AND: _Precedence.AND,
}
# The expressions that are always written in brackets of their own.
_DISPLAYS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CLOSING_PARENTHESIS = re.compile(r"(?:\s|#.*)*+\)")  # It may follow blanks and comments.


def fit(code: str, tree: Tree, place: ast.AST, caller_brackets: bool = False) -> str:
    """`code`, with the parentheses and spaces that it needs to replace the node `place` in `tree`.

    A line break outside brackets normally gets parentheses too. `caller_brackets` turns that off:
    the caller will put the whole surrounding expression in parentheses if it needs them.
    """
    start, end = tree.span(place)
    parent = tree.parents[place]
    # In `sum(x for x in xs)`, the generator's span includes the parentheses of the call. No other
    # argument ends where its call does.
    includes_call_parentheses = isinstance(parent, ast.Call) and tree.end(parent) == end
    if includes_call_parentheses:
        if isinstance(_parse_expression(code), ast.GeneratorExp):
            return code  # It brings parentheses of its own.
        return (
            f"({_parenthesize_if_looser(code, _Precedence.LAMBDA)})"  # Restore those of the call.
        )
    if _has_own_parentheses(tree, place):
        return code

    breaks_line = not caller_brackets and has_loose_line_end(code) and not is_bracketed(tree, place)
    binds_too_loosely = _precedence(code) < _loosest_allowed_at(place, parent)
    # Directly after the `{` of an f-string's field, another `{` would make `{{`, which is text.
    doubles_brace = isinstance(parent, FIELD) and code.startswith("{")
    if breaks_line or binds_too_loosely or doubles_brace:
        code = f"({code})"
    # `return-x` and `"a"if c` need a space once a word takes the place of the sign or the quote.
    if tree.text[start - 1 : start].isalnum():
        code = f" {code}"
    if tree.text[end : end + 1].isalnum():
        code = f"{code} "
    return code


def as_item(code: str, separator: Separator) -> str:
    """`code`, in parentheses if it needs them as an item of a list joined by `separator`."""
    # A keyword argument, `*args` or a slice cannot be put in parentheses, and does not parse here.
    if has_loose_line_end(code) and _parse_expression(code) is not None:
        return f"({code})"
    return _parenthesize_if_looser(code, _NEEDED_IN_LIST[separator])


def balanced(code: str) -> str:
    """Add the parentheses that were lost in cutting a run of items out of its list.

    The span of an item leaves out the parentheses around it. So the items of `f((a), (b))` read
    `a), (b`, which this turns into `(a), (b)`.
    """
    # The depth falls below 0 by one for each `)` whose `(` was cut off.
    bracket_depths = [0, *(depth for _, depth in depths(tokens(code)))]
    unopened = -min(bracket_depths)
    unclosed = bracket_depths[-1] + unopened
    return "(" * unopened + code + ")" * unclosed


def has_loose_line_end(code: str) -> bool:
    """Whether the code has a line break that would end a statement.

    That is one outside all brackets and strings, and not after a backslash.
    """
    if "\n" not in code:
        return False
    depth = 0
    previous_end = 0
    for token, depth_after in depths(tokens(code)):
        has_line_end = "\n" in code[previous_end : token.start()]
        is_escaped = code.endswith("\\", 0, previous_end)  # The lexer gives a backslash as a token.
        if has_line_end and depth == 0 and not is_escaped:
            return True
        depth = depth_after
        previous_end = token.end()
    return "\n" in code[previous_end:]


def is_bracketed(tree: Tree, place: ast.AST) -> bool:
    """Whether the node `place` lies inside brackets in its statement, where lines may break.

    It can answer False for rarer brackets, such as those of a parameter list. That errs on the safe
    side, since callers then add parentheses or remove the line breaks.
    """
    for node, parent in tree.ancestors(place):
        if isinstance(node, ast.stmt):
            break
        if isinstance(node, ast.expr) and _has_own_parentheses(tree, node):
            return True
        if _is_in_brackets_of(tree, node, parent):
            return True
    return False


def _is_in_brackets_of(tree: Tree, node: ast.AST, parent: ast.AST) -> bool:
    """Whether a node stands between the brackets of its parent's syntax, as in `f(node)`."""
    if isinstance(parent, ast.Call):
        return node is not parent.func
    if isinstance(parent, ast.Subscript):
        return node is parent.slice
    if isinstance(parent, ast.Tuple):  # It is an atom only if it is written in parentheses.
        return _precedence(tree.code(parent)) is _Precedence.ATOM
    return isinstance(parent, _DISPLAYS)


def _has_own_parentheses(tree: Tree, node: ast.AST) -> bool:
    """Whether a node stands directly in grouping parentheses, as `a + b` does in `(a + b) * c`.

    For an argument, a base class or an item of `with`, the answer is always False, since
    parentheses around it may belong to the list that it is in.
    """
    start, end = tree.span(node)
    parent = tree.parents[node]
    is_argument = isinstance(parent, ast.Call) and node is not parent.func
    if is_argument or isinstance(parent, ast.ClassDef | ast.withitem):
        return False  # As in `f(x)`, `class C(x):` and `with (x):`.
    if not _CLOSING_PARENTHESIS.match(tree.text, end):
        return False
    return start in _offsets_after_opening(tree)


@functools.lru_cache(maxsize=8)
def _offsets_after_opening(tree: Tree) -> set[int]:
    """The offsets of the tokens that directly follow a `(`, apart from blanks and comments."""
    neighbours = pairwise(tokens(tree.text))
    return {token.start() for previous, token in neighbours if previous.group() == "("}


def _parenthesize_if_looser(code: str, needed: _Precedence) -> str:
    return f"({code})" if _precedence(code) < needed else code


def _parse_expression(code: str) -> ast.expr | None:
    """The syntax tree of `code`, or None if it does not parse inside parentheses.

    A slice, a starred argument and a keyword argument give None.
    """
    try:
        statement = parse(f"(\n{code}\n)").body[0]
    except SyntaxError:
        return None
    return statement.value if isinstance(statement, ast.Expr) else None


def _precedence(code: str) -> _Precedence:
    """How tightly this code binds.

    Code that cannot stand in parentheses, such as a slice or `*args`, counts as an atom, the
    tightest, so that it never gets any.
    """
    if code.isidentifier():
        return _Precedence.ATOM
    node = _parse_expression(code)
    if node is None or _is_parenthesized(code):
        return _Precedence.ATOM
    if isinstance(node, ast.Constant) and type(node.value) is int:
        return _Precedence.AWAIT  # Just below an atom, since `1.real` must be written `(1).real`.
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


def _loosest_allowed_at(node: ast.AST, parent: ast.AST) -> _Precedence:
    """The loosest form of expression that can replace `node` in `parent` without parentheses.

    For the `x` in `x * 2` that is `TERM`: `a / b` can stand there as it is, and `a + b` cannot.
    """
    if isinstance(parent, FIELD):  # There a `:` starts the format, so a lambda needs parentheses.
        return _Precedence.OR
    match parent:
        case ast.BoolOp() | ast.UnaryOp():
            return _PRECEDENCES[type(parent.op)]
        case ast.BinOp(op=ast.Pow()):  # `**` groups from the right, and allows `a ** -b`.
            return _Precedence.AWAIT if node is parent.left else _Precedence.SIGN
        case ast.BinOp():  # It groups from the left, so the right side must bind more tightly.
            of_operator = _PRECEDENCES[type(parent.op)]
            return of_operator if node is parent.left else _Precedence(of_operator + 1)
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
