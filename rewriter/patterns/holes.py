"""The holes `$X` and `$$$X`, and the disguise in which Python's own parser accepts them.

`$` is not valid Python. So each `$` is replaced by a *mark*: a letter that Python allows in a name
and that nobody uses. A hole then parses as a name, and the text keeps its length and its offsets.
A *run* is what `$$$X` matches: any number of neighbouring items, such as arguments or statements.
"""

import ast
import functools
import re
from dataclasses import dataclass

from rewriter.patterns.lexer import CLOSING_BRACKETS, OPENING_BRACKETS, Token, tokens
from rewriter.patterns.sequences import DictItem
from rewriter.patterns.spans import Span

WHOLE_MATCH = "MATCH"  # In a template, `$MATCH` stands for all that the pattern matched.

_ONE_MARK = "\u01c2"  # It replaces the `$` of `$X`.
_RUN_MARK = "\u01c1"  # It replaces each `$` of `$$$X`.
_MARKS = (_ONE_MARK, _RUN_MARK)
# After a keyword argument, or among a dict's items, a bare name does not parse. `**name` does.
_UNPACKING = "**"


@dataclass(frozen=True)
class Hole:
    name: str
    is_run: bool  # Whether it takes any number of items, as `$$$X` does.

    @property
    def captures(self) -> bool:
        """False if the name starts with `_`: such a hole matches, but keeps nothing."""
        return not self.name.startswith("_")

    def __str__(self) -> str:
        return f"$$${self.name}" if self.is_run else f"${self.name}"


def hole_in(name: object) -> Hole | None:
    """The hole that a marked name stands for. None for another name, or for a non-string."""
    if isinstance(name, str) and name.startswith(_MARKS):
        return _read_hole(name)
    return None


@functools.lru_cache(maxsize=1024)  # The matcher asks about the same few names all the time.
def _read_hole(marked: str) -> Hole:
    name = marked.lstrip(_ONE_MARK + _RUN_MARK)
    return Hole(name=name or "_", is_run=marked.startswith(_RUN_MARK))  # `$$$` is `$$$_`.


def run_in(item: object) -> Hole | None:
    """The `$$$` hole that an item of a list consists of, or None if the item is other code.

    Depending on where it stands, the hole parses as a bare name, as a statement, as `**name` in a
    call or a dict, or as an item of a `with`. This unwraps each of those forms down to the name.
    """
    if isinstance(item, ast.Name):
        hole = hole_in(item.id)
        return hole if hole and hole.is_run else None
    if isinstance(item, ast.Expr):
        return run_in(item.value)
    if isinstance(item, ast.keyword) and item.arg is None:
        return run_in(item.value)
    if isinstance(item, DictItem) and item.key is None:
        return run_in(item.value)
    if isinstance(item, ast.withitem) and item.optional_vars is None:
        return run_in(item.context_expr)
    return None


def is_list_item(hole: ast.AST, parent: ast.AST) -> bool:
    """Whether a hole's node is one of its parent's arguments, indices, elements or operands.

    Those are the places in an expression where a `$$$` hole can stand for any number of items.
    """
    if isinstance(parent, ast.Call):
        return hole is not parent.func
    if isinstance(parent, ast.Subscript):
        return hole is parent.slice
    # `ast` wraps these items in a node. `f($$$X)` and `with $$$X:` count, `f(key=$$$X)` does not.
    if isinstance(parent, ast.keyword | ast.withitem):
        return run_in(parent) is not None
    return isinstance(parent, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BoolOp | ast.Delete)


def has_parameter_run(parameters: ast.arguments) -> bool:
    """Whether a pattern's only ordinary parameter is `$$$_`, as in `def f($$$_, **options):`."""
    if len(parameters.args) != 1:
        return False
    hole = hole_in(parameters.args[0].arg)
    return hole is not None and hole.is_run and not hole.captures


class _Bracket:
    """What `mark` has seen so far inside an open bracket."""

    def __init__(self, sign: str) -> None:
        self.sign = sign  # "(", "[" or "{". It is "" for the text outside all brackets.
        self.has_keys = False  # Whether a keyword argument or a dict's item has been seen in it.
        # The offsets of the `$$$` holes that a comma follows. They need `**` if a later `key:`
        # shows that the bracket is a dict.
        self.run_starts: list[int] = []


def mark(text: str) -> str:
    """The text with a mark for each `$` of a hole. Raises `SyntaxError` for a misspelled hole.

    In `f(a=1, $$$X)` and `{$$$X, k: v}` a bare name would not parse, so there the first two `$`
    become `**`. To recognize those places, the loop keeps a stack of the open brackets.
    """
    marked = list(text)

    def overwrite(offset: int, signs: str) -> None:
        marked[offset : offset + len(signs)] = signs

    brackets = [_Bracket("")]
    for token in tokens(text):
        word = token.group()
        bracket = brackets[-1]
        is_in_brackets = len(brackets) > 1
        if word in OPENING_BRACKETS:
            brackets.append(_Bracket(word))
        elif word in CLOSING_BRACKETS and is_in_brackets:  # The parser will report a stray one.
            brackets.pop()
        elif _is_sign_of_keys(token, bracket):
            bracket.has_keys = True
            if bracket.sign == "{":  # It is a dict, so the `$$$` holes before this need `**` too.
                for start in bracket.run_starts:
                    overwrite(start, _UNPACKING)
        elif word.startswith("$"):
            overwrite(token.start(), _marks_for(token, bracket))
            if word.startswith("$$$") and _next_character(token) == ",":
                bracket.run_starts.append(token.start())
    return "".join(marked)


def unmark(text: str) -> str:
    """Marked text with its `$` signs back."""
    unpacked_run = rf"\*\* ?{_RUN_MARK}"
    plain_run = _RUN_MARK * 3
    return re.sub(f"{unpacked_run}|{plain_run}", "$$$", text).replace(_ONE_MARK, "$")


def span_with_unpacking(marked: str, run: Span) -> Span:
    """The span of a `$$$` hole's name, with the `**` that `mark` may have put before it."""
    start, end = run
    if marked.endswith(_UNPACKING, 0, start):
        return start - len(_UNPACKING), end
    return run


def _marks_for(hole: Token, bracket: _Bracket) -> str:
    """The three characters that replace a hole's `$$$`, or the one that replaces its `$`.

    Raises `SyntaxError` for a token such as `$$X`, `$1` or a lone `$`. `bracket` is the innermost
    bracket around the hole.
    """
    word = hole.group()
    name = word.lstrip("$")
    dollars = word.removesuffix(name)
    is_named = dollars in ("$", "$$$") and name.isidentifier()
    if not is_named and word != "$$$":  # Only `$$$` may go without a name.
        raise SyntaxError(f"{word} is no hole: write $NAME or $$$NAME")
    if dollars == "$":
        return _ONE_MARK
    is_whole_item = _starts_item(hole) and _next_character(hole) in (",", ")", "}")
    if bracket.has_keys and is_whole_item:  # As in `f(a=1, $$$X)`, where only `**name` parses.
        return _UNPACKING + _RUN_MARK
    return _RUN_MARK * 3


def _is_sign_of_keys(token: Token, bracket: _Bracket) -> bool:
    """Whether this is the `=` of a keyword argument, the `:` of a dict, or a `**` for either."""
    word = token.group()
    if word == _UNPACKING:
        return bracket.sign in ("(", "{") and _starts_item(token)
    return (bracket.sign, word) in (("(", "="), ("{", ":"))


def _starts_item(token: Token) -> bool:
    return token.string[: token.start()].rstrip().endswith(("(", "{", ","))


def _next_character(token: Token) -> str:
    return token.string[token.end() :].lstrip()[:1]
