"""Filling a template's holes with what a pattern captured."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

from rewriter.editing import layout, parentheses
from rewriter.errors import DriftError
from rewriter.patterns import Capture, Run, Snippet, Span, Tree, run_in, sequences, snippet
from rewriter.patterns.tree import BLOCKS, splice

_NEXT = re.compile(r"\s*(?:,|\bor\b|\band\b)[ \t]*(?:\n\s*)?")
_PREVIOUS = re.compile(r"\s*(?:,|\bor\b|\band\b)\s*\Z")


class Filler:
    def __init__(self, code: Tree, step: str, read: Callable[[Span], str]) -> None:
        """`read` gives a span of the code, with the edits already made inside it."""
        self.code, self.step, self.read = code, step, read

    def text(self, capture: Capture) -> str:
        """A capture as the source has it."""
        if isinstance(capture, str):
            return capture
        if not isinstance(capture, Run):
            return self.read(self.code.span(capture))
        if capture.start == capture.end:
            return ""
        first, last = capture.items[capture.start], capture.items[capture.end - 1]
        text = self.read((sequences.span(self.code, first)[0], sequences.span(self.code, last)[1]))
        return text if capture.separator == "\n" else parentheses.balanced(text)

    def expression(self, template: Snippet, captures: Mapping[str, Capture]) -> str:
        """The filled expression, which may still need parentheses for its place."""
        template = _without_empty_runs(template, captures)
        found = snippet.tokens(template.tree.text)
        if not found:
            raise DriftError("the template is empty once its empty $$$ holes are left out")
        filled = self._fill(template, captures, bracketed=True)
        after = len(template.tree.text) - found[-1].end()  # A comment cannot end an expression.
        return filled[found[0].start() : len(filled) - after]

    def statements(self, template: Snippet, captures: Mapping[str, Capture], indent: str) -> str:
        """The filled statements or header at `indent`, less that of the first line."""
        template = _without_empty_runs(template, captures)
        if not template.nodes:
            return ""
        placed = layout.reindent(template.tree.text, indent, self.step)
        if template.kind == "header":
            placed = placed.removesuffix(" pass")
        template = snippet.read("the template", placed)
        filled = self._fill(template, captures, bracketed=False).lstrip()
        return filled.removesuffix(" pass") if template.kind == "header" else filled

    def _fill(self, template: Snippet, captures: Mapping[str, Capture], bracketed: bool) -> str:
        tree = template.tree
        names = _names(tree)
        changes = []
        for span, hole in template.holes.items():
            capture, place = captures[hole.name], names.get(span)
            start, end = span
            text = self.text(capture)
            if place is None:
                if not text.isidentifier():
                    raise DriftError(f"{hole} stands where a name must, but it captured `{text}`")
            elif isinstance(capture, Run):
                text = self._run(hole, capture, tree, place, bracketed)
                start -= 2 * (tree.text[start - 2 : start] == "**" and hole.is_run)
            else:
                text = parentheses.fit(text, tree, place, bracketed)
            changes.append((start, end, text))
        return splice(tree.text, changes)

    def _run(self, hole: object, run: Run, tree: Tree, place: ast.Name, bracketed: bool) -> str:
        text, holder = self.text(run), tree.parents[place]
        if run.separator == "\n":
            if not isinstance(holder, ast.Expr):
                raise DriftError(f"{hole} holds statements, but stands where an expression must")
            was, indent = self.code.indent_of(run.items[run.start]), tree.indent_of(holder)
            return text if was == indent else layout.reindent(was + text, indent).lstrip()
        joint = sequences.separator(holder)
        if run.separator != "," and not _lists(holder, place):
            return parentheses.fit(text, tree, place, bracketed)
        if not _lists(holder, place):
            if len(run.taken) > 1:
                raise DriftError(f"{hole} holds several items, but stands where only one can")
            return parentheses.fit(text, tree, place, bracketed)
        loose = parentheses.has_loose_line_end(text)
        if joint == run.separator and not (loose and not parentheses.is_bracketed(tree, place)):
            if not any(isinstance(item, ast.Tuple | ast.NamedExpr) for item in run.taken):
                return text
        elif joint == run.separator != ",":
            return text if bracketed else f"({text})"
        items = (self.text(Run([item], 0, 1, run.separator)) for item in run.taken)
        glue = ", " if joint == "," else f" {joint} "
        return glue.join(parentheses.item(item, joint) for item in items)


def _names(tree: Tree) -> dict[Span, ast.Name]:
    return {tree.span(node): node for node in tree.parents if isinstance(node, ast.Name)}


def _lists(holder: ast.AST, place: ast.AST) -> bool:
    """Whether `place` is one of a list of items in `holder`."""
    if isinstance(holder, ast.keyword | ast.withitem):
        return bool(run_in(holder))
    if isinstance(holder, ast.Call | ast.Subscript):
        return place not in (getattr(holder, "func", None), getattr(holder, "value", None))
    return isinstance(holder, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BoolOp | ast.Delete)


def _without_empty_runs(template: Snippet, captures: Mapping[str, Capture]) -> Snippet:
    for span, hole in template.holes.items():
        capture = captures[hole.name]
        if isinstance(capture, Run) and capture.start == capture.end:
            shorter = snippet.read("the template", _drop(template, span, capture))
            return _without_empty_runs(shorter, captures)
    return template


def _drop(template: Snippet, span: Span, run: Run) -> str:
    """The template's text without one hole and the separator that goes with it."""
    tree = template.tree
    text = tree.text.removesuffix(" pass") if template.kind == "header" else tree.text
    place = _names(tree).get(span)
    holder: Any = tree.parents.get(place)  # type: ignore[arg-type]
    start, end = span
    if isinstance(holder, ast.Expr):
        owner = tree.parents[holder]
        if owner is not tree.root and [holder] in (getattr(owner, f, None) for f in BLOCKS):
            return splice(text, [(start, end, "pass")])
        return splice(text, [(tree.line_start(start), tree.line_end(end) + 1, "")])
    if place is None or not _lists(holder, place):
        raise DriftError(f"{template.holes[span]} is empty, but stands where code must")
    start -= 2 * (text[start - 2 : start] == "**")
    if isinstance(holder, ast.Tuple) and len(holder.elts) <= 2:
        # A tuple needs its comma with one element, and its parentheses with none.
        rest = "".join(f"{tree.code(e)}," for e in holder.elts if e is not place)
        is_index = isinstance(tree.parents[holder], ast.Subscript) and rest
        return splice(text, [(*tree.span(holder), rest if is_index else f"({rest})")])
    if isinstance(holder, ast.Set) and len(holder.elts) == 1:
        from_dict = all(isinstance(item, tuple) for item in run.items)
        return splice(text, [(*tree.span(holder), "{}" if from_dict else "{*()}")])
    if following := _NEXT.match(text, end):
        is_last = isinstance(holder, ast.BoolOp) and place is holder.values[-1]
        if not is_last:
            return splice(text, [(start, following.end(), "")])
    preceding = _PREVIOUS.search(text, 0, start)
    return splice(text, [(preceding.start() if preceding else start, end, "")])
