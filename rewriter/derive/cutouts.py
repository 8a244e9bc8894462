"""Cutting code out of a function, and laying it out as a pattern or a template."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from rewriter.derive.piece import Code
from rewriter.errors import RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns import Span, Tree, lexer, sequences, snippet, splice

NOWHERE: Span = (-1, -1)  # Stands for no span: it overlaps and contains no code.
LONG = 40  # Unchanged code with more characters than this is better written as a hole.

_LINE_WIDTH = 100  # `compact` joins lines only if the closing bracket ends by this column.
_INDENT = "    "

# Each of these also matches a whole string literal, so that the text in a literal is skipped.
_LINE_START = re.compile(rf"{lexer.PROSE.pattern}|\n(?P<blanks>[ \t]*)", re.DOTALL)
_COMMENT_OR_BLANK = re.compile(rf"{lexer.STRING}|(?P<drop>\s*#[^\n]*|\n[ \t]*(?=\n))", re.DOTALL)
_LINE_BREAK = re.compile(rf"{lexer.STRING}|(?P<comma>,?)[ \t]*\n\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Substitution:
    """Text that takes the place of a span."""

    span: Span
    text: str


def substituted(text: str, substitutions: Iterable[Substitution], offset: int = 0) -> str:
    """The text with these substitutions made.

    `offset` is where `text` starts, if it was cut from the text that the spans refer to. With an
    offset of 100, the span `(102, 105)` means `text[2:5]`.
    """
    rows = []
    for substitution in substitutions:
        start, end = substitution.span
        rows.append((start - offset, end - offset, substitution.text))
    return splice(text, rows)


def cut(tree: Tree, span: Span, substitutions: Iterable[Substitution] = ()) -> str:
    """The text of a span with the substitutions made, dedented as if it started a file.

    The later lines lose the indentation of the line in which the span starts.
    """
    start, end = span
    text = substituted(tree.text[start:end], substitutions, offset=start)
    return reindented(text, old=margin(tree, start))


def extent(tree: Tree, items: Sequence[Code], siblings: Sequence[Code] = ()) -> Span:
    """The span from the first of some adjacent items through the last.

    If `siblings` is given, which is the whole list that the items are in, the span includes the
    items' own parentheses, such as those around `a` in `f((a), b)`. A list's only item is the
    exception, since parentheses around it may be the list's, as in `f(x)`.
    """
    first, last = sequences.span(tree, items[0]), sequences.span(tree, items[-1])
    may_have_own_parentheses = len(siblings) > 1 and not isinstance(items[0], ast.stmt)
    if may_have_own_parentheses:
        first, last = with_parentheses(tree, first), with_parentheses(tree, last)
    start, _ = first
    _, end = last
    return start, end


def with_parentheses(tree: Tree, span: Span) -> Span:
    """A span, widened by each pair of parentheses right around it: `a` in `((a))` gains both."""
    start, end = span
    while True:
        follows_opening = tree.text[:start].rstrip().endswith("(")
        if not follows_opening or not tree.text[end:].lstrip().startswith(")"):
            return start, end
        start = tree.text.rindex("(", 0, start)
        end = tree.text.index(")", end) + 1


def at_start_of_body(tree: Tree, statements: list[str]) -> Substitution:
    """The substitution that puts simple statements first in a function, but after a docstring."""
    function = tree.function
    first = function.body[0]
    if ast.get_docstring(function) is not None and len(function.body) > 1:
        first = function.body[1]
    start, _ = tree.span(first)
    _, header_end = tree.header(function)
    is_on_def_line = start < tree.line_end(header_end)  # As in `def f(): return x`.
    joint = "; " if is_on_def_line else f"\n{tree.indent_of(first)}"
    return Substitution((start, start), "".join(line + joint for line in statements))


def overlap(one: Span, other: Span) -> bool:
    start, end = one
    other_start, other_end = other
    return start < other_end and other_start < end


def contains(outer: Span, inner: Span) -> bool:
    start, end = outer
    inner_start, inner_end = inner
    return start <= inner_start and inner_end <= end


def is_long(tree: Tree, span: Span) -> bool:
    start, end = span
    return end - start > LONG or "\n" in tree.text[start:end]


def margin(tree: Tree, offset: int) -> str:
    """The indentation of the line that an offset lies in."""
    return indentation(tree.text[tree.line_start(offset) : tree.line_end(offset)])


def reindented(text: str, *, old: str = "", new: str = "") -> str:
    """Change the indentation of every line but the first from `old` to `new`.

    A line loses as many leading blanks as `old` has, and gets `new` in front. The lines inside a
    multi-line string stay as they are.
    """

    def reindent(found: re.Match[str]) -> str:
        blanks = found["blanks"]
        if blanks is None:  # The match is a string or a comment, and not a line's start.
            return found.group()
        if text.startswith("\n", found.end()):  # An empty line gets no indentation.
            return "\n"
        return f"\n{new}{blanks[len(old) :]}"

    return _LINE_START.sub(reindent, text)


def without_comments(text: str) -> str:
    """The code alone, without comments and blank lines."""
    return _COMMENT_OR_BLANK.sub(lambda found: "" if found["drop"] else found.group(), text)


def enclosed(expression: str) -> str:
    """Put parentheses around an expression if it needs them to hold its lines together.

    It does if it has a line break outside all brackets, like a chain of calls that was cut out of
    its parentheses. Any other expression is returned unchanged.
    """
    tokens = list(lexer.depths(lexer.tokens(expression)))
    for (token, depth), (following, _) in pairwise(tokens):  # `depth` counts the open brackets.
        if depth == 0 and "\n" in expression[token.end() : following.start()]:
            return f"(\n{_INDENT}{reindented(expression, new=_INDENT)}\n)"
    return expression


def compact(text: str) -> str:
    """Join the lines inside each outermost pair of brackets, if they fit and have no comment.

    With ⏎ for a line break, `f(⏎ a,⏎ b,⏎)` becomes `f(a, b)`. If the joining would change the
    syntax tree anywhere, the whole text is returned unchanged: `(⏎ a,⏎)` would lose the comma that
    makes it a tuple.
    """
    joins = []
    for start, end in _outermost_brackets(text):
        spread = text[start:end]
        if "\n" not in spread:
            continue
        joined = _LINE_BREAK.sub(_without_break, spread)
        _, _, left_of_bracket = text[:start].rpartition("\n")
        has_no_comment = without_comments(spread) == spread
        if len(left_of_bracket + joined) <= _LINE_WIDTH and has_no_comment:
            joins.append(Substitution((start, end), joined))
    if not joins:
        return text
    shorter = substituted(text, joins)
    try:
        return shorter if _shape_of(shorter) == _shape_of(text) else text
    except RewriteError:  # One of the two texts does not parse, so they cannot be compared.
        return text


def _outermost_brackets(text: str) -> Iterator[Span]:
    """The span of each pair of brackets that lies in no other, with the brackets themselves."""
    start = 0
    for token, depth in lexer.depths(lexer.tokens(text)):  # The depth is that after the token.
        if depth == 1 and token.group() in "([{":
            start = token.start()
        elif depth == 0 and token.group() in ")]}":
            yield start, token.end()


def _without_break(found: re.Match[str]) -> str:
    """The text that replaces one match of `_LINE_BREAK` when lines are joined.

    The match is a line break, with the comma before it if there is one. Next to a bracket the match
    is dropped. Elsewhere the comma stays, and the line break becomes a space. With ⏎ for a line
    break, `f(⏎ a,⏎ b,⏎)` has three matches, which become "", ", " and "".
    """
    comma = found["comma"]
    if comma is None:  # The match is a string literal, which stays as it is.
        return found.group()
    is_before_closing = found.string[found.end()] in ")]}"
    is_after_opening = not comma and found.string[found.start() - 1] in "([{"
    return "" if is_after_opening or is_before_closing else f"{comma} "


def _shape_of(text: str) -> object:
    """A value that is equal for two patterns or templates with the same syntax tree.

    Raises `RewriteError` if the text does not parse.
    """
    parsed = snippet.read(what="the pattern or template", written=text)
    return sequences.shape(parsed.nodes)
