"""A file as logical lines, each of which parses by itself.

Parsing a large library takes longer than a whole search may. Cutting it up is ten times faster,
and then only the lines that can match are parsed, each distinct one once.
"""

import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from rewriter.patterns import STRING, Tree


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf"""[(\[{{](?:[^()\[\]{{}}'"#]++{inner}|{STRING}|#[^\n]*+)*+[)\]}}]"""


_GAP = r"(?:[ \t\f]*+(?:#[^\n]*+)?\n)*+(?:[ \t]*+\f)*+([ \t]*+)"
_CODE = rf"""(?:[^()\[\]{{}}'"#\\\n]++|{_bracketed(12)}|{STRING}|\\\n)++"""
_LINE = re.compile(rf"{_GAP}(?:({_CODE}(?:#[^\n]*+)?)(?=\n)|\Z|(.+))", re.DOTALL)
_new = tuple.__new__  # A named tuple's own constructor is Python code, and slow.
_AFTER_FIRST_WORD = re.compile(r"\W")

# What must stand before and after a line that starts so.
_AROUND = {
    **dict.fromkeys(("elif", "else"), ("if 1: pass\n", "")),
    **dict.fromkeys(("except", "finally"), ("try: pass\n", "")),
    "try": ("", "\nfinally: pass"),
    "@": ("", "\ndef _(): pass"),
}


class Line(NamedTuple):
    start: int
    text: str  # Without its indentation and its line end.
    indent: int


class UncutError(Exception):
    """The text is not Python, or is beyond the quick way of cutting it."""


def cut_quickly(text: str) -> Iterator[Line]:
    for found in _LINE.finditer(text):
        indent, code, rest = found.groups()
        if code:
            yield _new(Line, (found.start(2), code, len(indent)))
        elif rest:
            raise UncutError


def cut_exactly(text: str) -> Iterator[Line]:
    """For text that is known to parse."""
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))
    gaps = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)
    start = None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        offset = starts[token.start[0] - 1] + token.start[1]
        if token.type == tokenize.NEWLINE and start is not None:
            yield Line(start, text[start : starts[token.start[0]] - 1], _indent(text, start))
            start = None
        elif start is None and token.type not in gaps and token.type != tokenize.NEWLINE:
            start = offset


def _indent(text: str, start: int) -> int:
    before = text.rfind("\n", 0, start)
    return start - max(before, text.rfind("\f", before + 1, start)) - 1


def parse_line(text: str) -> tuple[Tree, int]:
    """The tree of a logical line with what it needs around it, and where the line starts in it."""
    word = _AFTER_FIRST_WORD.split(text, 1)[0] or text[:1]
    before, after = _AROUND.get(word, ("", ""))
    bodies = ("\n  pass", "") if ":" in text[-1:] else ("", "\n  pass")
    attempts = [(before, body + after) for body in bodies]
    if word in ("match", "case"):  # Keywords only where nothing else fits.
        attempts += [("", "\n case _: pass"), *(("match 1:\n ", body) for body in bodies)]
    for before, after in attempts:
        try:
            return Tree(f"{before}{text}{after}\n"), len(before)
        except SyntaxError:
            continue
    raise UncutError
