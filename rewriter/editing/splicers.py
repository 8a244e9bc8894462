"""Replacing, inserting and deleting at the matches of a pattern: a class for each.

Some edits work on whole lines. A statement that shares its line, as in `if a: b; c`, is *crowded*.
A splicer only records such statements: `PatternEdit` splits their lines, and makes the edit again.
"""

import ast
from abc import ABC, abstractmethod

from rewriter.editing import layout, parentheses
from rewriter.editing.narrow_edit import narrow_edit
from rewriter.editing.overlay import Overlay
from rewriter.editing.template import Captures, Filler
from rewriter.errors import DriftError, RewriteError
from rewriter.locate.syntax import FunctionNode
from rewriter.patterns import (
    WHOLE_MATCH,
    Match,
    Pattern,
    Replacement,
    Run,
    Separator,
    Snippet,
    SnippetKind,
    Tree,
    blocks,
    blocks_of,
    insertion,
    is_compound,
    quote,
    splice,
)


class Splicer(ABC):
    """Makes one edit in one function: call `edit` for each match, and then `edited_text`.

    If `crowded` is not empty after the calls of `edit`, the result must be discarded.
    """

    needs_statements = True  # Whether an expression counts only where it is a whole statement.
    enters_blocks = False  # Whether the edit of a header lands in the block under it.

    def __init__(self, pattern: Pattern, tree: Tree) -> None:
        self._pattern = pattern
        self._tree = tree
        self._overlay = Overlay(tree.text)
        self._filler = Filler(tree, self._overlay)
        self.crowded: list[ast.stmt] = []

    @abstractmethod
    def edit(self, match: Match, template: Snippet) -> None:
        """Record the change at one match. The tree and its text stay as they are."""

    @abstractmethod
    def edited_text(self) -> str:
        """The function's text with all the recorded changes made."""

    def innermost_first(self, matches: list[Match]) -> list[Match]:
        """The order in which to edit, so that an outer match captures what inner ones became."""
        # Shortest first. A header's span ends at its colon, so its node gives the end instead.
        return sorted(matches, key=lambda match: self._tree.end(match.nodes[-1]) - match.start)

    def captured_texts(self, match: Match) -> dict[str, str]:
        """The mapping that a template function is called with."""
        captures = self._captures(match)
        texts = {name: self._filler.captured_text(capture) for name, capture in captures.items()}
        texts[WHOLE_MATCH] = self._overlay.read(match.span)
        return texts

    def _captures(self, match: Match) -> Captures:
        """What fills each hole of a template: the match's captures, and `$MATCH` for all of it.

        A header is not a node, so it gets no `$MATCH` here. Raises `RewriteError` if one of the
        pattern's holes has captured nothing because the matcher does not look where it stands.
        """
        captures = {}
        for name, hole in self._pattern.holes.items():
            if name not in match.captures:
                raise RewriteError(
                    f"{hole} captures nothing where it stands, as in a function's annotation or "
                    f"an import's dotted name: write that code out, or use $_\n{self._pattern}"
                )
            captures[name] = match.captures[name]
        if self._pattern.kind is SnippetKind.STATEMENTS:
            captures[WHOLE_MATCH] = Run.of_all(match.nodes, Separator.LINE_END)
        elif self._pattern.kind is SnippetKind.EXPRESSION:
            captures[WHOLE_MATCH] = match.first_node
        return captures

    def _matched_statements(self, match: Match) -> list[ast.stmt]:
        """The statements that a match consists of. For a header, the statement that it opens.

        An expression counts if it is a statement by itself, as a call can be. Any other expression
        raises `DriftError`.
        """
        if self._pattern.kind is not SnippetKind.EXPRESSION:
            return match.nodes
        parent = self._tree.parents[match.first_node]
        if not isinstance(parent, ast.Expr):
            line = self._tree.whole_lines(match.span)
            raise DriftError(
                f"the template is a statement, but the match is an expression within\n{quote(line)}"
            )
        return [parent]

    def _record_crowded(self, statements: list[ast.stmt]) -> None:
        """Add to `crowded` each of these statements that shares its line, as in `if a: b; c`."""
        for statement in statements:
            if layout.shares_line(self._tree, statement):
                self.crowded.append(statement)

    def _is_later_clause(self, node: ast.AST) -> bool:
        """Whether a node is an `elif` or an `except`, which cannot stand by itself."""
        return self._tree.is_elif(node) or isinstance(node, ast.ExceptHandler)


class Replacer(Splicer):
    """For `replace`. An empty template deletes the match."""

    needs_statements = False

    def __init__(self, pattern: Pattern, tree: Tree) -> None:
        super().__init__(pattern, tree)
        self._deleted: set[ast.stmt] = set()

    def edit(self, match: Match, template: Snippet) -> None:
        """Record the new text for one match, changing as little of the old text as possible.

        An empty template deletes the match. A template that differs from the pattern in only one
        expression replaces only that. Any other replaces the whole expression, header or
        statements.
        """
        captures = self._captures(match)
        if not template.nodes:
            self._delete(match)
        elif narrow := narrow_edit(self._pattern.snippet, template):
            node = match.counterparts[narrow.node]
            self._replace_expression(node, narrow.template, {**captures, WHOLE_MATCH: node})
        elif self._pattern.snippet.is_header != template.is_header:
            raise DriftError("a header can only take the place of a header, and keeps its block")
        elif self._is_expression_for_expression(match, template):
            self._replace_expression(match.first_node, template, captures)
        else:
            self._replace_lines(match, template, captures)

    def edited_text(self) -> str:
        if self._deleted:
            for block in blocks(self._tree):
                self._remove_deleted_from(block)
        return self._overlay.read_all()

    def _is_expression_for_expression(self, match: Match, template: Snippet) -> bool:
        """Whether to replace the match as an expression, and not as the lines of a statement."""
        both_are_expressions = self._pattern.kind is template.kind is SnippetKind.EXPRESSION
        if not both_are_expressions:
            return False
        is_statement = isinstance(self._tree.parents[match.first_node], ast.Expr)
        needs_lines = template.has_comment or "\n" in template.tree.text
        # Written as a statement, a template's comments and line breaks need no added parentheses.
        is_better_as_statement = is_statement and needs_lines
        return not is_better_as_statement

    def _replace_expression(self, node: ast.AST, template: Snippet, captures: Captures) -> None:
        """Put the filled template in the place of `node`, with the parentheses that it needs."""
        if "\n" in template.tree.text:  # `fill_statements` also indents the later lines.
            indent = self._tree.indent_of(node)
            text = self._filler.fill_statements(template, captures, indent)
            if template.has_comment:  # A final comment would swallow the code after `node`.
                text = f"({text}\n{indent})"
        else:
            text = self._filler.fill_expression(template, captures)
        span = self._tree.span(node)
        if text != self._overlay.read(span):  # Unchanged code must not gain parentheses.
            self._overlay.put(span, parentheses.fit(text, self._tree, node))

    def _replace_lines(self, match: Match, template: Snippet, captures: Captures) -> None:
        """Replace a header or whole statements with the filled template, at their indentation."""
        tree = self._tree
        statements = self._matched_statements(match)
        text = self._filler.fill_statements(template, captures, tree.indent_of(statements[0]))
        if not text:  # The template had only `$$$` holes, and they captured nothing.
            self._delete(match)
        elif template.is_header:
            self._overlay.put(match.span, text)
        else:
            has_block = any(is_compound(node) for node in template.nodes)
            # One simple statement can replace another even in the middle of `a; b; c`.
            cannot_share_line = "\n" in text or has_block or template.has_comment
            if cannot_share_line or len(statements) > 1:
                self._record_crowded(statements)
            self._overlay.put((tree.start(statements[0]), tree.end(statements[-1])), text)

    def _delete(self, match: Match) -> None:
        """Delete a header at once, or record statements for `edited_text` to delete.

        Only when all matches are known can it tell whether a block becomes empty and needs a
        `pass`.
        """
        if self._pattern.snippet.is_header:
            self._delete_header(match)
        else:
            statements = self._matched_statements(match)
            self._record_crowded(statements)
            self._deleted.update(statements)

    def _delete_header(self, match: Match) -> None:
        """Replace a compound statement by its own block, dedented: `if a: b` becomes `b`."""
        tree = self._tree
        statement = match.first_node
        has_later_clauses = len(blocks_of(statement)) > 1
        if has_later_clauses or self._is_later_clause(statement):
            raise DriftError("a header cannot be deleted from a statement with several clauses")
        self._record_crowded([statement.body[0]])
        if self.crowded:
            return  # The edit will be made again, once the block has lines of its own.
        next_line = tree.line_end(match.end) + 1
        block = self._overlay.read((next_line, tree.end(statement)))
        moved = layout.reindent(block, tree.indent_of(statement))
        self._overlay.put(tree.span(statement), moved.lstrip())

    def _remove_deleted_from(self, block: list[ast.stmt]) -> None:
        """Remove the lines of deleted statements. A block that loses them all gets a `pass`."""
        tree = self._tree
        deleted = [statement for statement in block if statement in self._deleted]
        for statement in deleted:
            text = ""
            if len(deleted) == len(block) and statement is block[0]:
                text = f"{tree.indent_of(statement)}pass\n"
            start, end = tree.span(statement)
            self._overlay.put((tree.line_start(start), tree.line_end(end) + 1), text)


class Remover(Replacer):
    """For `delete`, which replaces whole statements by an empty template."""

    needs_statements = True


class _Inserter(Splicer):
    """Adds lines next to a match, and leaves the match as it is."""

    edit_name: str  # For messages. Each subclass sets it.

    def __init__(self, pattern: Pattern, tree: Tree) -> None:
        super().__init__(pattern, tree)
        self._insertions: list[Replacement] = []

    def edited_text(self) -> str:
        return splice(self._tree.text, self._insertions)

    def _check(self, template: Snippet) -> None:
        """Raise `RewriteError` if the template is empty or a header, which cannot be inserted."""
        if not template.nodes or template.is_header:
            raise RewriteError(
                f"{self.edit_name}() needs whole statements:\n{quote(template.written)}"
            )

    def _insert_above(self, statement: ast.stmt, match: Match, template: Snippet) -> None:
        offset = self._tree.line_start(self._tree.start(statement))
        self._insert(offset, statement, match, template)

    def _insert_below(self, statement: ast.stmt, match: Match, template: Snippet) -> None:
        offset = self._tree.line_end(self._tree.end(statement)) + 1
        self._insert(offset, statement, match, template)

    def _insert(self, offset: int, neighbour: ast.stmt, match: Match, template: Snippet) -> None:
        """Insert the filled template as whole lines at `offset`, indented as `neighbour` is."""
        self._record_crowded([neighbour])
        indent = self._tree.indent_of(neighbour)
        if text := self._filler.fill_statements(template, self._captures(match), indent):
            self._insertions.append(insertion(offset, f"{indent}{text}\n"))


class Prepender(_Inserter):
    edit_name = "insert_before"

    def edit(self, match: Match, template: Snippet) -> None:
        self._check(template)
        if self._pattern.snippet.is_header and self._is_later_clause(match.first_node):
            raise DriftError("no statement can stand directly before `elif` or `except`")
        self._insert_above(self._matched_statements(match)[0], match, template)


class Appender(_Inserter):
    """After a header, the code goes to the start of its block, but below a docstring."""

    edit_name = "insert_after"
    enters_blocks = True

    def edit(self, match: Match, template: Snippet) -> None:
        """Insert below the matched statements or, for a header, at the start of its block."""
        self._check(template)
        node = match.first_node
        if not self._pattern.snippet.is_header:
            self._insert_below(self._matched_statements(match)[-1], match, template)
        elif isinstance(node, FunctionNode | ast.ClassDef) and ast.get_docstring(node) is not None:
            self._insert_below(node.body[0], match, template)  # The docstring must stay first.
        else:
            self._insert_above(node.body[0], match, template)
