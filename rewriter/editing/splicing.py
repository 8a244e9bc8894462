"""Replacing, inserting and deleting at the places that a pattern matched."""

import ast
from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from typing import NamedTuple

from rewriter.editing import layout, parentheses
from rewriter.editing.narrowing import narrow
from rewriter.editing.template import Filler
from rewriter.errors import DriftError, RewriteError
from rewriter.patterns import Capture, Match, Pattern, Run, Snippet, Span, Tree, blocks, quote
from rewriter.patterns.tree import FunctionNode, splice

# A template that repeats a capture doubles its output with each level of nested matches.
MAX_GROWTH = 50_000  # Characters of a replacement beyond ten times what it replaces.

# Gives the template for a match, or None to leave it. The captures' text is made on demand.
Choose = Callable[[Match, Callable[[], dict[str, str]]], Snippet | None]


class SharedLines(Exception):
    """These statements need lines of their own before the edit can be made."""

    def __init__(self, statements: list[ast.stmt]) -> None:
        self.statements = statements


class _Change(NamedTuple):
    start: int
    reach: int  # The end, negated, so that an outer change sorts before those inside it.
    age: int
    text: str


class Splicer:
    """One edit on one function. Inner matches are done first, so outer ones capture the result."""

    needs_statements = True  # Whether an expression counts only where it is a whole statement.
    enters_blocks = False  # Whether the edit of a header lands in the block under it.

    def __init__(self, pattern: Pattern, tree: Tree) -> None:
        self.pattern, self.tree = pattern, tree
        self.filler = Filler(tree, layout.step_of(tree), self._read)
        self.changes: list[_Change] = []
        self.insertions: list[tuple[int, int, str]] = []
        self.deleted: set[ast.stmt] = set()
        self.crowded: list[ast.stmt] = []

    def run(self, matches: list[Match], choose: Choose) -> tuple[str, list[Match]]:
        """The edited text, and the matches that `choose` left alone."""
        left = []
        for match in sorted(matches, key=self._extent):
            captures = self._captures(match)
            template = choose(match, lambda: self._texts(match, captures))  # noqa: B023
            if template is None:
                left.append(match)
            else:
                self._make(match, template, captures)
        if self.crowded:
            raise SharedLines(self.crowded)
        self._remove_deleted()
        return splice(self._read((0, len(self.tree.text))), self.insertions), left

    def _make(self, match: Match, template: Snippet, captures: Mapping[str, Capture]) -> None:
        raise NotImplementedError

    def _extent(self, match: Match) -> int:
        return self.tree.span(match.nodes[-1])[1] - match.span[0]

    def _captures(self, match: Match) -> dict[str, Capture]:
        captures = {name: match.found[name] for name in self.pattern.holes}
        if self.pattern.kind == "statements":
            captures["MATCH"] = Run(match.nodes, 0, len(match.nodes), "\n")
        elif self.pattern.kind == "expression":
            captures["MATCH"] = match.nodes[0]
        return captures

    def _texts(self, match: Match, captures: Mapping[str, Capture]) -> dict[str, str]:
        texts = {name: self.filler.text(capture) for name, capture in captures.items()}
        return texts | {"MATCH": self._read(match.span)}

    def _read(self, span: Span) -> str:
        """A span of the text, with the changes that lie inside it."""
        position, end = span
        pieces: list[str] = []
        index = bisect_left(self.changes, (position, -end))
        while index < len(self.changes) and (change := self.changes[index]).start < end:
            if -change.reach > end:
                index += 1
                continue
            pieces += (self.tree.text[position : change.start], change.text)
            position = -change.reach
            index = bisect_left(self.changes, (position,), index + 1)
        return "".join((*pieces, self.tree.text[position:end]))

    def _put(self, span: Span, text: str) -> None:
        if len(text) > 10 * (span[1] - span[0]) + MAX_GROWTH:
            raise RewriteError(f"an edit grew past the limit of {MAX_GROWTH:,} characters")
        insort(self.changes, _Change(span[0], -span[1], -len(self.changes), text))

    def _remove_deleted(self) -> None:
        for block in blocks(self.tree) if self.deleted else ():
            gone = [statement for statement in block if statement in self.deleted]
            for statement in gone:
                start, end = self.tree.span(statement)
                is_last_left = len(gone) == len(block) and statement is gone[0]
                filler = f"{self.tree.indent_of(statement)}pass\n" if is_last_left else ""
                self._put((self.tree.line_start(start), self.tree.line_end(end) + 1), filler)

    def _statements(self, match: Match) -> list[ast.stmt]:
        if self.pattern.kind == "statements":
            return match.nodes
        statement = self.tree.parents[match.nodes[0]]
        if not isinstance(statement, ast.Expr):
            line = self.tree.whole_lines(match.span)
            raise DriftError(
                f"the template is a statement, but the match is an expression within\n{quote(line)}"
            )
        return [statement]

    def _claim_lines(self, statements: list[ast.stmt]) -> None:
        self.crowded += (s for s in statements if layout.shares_line(self.tree, s))


class Replacer(Splicer):
    needs_statements = False

    def _make(self, match: Match, template: Snippet, captures: Mapping[str, Capture]) -> None:
        if not template.nodes:
            return self._delete(match)
        node = match.nodes[0]
        if narrowed := narrow(self.pattern.snippet, template):
            node = match.found[narrowed[0]]
            return self._replace_expression(node, narrowed[1], {**captures, "MATCH": node})
        is_header = self.pattern.kind == "header"
        if is_header != (template.kind == "header"):
            raise DriftError("a header can only take the place of a header, and keeps its block")
        if self.pattern.kind == template.kind == "expression":
            is_statement = isinstance(self.tree.parents[node], ast.Expr)
            if not is_statement or not (template.has_comment or "\n" in template.tree.text):
                return self._replace_expression(node, template, captures)
        statements = [node] if is_header else self._statements(match)
        text = self.filler.statements(template, captures, self.tree.indent_of(statements[0]))
        if not text:
            return self._delete(match)
        if is_header:
            return self._put(match.span, text)
        is_compound = any(hasattr(n, "body") and isinstance(n, ast.stmt) for n in template.nodes)
        if "\n" in text or is_compound or template.has_comment or len(statements) > 1:
            self._claim_lines(statements)
        span = self.tree.span(statements[0])[0], self.tree.span(statements[-1])[1]
        return self._put(span, text)

    def _replace_expression(
        self, node: ast.AST, template: Snippet, captures: Mapping[str, Capture]
    ) -> None:
        if "\n" in template.tree.text:
            text = self.filler.statements(template, captures, self.tree.indent_of(node))
            text = f"({text}\n{self.tree.indent_of(node)})" if template.has_comment else text
        else:
            text = self.filler.expression(template, captures)
        if text != self._read(self.tree.span(node)):
            self._put(self.tree.span(node), parentheses.fit(text, self.tree, node))

    def _delete(self, match: Match) -> None:
        if self.pattern.kind != "header":
            statements = self._statements(match)
            self._claim_lines(statements)
            self.deleted.update(statements)
            return
        (node,) = match.nodes
        has_more = any(getattr(node, field, None) for field in ("orelse", "handlers", "finalbody"))
        if has_more or self.tree.is_elif(node) or isinstance(node, ast.ExceptHandler):
            raise DriftError("a header cannot be deleted from a statement with several clauses")
        self._claim_lines(node.body[:1])
        first, end = self.tree.line_end(match.span[1]) + 1, self.tree.span(node)[1]
        if not self.crowded:
            body = layout.reindent(self._read((first, end)), self.tree.indent_of(node))
            self._put(self.tree.span(node), body.lstrip())


class Remover(Replacer):
    """Is given an empty template."""

    needs_statements = True


class Prepender(Splicer):
    name = "insert_before"

    def _make(self, match: Match, template: Snippet, captures: Mapping[str, Capture]) -> None:
        node, before = match.nodes[0], not self.enters_blocks
        if not template.nodes or template.kind == "header":
            raise RewriteError(f"{self.name}() needs whole statements:\n{quote(template.written)}")
        if self.pattern.kind != "header":
            statements = self._statements(match)
        elif not before:
            is_def = isinstance(node, FunctionNode | ast.ClassDef)
            statements, before = node.body[:1], not is_def or ast.get_docstring(node) is None
        elif self.tree.is_elif(node) or isinstance(node, ast.ExceptHandler):
            raise DriftError("no statement can stand directly before `elif` or `except`")
        else:
            statements = [node]
        beside = statements[0 if before else -1]
        self._claim_lines([beside])
        indent = self.tree.indent_of(beside)
        text = self.filler.statements(template, captures, indent)
        start, end = self.tree.span(beside)
        at = self.tree.line_start(start) if before else self.tree.line_end(end) + 1
        if text:
            self.insertions.append((at, at, f"{indent}{text}\n"))


class Appender(Prepender):
    name = "insert_after"
    enters_blocks = True
