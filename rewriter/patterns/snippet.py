"""Python with holes, as patterns and templates are written."""

import ast
import functools
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns.tree import Span, Tree

# Letters that Python accepts in a name and nobody uses. They take the place of "$" one for one,
# so that a snippet's offsets stay those of the text that was written.
_ONE, _RUN = "\u01c2", "\u01c1"

STRING = "|".join(
    rf"{q}{q}{q}(?:[^{q}\\]++|\\.|{q}(?!{q}{q}))*+{q}{q}{q}|{q}(?:[^{q}\\\n]++|\\.)*+{q}"
    for q in "\"'"
)
PROSE = re.compile(rf"#[^\n]*|{STRING}", re.DOTALL)  # A comment or a string.
_TOKEN = re.compile(rf"{PROSE.pattern}|\$+\w*|\w+|\*\*|[=!<>:]=|\S", re.DOTALL)
OPENINGS = {"elif": "if 1: pass", "except": "try: pass"}


class Hole(NamedTuple):
    name: str
    is_run: bool

    @property
    def captures(self) -> bool:
        return not self.name.startswith("_")

    def __str__(self) -> str:
        return ("$$$" if self.is_run else "$") + self.name


class Snippet:
    """An expression, statements, or statements that end in a header."""

    kind: Literal["expression", "statements", "header"]

    def __init__(self, written: str) -> None:
        self.written = written
        marked = _mark(written)
        words = [token[0] for token in tokens(marked)]
        is_header = words[-1:] == [":"]
        if is_header:
            marked = marked[: tokens(marked)[-1].end()] + " pass"
        self.tree = _parse(marked, OPENINGS.get(words[0], "") if words else "")
        # Whether the first line's indentation had to be taken from the later ones.
        self.was_cut = self.tree.text != marked and self.tree.text.endswith(marked.lstrip())
        self.nodes: list[Any] = list(self.tree.body)
        if words and words[0] in OPENINGS:
            if not is_header:
                raise SyntaxError(f"give the `{words[0]}` line alone, without its block")
            opened = self.nodes[0]
            self.nodes[:1] = getattr(opened, "handlers", None) or opened.orelse
        self.kind = "header" if is_header else "statements"
        if len(self.nodes) == 1 and isinstance(self.nodes[0], ast.Expr):
            self.kind, self.nodes = "expression", [self.nodes[0].value]
        self.holes = {t.span(): hole for t in tokens(self.tree.text) if (hole := hole_in(t[0]))}

    @property
    def has_comment(self) -> bool:
        return any(token[0].startswith("#") for token in _TOKEN.finditer(self.tree.text))

    def __str__(self) -> str:
        """As it is shown in a message."""
        text = unmark(self.tree.text).removesuffix(" pass" if self.kind == "header" else "")
        return "\n".join(line.removeprefix(self.tree.indent) for line in text.split("\n"))


@functools.lru_cache(maxsize=512)
def read(what: str, written: str) -> Snippet:
    try:
        return Snippet(written)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if written.lstrip().startswith("@"):
            raise RewriteError(f"{what} is a decorator line. {DECORATOR_ADVICE}") from None
        cause = getattr(error, "msg", None) or "it is nested too deeply, or holds a null byte"
        if re.fullmatch(r"\s*(else|try|finally|(match|case) .*):\s*", written):
            cause = "this header cannot stand alone: match a statement in its block"
        elif "f-string" in cause and "$" in written:
            cause = "a $ inside a string is text, also in an f-string"
        raise RewriteError(f"{what} is not Python ({cause}):\n{quote(written)}") from None


DECORATOR_ADVICE = (
    "Decorators ran when the module was imported, so editing one has no effect: use wrap() to "
    "run code around the function, or rewrite the decorator's own wrapper."
)


def quote(code: str) -> str:
    """Code set off from the message around it."""
    lines = code.strip("\n").rstrip().split("\n")
    margin = min((indentation(line) for line in lines if line.strip()), key=len, default="")
    return "\n".join(f"    {line.removeprefix(margin)}".rstrip() for line in lines)


def tokens(text: str, span: Span | None = None) -> list[re.Match[str]]:
    """Rough tokens, comments aside. A string is one token."""
    found = _TOKEN.finditer(text, *(span or (0, len(text))))
    return [token for token in found if not token[0].startswith("#")]


def depths(found: list[re.Match[str]]) -> Iterator[tuple[re.Match[str], int]]:
    """Each token, with the number of brackets that are open after it."""
    steps = ((token[0] in ("(", "[", "{")) - (token[0] in (")", "]", "}")) for token in found)
    return zip(found, accumulate(steps), strict=True)


def hole_in(name: object) -> Hole | None:
    if isinstance(name, str) and name[:1] in (_ONE, _RUN):
        return Hole(name.lstrip(_ONE + _RUN) or "_", name[0] == _RUN)
    return None


def run_in(item: object) -> Hole | None:
    """The `$$$` hole that an argument, element, operand or statement consists of."""
    if isinstance(item, ast.keyword) and item.arg is not None:
        return None
    if isinstance(item, ast.Expr | ast.keyword):
        item = item.value
    elif isinstance(item, ast.withitem) and not item.optional_vars:
        item = item.context_expr
    elif isinstance(item, tuple) and item[0] is None:  # An entry of a dict.
        item = item[1]
    hole = hole_in(item.id) if isinstance(item, ast.Name) else None
    return hole if hole and hole.is_run else None


def unmark(text: str) -> str:
    return re.sub(rf"\*\* ?{_RUN}|{_RUN}{{3}}", "$$$", text).replace(_ONE, "$")


def _mark(written: str) -> str:
    text = re.sub(r"\r\n?", "\n", written.removeprefix("\ufeff"))
    text = re.sub(r"\A(?:[ \t]*\n)+", "", text).rstrip()
    found = tokens(text)
    marked = list(text)
    # For each open bracket, its runs and whether `**` is what Python accepts for them there.
    frames: list[tuple[str, list[re.Match[str]], list[bool]]] = [("", [], [False])]
    for token in found:
        word = token[0]
        bracket, runs, keyed = frames[-1]
        if word in ("(", "[", "{"):
            frames.append((word, [], [False]))
        elif word in (")", "]", "}") and bracket:
            frames.pop()
        elif (bracket, word) in (("(", "="), ("{", ":")) or (
            word == "**" and bracket in ("(", "{") and text[: token.start()].rstrip()[-1] in "({,"
        ):
            keyed[0] = True
            for run in runs if bracket == "{" else ():
                marked[run.start() : run.start() + 2] = "**"
        elif word.startswith("$"):
            name = word.lstrip("$")
            signs = len(word) - len(name)
            if signs not in (1, 3) or not (name.isidentifier() or word == "$$$"):
                raise SyntaxError(f"{word} is no hole: write $NAME or $$$NAME")
            after = text[token.end() :].lstrip()[:1]
            spread = keyed[0] and after in (",", ")", "}")
            spread = spread and text[: token.start()].rstrip()[-1] in "({,"
            sign = _ONE if signs == 1 else "**" + _RUN if spread else _RUN * 3
            marked[token.start() : token.start() + signs] = sign
            if signs == 3 and after == ",":
                runs.append(token)
    return "".join(marked)


def _parse(text: str, opening: str) -> Tree:
    """Parse a snippet, in any of the forms that text cut out of a file takes."""
    try:
        return Tree(text, opening)
    except SyntaxError:
        # The cut began at the first word, so only the later lines have the file's indentation.
        indents = sorted({indentation(line) for line in text.split("\n")[1:]}, key=len)
        deeper = [indent for indent in indents if len(indent) > len(indentation(text))]
        attempts = [indent + text.lstrip() for indent in deeper[:4]]
        if "\n" in text:  # An expression without the brackets that held its lines together.
            attempts.append(f"({text.lstrip()}\n)")
        for attempt in attempts:
            try:
                return Tree(attempt, opening)
            except SyntaxError:
                continue
        raise
