"""Cutting code out of a function: at another indentation, without comments, or on one line."""

import re
from collections.abc import Iterable
from itertools import pairwise

from rewriter.errors import RewriteError
from rewriter.locate.syntax import indentation
from rewriter.patterns import Span, Tree, sequences, snippet, splice

_LINE = 100  # Characters up to which a snippet is put on one line.
_LINE_START = re.compile(rf"{snippet.PROSE.pattern}|\n([ \t]*)", re.DOTALL)
_COMMENT = re.compile(rf"{snippet.STRING}|(\s*#[^\n]*|\n[ \t]*(?=\n))", re.DOTALL)
_BREAK = re.compile(rf"{snippet.STRING}|(,?)[ \t]*\n\s*", re.DOTALL)


def margin(tree: Tree, offset: int) -> str:
    return indentation(tree.text[tree.line_start(offset) : tree.line_end(offset)])


def cut(tree: Tree, span: Span, changes: Iterable[tuple[int, int, str]] = ()) -> str:
    """A span with these changes, as it would read if its first line had no indentation."""
    start, end = span
    text = splice(tree.text[start:end], ((a - start, b - start, new) for a, b, new in changes))
    return shifted(text, margin(tree, start), "")


def shifted(text: str, old: str, new: str) -> str:
    """With another margin before each line but the first. Lines in a string stay as they are."""

    def move(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        is_blank = text[found.end() : found.end() + 1] == "\n"
        return "\n" if is_blank else f"\n{new}{found[1][len(old) :]}"

    return _LINE_START.sub(move, text)


def bare(text: str) -> str:
    """Without comments and blank lines."""
    return _COMMENT.sub(lambda found: "" if found[1] else found[0], text)


def grouped(tree: Tree, span: Span) -> Span:
    """With the parentheses around it."""
    start, end = span
    while (before := tree.text[:start].rstrip()).endswith("("):
        after = tree.text[end:].lstrip()
        if not after.startswith(")"):
            break
        start, end = len(before) - 1, len(tree.text) - len(after) + 1
    return start, end


def enclosed(expression: str) -> str:
    """In parentheses, if its lines would otherwise be statements of their own."""
    found = list(snippet.depths(snippet.tokens(expression)))
    for (token, depth), (following, _) in pairwise(found):
        if not depth and "\n" in expression[token.end() : following.start()]:
            return f"(\n    {shifted(expression, '', '    ')}\n)"
    return expression


def compact(text: str) -> str:
    """With each bracket that was spread over lines on one, where that is short and the same."""
    found = snippet.tokens(text)
    changes, opened = [], 0
    for token, depth in snippet.depths(found):
        if depth == 1 and token[0] in "([{":
            opened = token.start()
        elif not depth and token[0] in ")]}" and "\n" in (spread := text[opened : token.end()]):
            joined = _BREAK.sub(_joint, spread)
            column = opened - text.rfind("\n", 0, opened) - 1
            if column + len(joined) <= _LINE and bare(spread) == spread:
                changes.append((opened, token.end(), joined))
    shorter = splice(text, changes)
    try:
        shapes = {sequences.shape(snippet.read("", each).nodes) for each in {text, shorter}}
    except RewriteError:
        return text
    return shorter if len(shapes) == 1 else text


def _joint(found: re.Match[str]) -> str:
    if found[1] is None:
        return found[0]
    before, after = found.string[found.start() - 1], found.string[found.end()]
    return "" if after in ")]}" or (before in "([{" and not found[1]) else f"{found[1]} "
