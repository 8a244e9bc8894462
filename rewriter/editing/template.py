"""Filling a template's holes with what a pattern captured."""

import ast
from collections.abc import Mapping

from rewriter.editing import layout, parentheses
from rewriter.editing.empty_runs import without_empty_runs
from rewriter.editing.overlay import Overlay
from rewriter.errors import DriftError
from rewriter.patterns import (
    Capture,
    Hole,
    Replacement,
    Run,
    Separator,
    Snippet,
    Tree,
    sequences,
    snippet,
    splice,
    tokens,
)
from rewriter.patterns.holes import is_list_item, span_with_unpacking

Captures = Mapping[str, Capture]


class Filler:
    """Fills templates with code from one function, as the edits so far have left that code.

    Below, `place` is the node of a hole in the template's `tree`. `bracketed` says that the caller
    will put the result in parentheses if it has a line break that needs them.
    """

    def __init__(self, function: Tree, overlay: Overlay) -> None:
        self._function = function
        self._overlay = overlay
        self._one_level = layout.one_level_of(function)

    def text(self, capture: Capture) -> str:
        """The code that a hole captured: a name, one node, or a run of items or statements."""
        if isinstance(capture, str):
            return capture
        if not isinstance(capture, Run):
            return self._overlay.read(self._function.span(capture))
        if capture.is_empty:
            return ""
        start, _ = sequences.span(self._function, capture.taken[0])
        _, end = sequences.span(self._function, capture.taken[-1])
        text = self._overlay.read((start, end))
        return text if capture.separator is Separator.LINE_END else parentheses.balanced(text)

    def expression(self, template: Snippet, captures: Captures) -> str:
        """The filled expression, which may still need parentheses for its place."""
        template = without_empty_runs(template, captures)
        found = tokens(template.tree.text)
        if not found:
            raise DriftError("the template is empty once its empty $$$ holes are left out")
        filled = self._fill(template, captures, bracketed=True)
        # Blanks and comments around the expression are cut off, since more code may follow it.
        before = template.tree.text[: found[0].start()]
        after = template.tree.text[found[-1].end() :]
        return filled.removeprefix(before).removesuffix(after)

    def statements(self, template: Snippet, captures: Captures, indent: str) -> str:
        """The filled statements or header. All lines but the first are moved to `indent`."""
        template = without_empty_runs(template, captures)
        if not template.nodes:
            return ""
        moved = layout.reindent(template.tree.text, indent, self._one_level)
        template = snippet.read("the template", template.without_stand_in(moved))
        filled = self._fill(template, captures, bracketed=False)
        return template.without_stand_in(filled.lstrip())

    def _fill(self, template: Snippet, captures: Captures, bracketed: bool) -> str:
        """The template's text with each hole replaced by its capture, fitted to that place."""
        tree = template.tree
        replacements = []
        for span, hole in template.holes.items():
            capture = captures[hole.name]
            place = template.names.get(span)
            if place is None:  # It is no expression, but a name such as an attribute's.
                text = self._as_name(hole, capture)
            elif not isinstance(capture, Run):
                text = parentheses.fit(self.text(capture), tree, place, bracketed)
            elif capture.separator is Separator.LINE_END:
                text = self._as_statements(hole, capture, tree, place)
            else:
                text = self._as_items(hole, capture, tree, place, bracketed)
                span = span_with_unpacking(tree.text, span)
            replacements.append(Replacement(*span, text))
        return splice(tree.text, replacements)

    def _as_name(self, hole: Hole, capture: Capture) -> str:
        text = self.text(capture)
        if not text.isidentifier():
            raise DriftError(f"{hole} stands where a name must, but it captured `{text}`")
        return text

    def _as_statements(self, hole: Hole, run: Run, tree: Tree, place: ast.Name) -> str:
        """A run of statements, moved to the indentation of its hole."""
        statement = tree.parents[place]
        if not isinstance(statement, ast.Expr):
            raise DriftError(f"{hole} holds statements, but stands where an expression must")
        text = self.text(run)
        old_indent = self._function.indent_of(run.taken[0])
        new_indent = tree.indent_of(statement)
        if old_indent == new_indent:
            return text
        # The text starts at its first word, and the hole's line has its indentation already.
        return layout.reindent(old_indent + text, new_indent).lstrip()

    def _as_items(self, hole: Hole, run: Run, tree: Tree, place: ast.Name, bracketed: bool) -> str:
        """A run of arguments, elements or operands. It keeps its layout wherever it can."""
        text = self.text(run)
        parent = tree.parents[place]
        if not is_list_item(place, parent):  # Then it must be one expression, as operands are.
            if run.separator is Separator.COMMA and len(run.taken) > 1:
                raise DriftError(f"{hole} holds several items, but stands where only one can")
            return parentheses.fit(text, tree, place, bracketed)

        separator = sequences.separator(parent)
        if separator is not run.separator:  # As when arguments become operands of `or`.
            return self._joined(run, separator)
        # The run has line breaks, and its new place has no brackets that would allow them.
        if parentheses.has_loose_line_end(text) and not parentheses.is_bracketed(tree, place):
            if separator is Separator.COMMA:  # Parentheses around them all would make a tuple.
                return self._joined(run, separator)
            return text if bracketed else f"({text})"
        if any(isinstance(item, ast.Tuple | ast.NamedExpr) for item in run.taken):
            return self._joined(run, separator)  # They may be bare, as in `x[a,]` or `f(a := 1)`.
        return text

    def _joined(self, run: Run, separator: Separator) -> str:
        """The items of a run written out one by one, each with the parentheses that it needs."""
        texts = [self.text(Run.of_all([item], run.separator)) for item in run.taken]
        joint = ", " if separator is Separator.COMMA else f" {separator} "
        return joint.join(parentheses.as_item(text, separator) for text in texts)
