"""Searching a file for a pattern: line by line if a match fits in a line, else by function."""

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from rewriter.locate.syntax import FunctionNode
from rewriter.patterns import Pattern, SnippetKind, Span, Tree, is_compound, pattern
from rewriter.search.lines import parse_line
from rewriter.search.query import Extent, Query
from rewriter.search.scopes import Scope
from rewriter.search.skeleton import Skeletons

# What the source of each type of node must spell. Brackets that layout can add or drop, and
# `and` and `or`, which a run of operands can do without, are not here.
_SIGNS: dict[type[ast.AST], str] = {
    ast.Call: "(", ast.Subscript: "[", ast.Attribute: ".", ast.List: "[", ast.Slice: ":",
    ast.Dict: "{", ast.Set: "{", ast.NamedExpr: ":=", ast.Assign: "=", ast.AugAssign: "=",
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.MatMult: "@", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.Invert: "~", ast.USub: "-", ast.Not: "not", ast.Eq: "==", ast.NotEq: "!=",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.LShift: "<<", ast.RShift: ">>",
    ast.Is: "is", ast.IsNot: "not", ast.In: "in", ast.NotIn: "not", ast.IfExp: "else",
    ast.Lambda: "lambda", ast.comprehension: "for", ast.Await: "await", ast.Yield: "yield",
    ast.Return: "return", ast.Raise: "raise", ast.Assert: "assert", ast.Delete: "del",
    ast.If: "if", ast.For: "for", ast.While: "while", ast.With: "with", ast.Try: "try",
}  # fmt: skip


def pattern_query(written: str) -> Query:
    """The query for a pattern: by line, unless a match can span several logical lines."""
    wanted = pattern.read("the pattern", written)
    nodes = wanted.snippet.nodes
    if wanted.kind is SnippetKind.STATEMENTS and (len(nodes) > 1 or is_compound(nodes[0])):
        return _BlockQuery(wanted)
    return _LineQuery(wanted)


class _PatternQuery(Query):
    def __init__(self, wanted: Pattern) -> None:
        self._pattern = wanted
        self._nodes = [node for top in wanted.snippet.nodes for node in ast.walk(top)]
        signs = {_SIGNS[type(node)] for node in self._nodes if type(node) in _SIGNS}
        # What the text of every match holds. The longest is first, as the likeliest to be missing.
        self._needles = sorted(wanted.words | signs, key=len, reverse=True)
        # Libraries repeat themselves, so the matches in each piece of code are kept.
        self._known: dict[str, list[Span]] = {}

    def _may_hold_as_spelled(self, text: str) -> bool:
        for needle in self._needles:  # noqa: SIM110 (`all` with a generator is twice as slow.)
            if needle not in text:
                return False
        return True


class _LineQuery(_PatternQuery):
    """A search for an expression, a simple statement or a header."""

    def __init__(self, wanted: Pattern) -> None:
        super().__init__(wanted)
        self._skeletons = None
        if _can_use_skeletons(wanted):
            names = re.findall(r"\w+", wanted.snippet.tree.text)
            self._skeletons = Skeletons(names, self._parse_and_match)

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        """Match each logical line by itself. A line that was met before is not matched again."""
        longest_needle = self._needles[0] if self._needles else ""
        for scope in scopes:
            for line_start, code, _ in scope.lines:
                # Beyond ASCII a name has other spellings, which `may_hold` deals with.
                if longest_needle not in code and code.isascii():
                    continue  # Most lines end here, without the cost of a call.
                spans = self._known.get(code)
                if spans is None:
                    spans = self._known[code] = self._spans_in(code)
                for start, end in spans:
                    yield Extent(line_start + start, line_start + end)

    def _spans_in(self, code: str) -> list[Span]:
        """The matches in one logical line, by their offsets in it."""
        if not self.may_hold(code):
            return []
        if self._skeletons is not None:
            return self._skeletons.search(code)
        return self._parse_and_match(code)

    def _parse_and_match(self, code: str) -> list[Span]:
        parsed = parse_line(code)
        spans = [parsed.span_in_line(match.span) for match in self._pattern.search(parsed.tree)]
        # Drop the matches in the code that `parse_line` put around the line to make it parse.
        return [(start, end) for start, end in spans if start >= 0 and end <= len(code)]


def _can_use_skeletons(wanted: Pattern) -> bool:
    """Whether a pattern treats all strings alike, and all names but those that it spells.

    One with a string does not, nor one with a repeated hole: `$A + $A` tells `a + a` from `a + b`.
    """
    text = wanted.snippet.tree.text
    has_string = "'" in text or '"' in text
    return not has_string and not wanted.repeated and wanted.snippet.written.isascii()


class _BlockQuery(_PatternQuery):
    """A search for several statements, or for one with its block."""

    def search(self, text: str, scopes: list[Scope]) -> Iterator[Extent]:
        for piece_start, piece_end in self._pieces_to_parse(text, scopes):
            for start, end in self._spans_in(text[piece_start:piece_end]):
                yield Extent(piece_start + start, piece_start + end)

    def _pieces_to_parse(self, text: str, scopes: list[Scope]) -> list[Span]:
        """Each function by itself if every match must lie in one, and otherwise the whole file."""
        has_def = any(isinstance(node, FunctionNode) for node in self._nodes)
        outer_lines = [line for scope in scopes if not scope.is_function for line in scope.lines]
        # A match with a `def` can span functions, and one outside any function needs the file.
        if has_def or self.may_hold(" ".join(line.text for line in outer_lines)):
            return [(0, len(text))]
        pieces = []
        for scope in scopes:
            if scope.is_function:
                first, last = scope.lines[0], scope.lines[-1]
                pieces.append((first.start - first.indent, last.end))
        return pieces

    def _spans_in(self, code: str) -> list[Span]:
        """The matches in a function or a whole file, by their offsets in it."""
        if code not in self._known:
            if not self.may_hold(code):
                return []
            matches = self._pattern.search(_StatementTree(code + "\n"))
            self._known[code] = [match.span for match in matches]
        return self._known[code]


class _StatementTree(Tree):
    """A tree that does not list its expressions, since no match of statements starts at one."""

    @cached_property
    def parents(self) -> dict[ast.AST, Any]:
        return dict(pattern.statements(self))
