"""Text with its syntax tree: where each node stands, and which node is its parent."""

import ast
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

from rewriter.locate.syntax import FunctionNode, first_line, indentation, parse
from rewriter.patterns.spans import Span

BLOCKS = ("body", "orelse", "finalbody")  # The fields of a statement that hold statements.
# The node types of an f-string and, from Python 3.14, of a t-string.
INTERPOLATED: tuple[type, ...] = ast.JoinedStr, getattr(ast, "TemplateStr", ast.JoinedStr)
# The node types of a replacement field, the `{...}` in such a string.
FIELD: tuple[type, ...] = ast.FormattedValue, getattr(ast, "Interpolation", ast.FormattedValue)

_DECORATABLE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_UP_TO_COLON = re.compile(r"(?:[^:#]|#.*)*+:")  # A colon in a comment does not count.
_FIRST_LINE_OF_CODE = re.compile(r"^[ \t\f]*[^\s#]", re.MULTILINE)
_BRACE = re.compile(r"\{\{|\{")  # In an f-string, a doubled brace is text.
# As in `{x}`, `{x!r}`, `{x:>4}` and `{x=}`, but not in `{x == 1}` or `{x != 1}`.
_END_OF_FIELD_VALUE = re.compile(r"[}:]|[!=](?!=)")


class Tree:
    """Parsed statements at any indentation. All positions are offsets in `text`.

    Dedenting would change multi-line strings, so indented text is parsed under an `if 1:`. The
    `root` is that `if` for indented text, and the module for other text.
    """

    def __init__(self, text: str, opening: str = "") -> None:
        """Parse the text. Raises `SyntaxError` if it is not Python.

        `opening` is a line that the text needs before it, as an `elif` needs an `if`. That line and
        the `if 1:` are the *prelude*: they are parsed, but are not part of `text`.
        """
        self.text = text
        first_code = _FIRST_LINE_OF_CODE.search(text)
        self.indent = indentation(first_code.group()) if first_code else ""

        prelude = "if 1:\n" if self.indent else ""
        if opening:
            prelude += f"{self.indent}{opening}\n"
        self._prelude_lines = prelude.count("\n")
        self._lines = (prelude + text).split("\n")
        lengths = (len(line) + 1 for line in self._lines)
        # The prelude's lines start at negative offsets, so that 0 is the start of `text`.
        self._line_starts = list(accumulate(lengths, initial=-len(prelude)))
        self._corrected_spans: dict[ast.AST, Span] = {}  # For the nodes in f-strings.

        module = parse(prelude + text)
        if self.indent and len(module.body) > 1:  # Something has left the block of the `if 1:`.
            raise IndentationError("a line is indented less than the first")
        root = module.body[0] if self.indent else module
        assert isinstance(root, ast.If | ast.Module)
        self.root: ast.If | ast.Module = root
        self.body: list[ast.stmt] = root.body

    @property
    def function(self) -> FunctionNode:
        """The `def`. Use this only where the text is known to be one function: nothing checks."""
        return self.body[0]  # type: ignore[return-value]

    @cached_property
    def parents(self) -> dict[ast.AST, Any]:
        """The parent of each node, outer nodes first. Iterating over it walks the tree.

        It leaves out the root, operators such as `ast.Add`, and contexts such as `ast.Load`.
        """
        parents: dict[ast.AST, ast.AST] = {}
        pending: list[ast.AST] = [self.root]
        for node in pending:  # The list grows as it is read.
            # This is `ast.iter_child_nodes` written out, since a search spends much time here.
            for field in node._fields:
                value = getattr(node, field, None)
                children: Any = value if type(value) is list else (value,)
                for child in children:
                    # Keep the nodes that have fields, and statements such as `pass` that have
                    # none. That drops operators and contexts, whose instances `ast` shares.
                    if isinstance(child, ast.stmt) or getattr(child, "_fields", None):
                        parents[child] = node
                        pending.append(child)
        if isinstance(self.root, ast.If):
            del parents[self.root.test]  # The `1` of `if 1:` is not in the text.
        return parents

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, Any]]:
        """Each (child, parent) pair on the way from a node up to the root."""
        while node in self.parents:
            yield node, self.parents[node]
            node = self.parents[node]

    def span(self, node: Any) -> Span:
        """The offsets at which a node starts and ends, including its decorators.

        As in `ast`, parentheses around the node are left out, except those of a tuple or a
        generator.
        """
        if sys.version_info < (3, 12) and isinstance(node, ast.expr):
            self._correct_if_in_fstring(node)
        if node in self._corrected_spans:
            return self._corrected_spans[node]
        if isinstance(node, ast.withitem):  # It has no position of its own.
            return self.start(node.context_expr), self.end(node.optional_vars or node.context_expr)
        end = self._offset(node.end_lineno, node.end_col_offset)
        # `ast` starts a decorated definition at its keyword, and has no node for the `@`.
        if isinstance(node, _DECORATABLE) and node.decorator_list:
            line_start = self._line_starts[first_line(node, self._lines) - 1]
            return self.text.index("@", line_start), end
        return self._offset(node.lineno, node.col_offset), end

    def start(self, node: ast.AST) -> int:
        start, _ = self.span(node)
        return start

    def end(self, node: ast.AST) -> int:
        _, end = self.span(node)
        return end

    def text_at(self, span: Span) -> str:
        start, end = span
        return self.text[start:end]

    def code(self, node: ast.AST) -> str:
        return self.text_at(self.span(node))

    def line(self, node: Any) -> int:
        """The line on which a node starts, counted from 0."""
        return int(node.lineno) - 1 - self._prelude_lines

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        """The offset of the next line feed, or else the end of the text."""
        end = self.text.find("\n", offset)
        return len(self.text) if end < 0 else end

    def whole_lines(self, span: Span) -> str:
        """The lines that a span touches, without the last line feed."""
        start, end = span
        return self.text[self.line_start(start) : self.line_end(end)]

    def line_before(self, node: ast.AST) -> str:
        """What stands before a node on its first line."""
        start = self.start(node)
        return self.text[self.line_start(start) : start]

    def indent_of(self, node: ast.AST) -> str:
        return indentation(self.line_before(node))

    def header(self, node: Any) -> Span:
        """The span from a compound statement's keyword through its colon, as `if x[1:]:`."""
        start = self._offset(node.lineno, node.col_offset)
        # The header's own expressions may hold colons, so the search starts after the last of them.
        last_end = start
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                continue  # These come after the colon.
            for inner in ast.walk(child):
                if has_position(inner):
                    last_end = max(last_end, self.end(inner))
        colon = _UP_TO_COLON.match(self.text, last_end)
        assert colon is not None
        return start, colon.end()

    def is_elif(self, node: object) -> bool:
        """Whether a node is an `elif`. It takes the text to tell that from an `if` in an `else`."""
        if not isinstance(node, ast.If) or node is self.root:
            return False
        return self.text.startswith("elif", self._offset(node.lineno, node.col_offset))

    def _offset(self, line: int, column: int) -> int:
        """The offset in `text` of an `ast` position, whose line counts from 1 with the prelude."""
        text = self._lines[line - 1]
        if not text.isascii():  # `ast` counts columns in UTF-8 bytes.
            column = len(text.encode()[:column].decode(errors="ignore"))
        return self._line_starts[line - 1] + column

    def _correct_if_in_fstring(self, node: ast.expr) -> None:
        """If `node` lies in an f-string, enter its true span in `_corrected_spans`.

        Before Python 3.12, `ast` gives unreliable positions there, so the text is searched instead.
        All nodes of the outermost f-string around `node` are corrected at once. A node that is not
        found gets the span of that whole string.
        """
        if node in self._corrected_spans:
            return
        strings = [outer for _, outer in self.ancestors(node) if isinstance(outer, ast.JoinedStr)]
        if not strings:
            return
        outermost = strings[-1]
        position, end = self.span(outermost)
        self._corrected_spans |= dict.fromkeys(ast.walk(outermost), (position, end))
        for field in _fields_in(outermost):
            position = self._correct_field_value(field.value, position, end)

    def _correct_field_value(self, value: ast.expr, start: int, end: int) -> int:
        """Find `value`, the expression of an f-string's field, and record its nodes' true spans.

        The search covers the text from `start` to `end`. The code after each `{` is parsed by
        itself, which gives reliable positions, until its tree equals `value`. Returns the offset at
        which to look for the next field: behind this expression, or `start` if it was not found.
        """
        for brace in _BRACE.finditer(self.text, start, end):
            if brace.group() == "{{":
                continue
            alone = self._parse_field_value(brace.end(), end)
            if alone is None or ast.dump(alone.body[0]) != ast.dump(ast.Expr(value)):
                continue
            # `alone` is `(code)`, with its `(` where the `{` is, so its offsets count from there.
            # The span of a tuple includes those parentheses, so spans are cut to what is inside.
            closing = len(alone.text) - 1
            statement = alone.body[0]
            assert isinstance(statement, ast.Expr)
            for node, twin in zip(ast.walk(value), ast.walk(statement.value), strict=True):
                if has_position(twin):
                    first = max(alone.start(twin), 1)
                    last = min(alone.end(twin), closing)
                    self._corrected_spans[node] = (brace.start() + first, brace.start() + last)
            return brace.start() + closing
        return start

    def _parse_field_value(self, start: int, end: int) -> "Tree | None":
        """Parse the expression of an f-string's field that begins at `start`, in parentheses.

        A `}`, `!`, `:` or `=` may end the expression or lie inside it, as in `{a != b}`. So the
        text up to each of them is tried in turn. None if nothing before `end` parses.
        """
        for stop in _END_OF_FIELD_VALUE.finditer(self.text, start, end):
            try:
                return Tree(f"({self.text[start : stop.start()]})")
            except SyntaxError:
                continue
        return None


def _fields_in(string: ast.JoinedStr) -> Iterator[ast.FormattedValue]:
    """The `{...}` of an f-string in the order of the text, with those in a format specification."""
    for piece in string.values:
        if isinstance(piece, ast.FormattedValue):
            yield piece
            if isinstance(piece.format_spec, ast.JoinedStr):
                yield from _fields_in(piece.format_spec)


def has_position(node: ast.AST) -> bool:
    """False for the nodes that `ast` gives no line, such as operators and parameter lists."""
    return hasattr(node, "lineno")


def blocks_of(statement: ast.AST) -> list[list[ast.stmt]]:
    """The non-empty blocks directly under a statement, a clause or a module.

    The blocks of `except` and `case` belong to those clauses, and not to the `try` or the `match`.
    """
    return [block for field in BLOCKS if (block := getattr(statement, field, None))]


def is_compound(node: ast.AST) -> bool:
    """Whether a node is a statement with a header and a block."""
    return isinstance(node, ast.Match) or (isinstance(node, ast.stmt) and hasattr(node, "body"))
