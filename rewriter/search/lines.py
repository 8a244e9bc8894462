"""A file as logical lines, each of which can be parsed by itself.

A logical line is a simple statement or a header, however many lines of the file it takes. Cutting
a file into these is ten times faster than parsing it, and only the lines that can match are parsed.
"""

import io
import re
import tokenize
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

from rewriter.patterns import STRING, Span, Tree

# Every repeat below is possessive (`++`, `*+`): it never backtracks, so the time is linear.
_COMMENT = r"#[^\n]*+"
_MAX_NESTING = 12  # A regular expression cannot count brackets, so each level is written out.


def _brackets_regex(depth: int) -> str:
    """The regular expression for a pair of brackets with up to `depth` more levels inside."""
    contents = [r"""[^()\[\]{}'"#]++"""]  # Anything but a bracket, a quote or a comment's `#`.
    if depth > 0:
        contents.append(_brackets_regex(depth - 1))
    contents += [STRING, _COMMENT]
    return r"[(\[{]" + f"(?:{'|'.join(contents)})*+" + r"[)\]}]"


_LINES_WITHOUT_CODE = rf"(?:[ \t\f]*+(?:{_COMMENT})?\n)*+"
_FORM_FEEDS = r"(?:[ \t]*+\f)*+"  # A form feed resets the column.
_PLAIN = r"""[^()\[\]{}'"#\\\n]++"""  # Code without a bracket, string, comment or line end.
_ESCAPED_LINE_END = r"\\\n"
_CODE = f"(?:{_PLAIN}|{_brackets_regex(_MAX_NESTING)}|{STRING}|{_ESCAPED_LINE_END})++"
# After the indentation comes a logical line, or the end of the file, or text that cannot be cut.
_LINE = re.compile(
    rf"{_LINES_WITHOUT_CODE}{_FORM_FEEDS}(?P<indent>[ \t]*+)"
    rf"(?:(?P<code>{_CODE}(?:{_COMMENT})?)(?=\n)|\Z|(?P<uncut>.+))",
    re.DOTALL,
)
_NO_CODE = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)

_FIRST_WORD = re.compile(r"\w+|.?", re.DOTALL)  # Or else the first sign, such as `@`.
# What a line needs before it and after it in order to parse, by its first word.
_NEEDED_BEFORE = {
    "elif": "if 1: pass\n",
    "else": "if 1: pass\n",
    "except": "try: pass\n",
    "finally": "try: pass\n",
}
_NEEDED_AFTER = {"try": "\nfinally: pass", "@": "\ndef _(): pass"}
_BLOCK = "\n  pass"  # The body that a header such as `if x:` needs in order to parse.


class Line(NamedTuple):
    """A logical line. A large library has a million, so it is a tuple."""

    start: int  # The offset of `text` in the file.
    text: str  # Without its indentation and its line end.
    indent: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class UncutError(Exception):
    """The text is not Python, or is beyond the quick way of cutting it."""


def cut_quickly(text: str) -> Iterator[Line]:
    """Cuts a file into logical lines with a regular expression.

    Raises `UncutError` at text that the expression does not fit, such as very deep brackets.
    """
    new_tuple = tuple.__new__  # `Line(...)` would run Python code, which is slower.
    for found in _LINE.finditer(text):
        indent, code, uncut = found.groups()
        if code:
            yield new_tuple(Line, (found.start("code"), code, len(indent)))
        elif uncut:
            raise UncutError


def cut_exactly(text: str) -> Iterator[Line]:
    """Cuts a valid Python file into logical lines with Python's own tokenizer, which is slow.

    A logical line goes from its first token of code to the next `NEWLINE` token. A line break
    within brackets is another token, `NL`, and so ends nothing.
    """
    # The tokenizer calls the lines of the file "rows", and numbers them from 1.
    row_lengths = (len(row) + len("\n") for row in text.split("\n"))
    offset_of_row = dict(enumerate(accumulate(row_lengths, initial=0), start=1))
    start = None  # Where the current logical line began. None between two of them.
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        row, column = token.start
        if token.type == tokenize.NEWLINE:
            if start is not None:  # The logical line ends, with any comment after it.
                end_of_row = offset_of_row[row + 1] - len("\n")
                yield Line(start, text[start:end_of_row], indent=_column(text, start))
            start = None
        elif start is None and token.type not in _NO_CODE:
            start = offset_of_row[row] + column


def _column(text: str, offset: int) -> int:
    """The column of an offset, from 0. Python starts counting anew after a form feed."""
    line_start = text.rfind("\n", 0, offset) + 1
    _, _, counted = text[line_start:offset].rpartition("\f")
    return len(counted)


class ParsedLine:
    """The tree of a logical line, with the code around it that it needs in order to parse."""

    def __init__(self, before: str, text: str, after: str) -> None:
        self.tree = Tree(f"{before}{text}{after}\n")
        self._line_start = len(before)

    def span_in_line(self, span_in_tree: Span) -> Span:
        """A span in the tree's text, counted instead from the start of the logical line in it."""
        start, end = span_in_tree
        return start - self._line_start, end - self._line_start


def parse_line(text: str) -> ParsedLine:
    """Parses one logical line, with whatever code it needs around it, such as a body for an `if`.

    Raises `UncutError` if nothing makes it parse: the file is broken, or was cut wrongly.
    """
    for before, after in _surroundings(text):
        try:
            return ParsedLine(before, text, after)
        except SyntaxError:
            continue
    raise UncutError


def _surroundings(text: str) -> Iterator[tuple[str, str]]:
    """Pairs of code to put before and after a logical line to make it parse, the likeliest first.

    the line    before          after
    x = 1       nothing         nothing
    else:       `if 1: pass`    a block
    try:        nothing         a block, and `finally: pass`
    case 1:     `match 1:`      a block
    """
    first = _FIRST_WORD.match(text)
    assert first is not None
    word = first.group()
    # A final colon suggests a header, which needs a block. But a comment may end in a colon, or
    # follow one, so the line is tried both with and without a block.
    blocks = (_BLOCK, "") if text.endswith(":") else ("", _BLOCK)
    for block in blocks:
        yield _NEEDED_BEFORE.get(word, ""), block + _NEEDED_AFTER.get(word, "")
    if word in ("match", "case"):  # These are keywords only where nothing else fits.
        yield "", "\n case _: pass"  # A `match` needs a case.
        for block in blocks:
            yield "match 1:\n ", block  # A `case` needs a `match`.
