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

# For a type of node, text that its source must contain. Optional brackets, as a tuple's, are not
# here. Nor are `and` and `or`, since a match of `a and $$$REST` need not contain an `and`.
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
    # A match spans lines if the pattern has several statements, or one with a block.
    if wanted.kind is SnippetKind.STATEMENTS and (len(nodes) > 1 or is_compound(nodes[0])):
        return _BlockQuery(wanted)
    return _LineQuery(wanted)


class _PatternQuery(Query):
    def __init__(self, wanted: Pattern) -> None:
        """Works out the *needles*: the strings without which a text cannot have a match.

        For the pattern `max($A) + $B`, they are "max", "(" and "+".
        """
        self._pattern = wanted
        self._nodes = [node for top in wanted.snippet.nodes for node in ast.walk(top)]
        signs = {_SIGNS[type(node)] for node in self._nodes if type(node) in _SIGNS}
        # The longest is first, since it is missing most often.
        self._needles = sorted(wanted.words | signs, key=len, reverse=True)
        # Libraries repeat themselves, so the matches in each piece of code are cached by its text.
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
        """The matches in a file, found in each logical line by itself, and cached by its text.

        `text` is not needed, since the scopes have all the lines.
        """
        longest_needle = self._needles[0] if self._needles else ""
        for scope in scopes:
            for line_start, code, _ in scope.lines:
                # Skip most lines cheaply: they lack a string that every match contains. A line that
                # is not ASCII may spell a name in another way, so it gets the full test.
                if longest_needle not in code and code.isascii():
                    continue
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
            return self._skeletons.spans_in(code)
        return self._parse_and_match(code)

    def _parse_and_match(self, code: str) -> list[Span]:
        parsed = parse_line(code)
        spans = [parsed.span_in_line(match.span) for match in self._pattern.search(parsed.tree)]
        # Drop the matches in the code that `parse_line` put around the line to make it parse.
        return [(start, end) for start, end in spans if start >= 0 and end <= len(code)]


def _can_use_skeletons(wanted: Pattern) -> bool:
    """Whether masking a line's strings, and the names that the pattern lacks, keeps its matches.

    Masking is wrong if the pattern has a string, or a repeated hole: `$A + $A` tells `a + a` from
    `a + b`. It is also done only for a pattern in ASCII, where a name has just one spelling.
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
        """The spans of a file to parse: each outermost function, or else the whole file as one.

        Functions are better, since most can be passed over unparsed. But they are enough only if
        every match must lie inside one of them.
        """
        whole_file = [(0, len(text))]
        if any(isinstance(node, FunctionNode) for node in self._nodes):
            return whole_file  # A pattern with a `def` may match a function and what is around it.
        outer_lines = [line for scope in scopes if not scope.is_function for line in scope.lines]
        may_match_outside_functions = self.may_hold(" ".join(line.text for line in outer_lines))
        if may_match_outside_functions:
            return whole_file
        pieces = []
        for scope in scopes:
            if scope.is_function:
                first, last = scope.lines[0], scope.lines[-1]
                start_with_indentation = first.start - first.indent
                pieces.append((start_with_indentation, last.end))
        return pieces

    def _spans_in(self, code: str) -> list[Span]:
        """The matches in `code`, a function or a whole file, as offsets in it. They are cached."""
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
        """The parent of each statement. `Tree` has that of every node, which takes much longer."""
        return dict(pattern.statements(self))
