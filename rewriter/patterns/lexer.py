"""A rough lexer for text that `tokenize` would refuse: code with holes, or a piece of a line.

It tells strings, comments, words and brackets apart, and little else.
"""

import re
from collections.abc import Iterator

from rewriter.patterns.spans import Span

Token = re.Match[str]

OPENING_BRACKETS = ("(", "[", "{")
CLOSING_BRACKETS = (")", "]", "}")


def _build_string_regex(quote: str) -> str:
    """The regular expression for a string literal that is delimited by `quote`, single or tripled.

    Its repeats are possessive (`++`, `*+`): they never backtrack, so an unclosed string fails fast.
    """
    escape = r"\\."
    plain = rf"[^{quote}\\]++"
    plain_in_line = rf"[^{quote}\\\n]++"
    quote_that_does_not_close = f"{quote}(?!{quote * 2})"
    triple = f"{quote * 3}(?:{plain}|{escape}|{quote_that_does_not_close})*+{quote * 3}"
    single = f"{quote}(?:{plain_in_line}|{escape})*+{quote}"
    return f"{triple}|{single}"


# A string without its prefix. It needs `re.DOTALL`, since a backslash may escape a line end.
STRING = _build_string_regex('"') + "|" + _build_string_regex("'")
_COMMENT = r"#[^\n]*"
PROSE = re.compile(f"{_COMMENT}|{STRING}", re.DOTALL)  # A comment or a string.

_HOLE = r"\$+\w*"
_WORD = r"\w+"
_TWO_SIGNS = r"\*\*|[=!<>:]="  # Those that must not be taken for a `*`, an `=` or a `:`.
_ONE_SIGN = r"\S"
_TOKEN = re.compile("|".join([_COMMENT, STRING, _HOLE, _WORD, _TWO_SIGNS, _ONE_SIGN]), re.DOTALL)


def tokens(text: str, span: Span | None = None) -> list[Token]:
    """The tokens of a text, or of a span in it, without the comments. A string is one token."""
    start, end = span or (0, len(text))
    return [token for token in _TOKEN.finditer(text, start, end) if not is_comment(token)]


def is_comment(token: Token) -> bool:
    return token.group().startswith("#")


def contains_comment(text: str) -> bool:
    return any(is_comment(token) for token in _TOKEN.finditer(text))


def depths(token_list: list[Token]) -> Iterator[tuple[Token, int]]:
    """Each token, with the number of brackets that are open after it: 0, 1, 1, 0 for `f(a)`."""
    depth = 0
    for token in token_list:
        if token.group() in OPENING_BRACKETS:
            depth += 1
        elif token.group() in CLOSING_BRACKETS:
            depth -= 1
        yield token, depth
