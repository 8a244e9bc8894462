"""A snippet is the parsed text of a pattern or a template: Python with holes."""

import ast
import functools
import re
from enum import StrEnum
from itertools import pairwise
from typing import Any

from rewriter.errors import RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns.holes import Hole, hole_in, mark, unmark
from rewriter.patterns.lexer import contains_comment, tokens
from rewriter.patterns.spans import Span
from rewriter.patterns.tree import Tree

# An `elif` or `except` clause does not parse alone, so this statement is put before it.
OPENINGS = {"elif": "if 1: pass", "except": "try: pass"}
_STAND_IN_BLOCK = " pass"  # A header does not parse without a block, so this is put after it.

DECORATOR_ADVICE = (
    "Decorators ran when the module was imported, so editing one has no effect: use wrap() to "
    "run code around the function, or rewrite the decorator's own wrapper."
)

# The headers that do not parse by themselves, even with a stand-in block.
_UNSUPPORTED_HEADER = re.compile(r"\s*(else|try|finally|(match|case) .*):\s*")
# How many indentations `_repairs` tries for a first line that has lost its own. Each costs a parse,
# and the right one is usually the shallowest of the later lines.
_MAX_INDENTS_TRIED = 4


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
        """Parse the text as the user wrote it. Raises `SyntaxError`, which `read` rewords."""
        self.written = written
        marked = mark(_tidied(written))
        all_tokens = tokens(marked)
        first_word = all_tokens[0].group() if all_tokens else ""
        is_header = bool(all_tokens) and all_tokens[-1].group() == ":"
        if is_header:
            marked = marked[: all_tokens[-1].end()] + _STAND_IN_BLOCK
        self.tree = _parse(marked, OPENINGS.get(first_word, ""))
        # Whether the text parsed only once its first line was indented like a later line. Of the
        # two `_repairs`, that is the one which leaves the end of the text alone.
        was_repaired = self.tree.text != marked
        self.lacked_first_indent = was_repaired and self.tree.text.endswith(marked.lstrip())

        # The statements, or the one expression if that is all there is.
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
        """`text` without the `pass` that was added after a header. Other kinds have none to remove.

        `text` is the tree's text, or something made from it, such as the filled template.
        """
        return text.removesuffix(_STAND_IN_BLOCK) if self.is_header else text

    def __str__(self) -> str:
        """As it is shown in a message."""
        text = self.without_stand_in(unmark(self.tree.text))
        return "\n".join(line.removeprefix(self.tree.indent) for line in text.split("\n"))


@functools.lru_cache(maxsize=512)
def read(what: str, written: str) -> Snippet:
    """Parse a snippet, or raise `RewriteError`. `what` names it there, as in "the pattern"."""
    try:
        return Snippet(written)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if written.lstrip().startswith("@"):
            raise RewriteError(f"{what} is a decorator line. {DECORATOR_ADVICE}") from None
        cause = _explain_failure(error, written)
        raise RewriteError(f"{what} is not Python ({cause}):\n{quote(written)}") from None


def _explain_failure(error: Exception, written: str) -> str:
    """Why a snippet does not parse, in words that help its author."""
    if _UNSUPPORTED_HEADER.fullmatch(written):
        return "this header cannot stand alone: match a statement in its block"
    # For deep nesting the parser raises `RecursionError` or `MemoryError`, and for a null byte
    # some versions of Python raise `ValueError`.
    if not isinstance(error, SyntaxError) or not error.msg:
        return "it is nested too deeply, or holds a null byte"
    if "f-string" in error.msg and "$" in written:  # Only the message shows an f-string's error.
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
    """Parse a text or, if that fails, the first of its `_repairs` that parses as it is meant.

    If none does, this raises the error of the original text. `opening` is a line to parse before
    the text: one of the `OPENINGS`, or empty.
    """
    try:
        return Tree(text, opening)
    except SyntaxError:
        for repaired in _repairs(text):
            try:
                tree = Tree(repaired, opening)
            except SyntaxError:
                continue
            if not _splits_expression(tree):
                return tree
        raise


def _splits_expression(tree: Tree) -> bool:
    """Whether a repair has made a statement of a line that was meant to continue the one above.

    `+ b` and a lone string parse as statements, but nobody means `a` and then `+ b` as two.
    """
    for above, statement in pairwise(tree.body):
        if not isinstance(statement, ast.Expr):
            continue
        starts_with_operator = tree.text.startswith(("+", "-", "*"), tree.start(statement))
        if starts_with_operator or (_is_lone_string(above) and _is_lone_string(statement)):
            return True
    return False


def _is_lone_string(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant(str()) | ast.JoinedStr()):
            return True
    return False


def _repairs(text: str) -> list[str]:
    """Texts to try in place of one that does not parse because of how it was copied from a file.

    A copy that starts at the first word loses the indentation of its first line. The repair gives
    that line the indentation of a later one (dots stand for blanks):

        x = 1              becomes    ....x = 1
        ....y = 2                     ....y = 2

    A copy of an expression may lose the brackets that held its lines together:

        text               becomes    (text
            .strip()                      .strip()
                                      )
    """
    first_line, *later_lines = text.split("\n")
    indents = sorted({indentation(line) for line in later_lines}, key=len)
    deeper = [indent for indent in indents if len(indent) > len(indentation(first_line))]
    repairs = [indent + text.lstrip() for indent in deeper[:_MAX_INDENTS_TRIED]]
    if later_lines:
        # The `)` gets a line of its own, or a comment on the last line would swallow it.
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
