"""A snippet is the parsed text of a pattern or a template: Python with holes."""

import ast
import functools
import re
from enum import StrEnum
from typing import Any

from rewriter.errors import RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns.holes import Hole, hole_in, mark, unmark
from rewriter.patterns.lexer import contains_comment, tokens
from rewriter.patterns.spans import Span
from rewriter.patterns.tree import Tree

# A clause does not parse without a statement before it, nor a header without a block.
OPENINGS = {"elif": "if 1: pass", "except": "try: pass"}
_STAND_IN_BLOCK = " pass"

DECORATOR_ADVICE = (
    "Decorators ran when the module was imported, so editing one has no effect: use wrap() to "
    "run code around the function, or rewrite the decorator's own wrapper."
)

_UNSUPPORTED_HEADER = re.compile(r"\s*(else|try|finally|(match|case) .*):\s*")
_INDENTS_TRIED = 4


class SnippetKind(StrEnum):
    EXPRESSION = "expression"
    STATEMENTS = "statements"
    HEADER = "header"  # It ends in a line such as `if $X:`, without a block.


class Snippet:
    """A pattern or a template, parsed as one expression, as statements or as a header.

    The text of its `tree` is not quite what was written: each `$` has become a mark (see `holes`),
    and a header has a `pass` after it as a *stand-in* for its block.
    """

    def __init__(self, written: str) -> None:
        self.written = written
        marked = mark(_tidied(written))
        found = tokens(marked)
        first_word = found[0].group() if found else ""
        is_header = bool(found) and found[-1].group() == ":"
        if is_header:
            marked = marked[: found[-1].end()] + _STAND_IN_BLOCK
        self.tree = _parse(marked, OPENINGS.get(first_word, ""))
        # Whether it was cut out of a file at its first word, so that `_parse` had to give the first
        # line the indentation of a later one.
        self.was_cut = self.tree.text != marked and self.tree.text.endswith(marked.lstrip())

        self.nodes: list[Any] = list(self.tree.body)
        if first_word in OPENINGS:  # Leave out the statement that was put before the clause.
            if not is_header:
                raise SyntaxError(f"give the `{first_word}` line alone, without its block")
            opening, *rest = self.tree.body
            self.nodes = [*_clauses_of(opening), *rest]

        self.kind = SnippetKind.HEADER if is_header else SnippetKind.STATEMENTS
        if len(self.nodes) == 1 and isinstance(self.nodes[0], ast.Expr):
            self.kind = SnippetKind.EXPRESSION
            self.nodes = [self.nodes[0].value]
        self.holes = _holes_by_span(self.tree.text)

    @property
    def is_header(self) -> bool:
        return self.kind is SnippetKind.HEADER

    @property
    def has_comment(self) -> bool:
        return contains_comment(self.tree.text)

    @functools.cached_property
    def names(self) -> dict[Span, ast.Name]:
        """Its `Name` nodes by their spans. A hole is among them if it stands for an expression."""
        tree = self.tree
        return {tree.span(node): node for node in tree.parents if isinstance(node, ast.Name)}

    def without_stand_in(self, text: str) -> str:
        """A text that was made from the tree's, less the block that a header was given."""
        return text.removesuffix(_STAND_IN_BLOCK) if self.is_header else text

    def __str__(self) -> str:
        """As it is shown in a message."""
        text = self.without_stand_in(unmark(self.tree.text))
        return "\n".join(line.removeprefix(self.tree.indent) for line in text.split("\n"))


@functools.lru_cache(maxsize=512)
def read(what: str, written: str) -> Snippet:
    """Parse a snippet. `what` names it in an error, as in "the pattern"."""
    try:
        return Snippet(written)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if written.lstrip().startswith("@"):
            raise RewriteError(f"{what} is a decorator line. {DECORATOR_ADVICE}") from None
        cause = _cause(error, written)
        raise RewriteError(f"{what} is not Python ({cause}):\n{quote(written)}") from None


def _cause(error: Exception, written: str) -> str:
    """Why a snippet does not parse, in words that help its author."""
    if _UNSUPPORTED_HEADER.fullmatch(written):
        return "this header cannot stand alone: match a statement in its block"
    if not isinstance(error, SyntaxError) or not error.msg:
        return "it is nested too deeply, or holds a null byte"
    if "f-string" in error.msg and "$" in written:  # CPython tells this in no other way.
        return "a $ inside a string is text, also in an f-string"
    return error.msg


def quote(code: str) -> str:
    """Code indented by four spaces, which sets it off from the message around it."""
    lines = code.strip("\n").rstrip().split("\n")
    margin = min((indentation(line) for line in lines if line.strip()), key=len, default="")
    return "\n".join(f"    {line.removeprefix(margin)}".rstrip() for line in lines)


def _tidied(written: str) -> str:
    """The text without a byte order mark, carriage returns, or blank lines around it."""
    text = re.sub(r"\r\n?", "\n", written.removeprefix("\ufeff"))
    return re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip()


def _parse(text: str, opening: str) -> Tree:
    """Parse a text, or else the first repair of it that parses. Raises the text's own error."""
    try:
        return Tree(text, opening)
    except SyntaxError:
        for repaired in _repairs(text):
            try:
                return Tree(repaired, opening)
            except SyntaxError:
                continue
        raise


def _repairs(text: str) -> list[str]:
    """What a text may have been before it was cut out of a file."""
    first, *later = text.split("\n")
    # The cut began at the first word, so only the later lines have the file's indentation.
    indents = sorted({indentation(line) for line in later}, key=len)
    deeper = [indent for indent in indents if len(indent) > len(indentation(first))]
    repairs = [indent + text.lstrip() for indent in deeper[:_INDENTS_TRIED]]
    if later:  # Or it is an expression, without the brackets that held its lines together.
        repairs.append(f"({text.lstrip()}\n)")
    return repairs


def _clauses_of(opening: ast.stmt) -> list[ast.ExceptHandler] | list[ast.stmt]:
    """The `except` or `elif` clauses that follow one of the `OPENINGS`."""
    if isinstance(opening, ast.Try | ast.TryStar):
        return opening.handlers
    assert isinstance(opening, ast.If)
    return opening.orelse


def _holes_by_span(marked: str) -> dict[Span, Hole]:
    holes = {}
    for token in tokens(marked):
        if hole := hole_in(token.group()):
            holes[token.span()] = hole
    return holes
