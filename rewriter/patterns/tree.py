"""Text with its syntax tree: where each node stands, and what holds it."""

import ast
import re
import sys
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any

from rewriter.locate.syntax import first_line, indentation, parse

Span = tuple[int, int]
FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef

BLOCKS = ("body", "orelse", "finalbody")
# An f-string or, from Python 3.14, a t-string; and what stands between its braces.
INTERPOLATED: tuple[type, ...] = ast.JoinedStr, getattr(ast, "TemplateStr", ast.JoinedStr)
FIELD: tuple[type, ...] = ast.FormattedValue, getattr(ast, "Interpolation", ast.FormattedValue)
_UP_TO_COLON = re.compile(r"(?:[^:#]|#.*)*+:")
_FIRST_CODE = re.compile(r"^[ \t\f]*[^\s#]", re.MULTILINE)


class Tree:
    """Statements at any indentation. They are never dedented, which would change their strings."""

    def __init__(self, text: str, opening: str = "") -> None:
        """`opening` is a line that the text needs before it in order to parse."""
        self.text = text
        first = _FIRST_CODE.search(text)
        self.indent = indentation(first[0]) if first else ""
        before = ("if 1:\n" if self.indent else "") + (opening and f"{self.indent}{opening}\n")
        self._skipped = before.count("\n")
        self._lines = (before + text).split("\n")
        self._starts = list(accumulate((len(x) + 1 for x in self._lines), initial=-len(before)))
        module = parse(before + text)
        if self.indent and len(module.body) > 1:
            raise IndentationError("a line is indented less than the first")
        root: Any = module.body[0] if self.indent else module
        self.root = root
        self.body: list[ast.stmt] = self.root.body
        self._moved: dict[ast.AST, Span] = {}

    @property
    def function(self) -> FunctionNode:
        """The `def`, in the tree of one function."""
        return self.body[0]  # type: ignore[return-value]

    @cached_property
    def parents(self) -> dict[ast.AST, Any]:
        """Every node that has a place of its own, with the node that holds it."""
        parents: dict[ast.AST, ast.AST] = {}
        pending: list[ast.AST] = [self.root]
        for node in pending:
            for field in node._fields:
                value = getattr(node, field, None)
                for child in value if type(value) is list else (value,):
                    # Operators and contexts are shared objects without fields.
                    if isinstance(child, ast.stmt) or getattr(child, "_fields", None):
                        parents[child] = node  # type: ignore[index]
                        pending.append(child)  # type: ignore[arg-type]
        if self.indent:
            del parents[self.root.test]
        return parents

    def ancestors(self, node: ast.AST) -> Iterable[tuple[ast.AST, Any]]:
        """Each (child, parent) pair from a node up to the root."""
        while node in self.parents:
            yield node, self.parents[node]
            node = self.parents[node]

    def span(self, node: Any) -> Span:
        if sys.version_info < (3, 12) and isinstance(node, ast.expr) and node not in self._moved:
            strings = [p for _, p in self.ancestors(node) if isinstance(p, ast.JoinedStr)]
            if strings:
                self._place_fields(strings[-1])
        if node in self._moved:
            return self._moved[node]
        if isinstance(node, ast.withitem):
            last = node.optional_vars or node.context_expr
            return self.span(node.context_expr)[0], self.span(last)[1]
        if getattr(node, "decorator_list", None):
            start = self.text.index("@", self._starts[first_line(node, self._lines) - 1])
        else:
            start = self._offset(node.lineno, node.col_offset)
        return start, self._offset(node.end_lineno, node.end_col_offset)

    def code(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def line(self, node: Any) -> int:
        """The line on which a node starts, counted from 0."""
        return int(node.lineno - 1 - self._skipped)

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def whole_lines(self, span: Span) -> str:
        return self.text[self.line_start(span[0]) : self.line_end(span[1])]

    def indent_of(self, node: ast.AST) -> str:
        start = self.span(node)[0]
        return indentation(self.text[self.line_start(start) : start])

    def header(self, node: Any) -> Span:
        """From a compound statement's keyword through its colon."""
        start = last = self._offset(node.lineno, node.col_offset)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                ends = (self.span(n)[1] for n in ast.walk(child) if hasattr(n, "lineno"))
                last = max([last, *ends])
        colon = _UP_TO_COLON.match(self.text, last)
        assert colon is not None
        return start, colon.end()

    def is_elif(self, node: object) -> bool:
        if not isinstance(node, ast.If) or node is self.root:
            return False
        return self.text.startswith("elif", self._offset(node.lineno, node.col_offset))

    def _offset(self, line: int, column: int) -> int:
        text = self._lines[line - 1]
        if not text.isascii():  # `ast` counts columns in UTF-8 bytes.
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self._starts[line - 1] + column

    def _place_fields(self, string: ast.JoinedStr) -> None:
        """Find an f-string's expressions, whose positions are unreliable before Python 3.12."""
        cursor, end = whole = self.span(string)
        self._moved |= dict.fromkeys(ast.walk(string), whole)
        fields = [string.values[::-1]]
        while fields:
            field = fields[-1].pop() if fields[-1] else fields.pop()
            if isinstance(field, ast.FormattedValue):
                cursor = self._place_field(field.value, cursor, end)
                fields.append(getattr(field.format_spec, "values", [])[::-1])

    def _place_field(self, value: ast.expr, cursor: int, end: int) -> int:
        wanted = ast.dump(value)
        for brace in re.compile(r"\{\{|\{").finditer(self.text, cursor, end):
            stops = re.compile(r"[}!:=]").finditer(self.text, brace.end(), end)
            for stop in stops if brace[0] == "{" else ():
                try:
                    alone = Tree(f"({self.text[brace.end() : stop.start()]})")
                except SyntaxError:
                    continue
                found = alone.body[0].value  # type: ignore[attr-defined]
                if ast.dump(found) != wanted:
                    break
                for node, twin in zip(ast.walk(value), ast.walk(found), strict=True):
                    if hasattr(twin, "lineno"):
                        first, last = alone.span(twin)  # The braces stand where "(" and ")" do.
                        first, last = max(first, 1), min(last, len(alone.text) - 1)
                        self._moved[node] = (brace.start() + first, brace.start() + last)
                return stop.start()
        return cursor


def splice(text: str, changes: Iterable[tuple[int, int, str]]) -> str:
    """Put new text in the place of spans that do not overlap. Insertions keep their order."""
    pieces: list[str] = []
    position = 0
    for start, end, new in sorted(changes, key=lambda change: change[:2]):
        pieces += (text[position:start], new)
        position = end
    return "".join((*pieces, text[position:]))
