"""Filling a template's holes with what a pattern captured.

Throughout, `tree` is the template's tree, and `place` is the node of a hole in it. A `Run` is what
a `$$$` hole captured. `caller_brackets` says that the caller will put the whole result in
parentheses if it has a line break that needs them, so that none are added for that reason here.
"""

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
    """Fills templates with code from one function, as the edits so far have left that code."""

    def __init__(self, function: Tree, overlay: Overlay) -> None:
        self._function = function
        self._overlay = overlay
        self._level_blanks = layout.blanks_per_level(function)

    def captured_text(self, capture: Capture) -> str:
        """The code that a hole captured: a name, one node, or a run of items or statements.

        It is read through the overlay, and so includes the edits of matches nested in it.
        """
        if isinstance(capture, str):
            return capture
        if not isinstance(capture, Run):
            return self._overlay.read(self._function.span(capture))
        if capture.is_empty:
            return ""
        start, _ = sequences.span(self._function, capture.taken[0])
        _, end = sequences.span(self._function, capture.taken[-1])
        text = self._overlay.read((start, end))
        if capture.separator is Separator.LINE_END:  # It is a run of statements.
            return text
        return parentheses.balanced(text)

    def fill_expression(self, template: Snippet, captures: Captures) -> str:
        """The text of a filled expression. The caller adds the parentheses that its place needs."""
        template = without_empty_runs(template, captures)
        all_tokens = tokens(template.tree.text)
        if not all_tokens:
            raise DriftError("the template is empty once its empty $$$ holes are left out")
        filled = self._fill(template, captures, caller_brackets=True)
        # Blanks and comments around the expression are cut off, since more code may follow it.
        before = template.tree.text[: all_tokens[0].start()]
        after = template.tree.text[all_tokens[-1].end() :]
        return filled.removeprefix(before).removesuffix(after)

    def fill_statements(self, template: Snippet, captures: Captures, indent: str) -> str:
        """The text of filled statements or a filled header, to stand at the indentation `indent`.

        The first line comes without indentation, since it continues a line that has it. The result
        is empty if the template has only `$$$` holes that captured nothing.
        """
        template = without_empty_runs(template, captures)
        if not template.nodes:
            return ""
        # Indent before filling, since the captured code is already indented for the function.
        moved = layout.reindent(template.tree.text, indent, self._level_blanks)
        template = snippet.read("the template", template.without_stand_in(moved))
        filled = self._fill(template, captures, caller_brackets=False)
        return template.without_stand_in(filled.lstrip())

    def _fill(self, template: Snippet, captures: Captures, caller_brackets: bool) -> str:
        """The template's text with each hole replaced by its capture, fitted to that place."""
        tree = template.tree
        replacements = []
        for span, hole in template.holes.items():
            capture = captures[hole.name]
            place = template.names.get(span)
            if place is None:  # The hole is a bare name, as in `x.$NAME`, and not an expression.
                text = self._as_name(hole, capture)
            elif not isinstance(capture, Run):  # One expression.
                text = parentheses.fit(self.captured_text(capture), tree, place, caller_brackets)
            elif capture.separator is Separator.LINE_END:
                text = self._as_statements(hole, capture, tree, place)
            else:  # A run of arguments, elements or operands.
                text = self._as_items(hole, capture, tree, place, caller_brackets)
                span = span_with_unpacking(tree.text, span)
            replacements.append(Replacement(*span, text))
        return splice(tree.text, replacements)

    def _as_name(self, hole: Hole, capture: Capture) -> str:
        text = self.captured_text(capture)
        if not text.isidentifier():
            raise DriftError(f"{hole} stands where a name must, but it captured `{text}`")
        return text

    def _as_statements(self, hole: Hole, run: Run, tree: Tree, place: ast.Name) -> str:
        """The text of a run of statements, reindented to where its hole stands in the template."""
        statement = tree.parents[place]
        if not isinstance(statement, ast.Expr):
            raise DriftError(f"{hole} holds statements, but stands where an expression must")
        text = self.captured_text(run)
        old_indent = self._function.indent_of(run.taken[0])
        new_indent = tree.indent_of(statement)
        if old_indent == new_indent:
            return text
        # The captured text lacks its first indentation, so that is added for reindenting. It is
        # stripped again because the hole's line in the template is already indented.
        return layout.reindent(old_indent + text, new_indent).lstrip()

    def _as_items(
        self, hole: Hole, run: Run, tree: Tree, place: ast.Name, caller_brackets: bool
    ) -> str:
        """The text of a run of arguments, elements or operands, to stand at the hole `place`.

        The run keeps its original layout if that is valid there. Otherwise its items are joined
        anew.
        """
        text = self.captured_text(run)
        parent = tree.parents[place]
        if not is_list_item(place, parent):
            # Only one expression can stand here. Operands such as `a or b` are one, `a, b` is not.
            if run.separator is Separator.COMMA and len(run.taken) > 1:
                raise DriftError(f"{hole} holds several items, but stands where only one can")
            return parentheses.fit(text, tree, place, caller_brackets)

        separator = sequences.separator(parent)
        if separator is not run.separator:  # As when arguments become operands of `or`.
            return self._joined(run, separator)
        # The run has line breaks, and its new place has no brackets that would allow them.
        if parentheses.has_loose_line_end(text) and not parentheses.is_bracketed(tree, place):
            if separator is Separator.COMMA:  # Parentheses around them all would make a tuple.
                return self._joined(run, separator)
            return text if caller_brackets else f"({text})"
        if any(isinstance(item, ast.Tuple | ast.NamedExpr) for item in run.taken):
            # These may lack the parentheses that they need here, as in `x[a,]` or `f(a := 1)`.
            return self._joined(run, separator)
        return text

    def _joined(self, run: Run, separator: Separator) -> str:
        """The items of a run written out one by one, each with the parentheses that it needs."""
        texts = [self.captured_text(Run.of_all([item], run.separator)) for item in run.taken]
        joint = ", " if separator is Separator.COMMA else f" {separator} "
        return joint.join(parentheses.as_item(text, separator) for text in texts)
