"""Applying one part of a transform to one function's text."""

import ast
import re
from collections.abc import Callable
from functools import cached_property

from rewriter.edit import layout, naming, pattern, signature, snippet
from rewriter.edit.draft import Draft
from rewriter.edit.pattern import Match, Pattern
from rewriter.edit.snippet import Snippet, quote
from rewriter.edit.splicing import SharedLines, Splicer
from rewriter.edit.tree import Span, Tree
from rewriter.edits import Count, Edit, Live
from rewriter.errors import DriftError, RewriteError
from rewriter.locate.function import Function
from rewriter.locate.source import split_lines
from rewriter.transform import Part

_LISTED = 5


def validate(part: Part) -> None:
    """Raise for what is wrong with a part whatever code it meets."""
    for what, texts in (("unless=", part._unless), ("where=", part._where)):
        for text in texts:
            pattern.read(what, text)
    for edit in part._edits:
        naming.imports_of(edit)
        if edit.kind == "add_parameter":
            signature.read_parameter(edit.pattern, {})
        elif edit.pattern:
            wanted = pattern.read("the pattern", edit.pattern)
            if isinstance(edit.template, str):
                _template(edit.template, wanted, "if True:")
            for text in edit.unless:
                pattern.read("unless=", text)
            if edit.inside and pattern.read("inside=", edit.inside).kind != "header":
                raise RewriteError(f"inside= takes a header, such as 'if $C:', not {edit.inside!r}")


class Editor:
    """Raises `DriftError` when the part does not fit. Its attributes tell how far it came."""

    def __init__(self, function: Function, draft: Draft) -> None:
        self.function, self.start = function, draft
        self.name = function.definition.qualname
        self.tree = Tree(draft.text)
        self.names = naming.Names(function, draft)
        self.notes: list[str] = []
        self.parameters: list[signature.Parameter] = []
        self.matched = False  # Whether an edit or `unless` matched anything.
        self.unmatched: str | None = None  # The pattern that was found too few times.

    def apply(self, part: Part) -> Draft | str:
        """The new draft, or the reason why the function needs nothing."""
        if part._where and not self._is_relevant(part._where):
            listed = " or ".join(f"`{_one_line(text)}`" for text in part._where)
            owner = self.name.rpartition(".")[0] or self.name
            return f"{owner} has no {listed}"
        if hits := self._search_all("unless=", part._unless):
            self.matched = True
            return self._needs_nothing(hits[0])
        reasons = [self._edit(index, edit) for index, edit in enumerate(part._edits)]
        if not self.matched and all(edit.optional for edit in part._edits):
            raise self._too_few(part._edits[0], [])
        if self.tree.text == self.start.text:
            return next(filter(None, reasons), f"the edits find nothing to change in {self.name}")
        return self.names.draft(self.tree.text)

    def _edit(self, index: int, edit: Edit) -> str | None:
        """Make one edit, or say why it is not needed."""
        if edit.kind == "add_parameter":
            aliases = self.names.give(index, edit, self.tree)
            self.parameters.append(signature.read_parameter(edit.pattern, aliases))
            self._advance(signature.with_parameter(self.tree, self.parameters[-1]), check=False)
        elif edit.kind == "wrap":
            self._advance(signature.with_wrapper_comment(self.tree, repr(edit.template)))
        elif edit.kind == "transformer":
            from rewriter.edit.transformer import transformed

            assert isinstance(edit.template, Live)
            text = transformed(self.tree, edit.template.value)
            if text == self.tree.text:
                raise DriftError(f"{edit} changes nothing in {self.name}")
            self.matched = True
            self._advance(text)
        else:
            return self._splice(index, edit)
        return None

    def _splice(self, index: int, edit: Edit) -> str | None:
        wanted = pattern.read("the pattern", edit.pattern)
        matches, outside = self._matches(edit, wanted)
        if hits := self._search_all("unless=", edit.unless):
            self.matched = True
            apart = [hit for hit in hits if not any(_overlap(hit, match) for match in matches)]
            matches = [m for m in matches if not any(_overlap(hit, m) for hit in hits)]
            if apart or not matches:
                return self._needs_nothing((apart or hits)[0])
        aliases = self.names.give(index, edit, self.tree) if matches else {}

        def choose(match: Match, captures: Callable[[], dict[str, str]]) -> Snippet | None:
            text = (
                edit.template
                if isinstance(edit.template, str)
                else _call(edit.template, captures())
            )
            if text is None:
                return None
            header = self.tree.text[slice(*match.span)] if wanted.kind == "header" else ""
            template = _template(text, wanted, header)
            self._check_cut(template, wanted.snippet, match)
            return naming.renamed(template, aliases)

        self.matched |= bool(matches)
        try:
            text, left = Splicer(edit.kind, wanted, self.tree).run(matches, choose)
        except SharedLines as crowded:
            self._advance(layout.spread(self.tree, crowded.statements, layout.step_of(self.tree)))
            return self._splice(index, edit)
        skipped = {id(match) for match in left}
        edited = [match for match in matches if id(match) not in skipped]
        if outside and isinstance(edit.template, str):
            self._leave_outside(edit, outside, edited)
        if not _allows(edit.times, len(edited)) and (edited or not edit.optional):
            raise self._too_few(edit, edited, left)
        for match in sorted(left, key=lambda match: match.span):
            self.notes.append(f"{self._place(match)}: left alone: {self._code(match)}")
        self._advance(text)
        return None

    def _matches(self, edit: Edit, wanted: Pattern) -> tuple[list[Match], list[Match]]:
        """The matches in the body, and those in the decorators or the signature."""
        tree = self.tree
        matches = wanted.search(tree)
        if edit.inside:
            headers = pattern.read("inside=", edit.inside).search(tree)
            inner = {statement for header in headers for statement in header.nodes[0].body}
            matches = [m for m in matches if any(n in inner for n, _ in tree.ancestors(m.nodes[0]))]
        outside = [m for m in matches if signature.advice_for(tree, m.nodes[0])]
        if edit.kind == "insert_after" and wanted.kind == "header":
            outside = []  # After the function's own `def` line is the start of its body.
        matches = [m for m in matches if not any(m is other for other in outside)]
        if edit.kind != "replace" and wanted.kind == "expression":
            matches = [m for m in matches if isinstance(tree.parents[m.nodes[0]], ast.Expr)]
        return matches, outside

    def _check_cut(self, template: Snippet, wanted: Snippet, match: Match) -> None:
        """Pasted as text, such a template's later lines would have left the block of the match."""
        indent = template.tree.indent
        is_shallower = len(indent) < len(self.tree.indent_of(match.nodes[0]))
        if template.was_cut and is_shallower and indent != wanted.tree.indent:
            raise DriftError(
                f"the template's later lines are indented less than the match, {self._place(match)}"
                ": indent its first line like them to keep them in that block, or match the "
                "whole block to put code after it"
            )

    def _leave_outside(self, edit: Edit, outside: list[Match], edited: list[Match]) -> None:
        evaluated = [m for m in outside if not signature.is_annotation(self.tree, m.nodes[0])]
        if (not edited and not edit.optional) or (evaluated and edit.times == "all"):
            self.matched = True
            match = (evaluated or outside)[0]
            advice = signature.advice_for(self.tree, match.nodes[0])
            raise DriftError(
                f"{self.name} has a match outside its body, {self._place(match)}\n"
                f"{self._lines(match.span)}\n{advice}"
            )
        for match in evaluated:
            self.notes.append(f"{self._place(match)}: outside the body: {self._code(match)}")

    def _advance(self, text: str, check: bool = True) -> None:
        if text == self.tree.text:
            return
        try:
            edited = Tree(text)
        except SyntaxError as error:
            raise DriftError(
                f"the edited {self.name} does not compile: {error.msg}\n{quote(error.text or '')}"
            ) from None
        if not edited.body:
            raise DriftError(f"the edit removes {self.name} itself")
        if check:
            signature.check_unchanged(self.tree, edited)
        self.tree = edited
        vars(self).pop("_stock_line", None)

    def _search_all(self, what: str, texts: tuple[str, ...]) -> list[Match]:
        return [match for text in texts for match in pattern.read(what, text).search(self.tree)]

    def _is_relevant(self, where: tuple[str, ...]) -> bool:
        around = Tree(self.function.excerpt(self.function.definition.context))
        return any(pattern.read("where=", text).search(around) for text in where)

    def _needs_nothing(self, hit: Match) -> str:
        return f"{self.name} has `{self._code(hit)}`, {self._place(hit)}"

    def _too_few(
        self, edit: Edit, edited: list[Match], left: list[Match] | None = None
    ) -> DriftError:
        """The error for a wrong number of matches."""
        from rewriter.edit.nearest import nearest

        wanted = pattern.read("the pattern", edit.pattern)
        inside = f" inside `{_one_line(edit.inside)}`" if edit.inside else ""
        if edited:
            found = (
                f"{len(edited)} match{'es' * (len(edited) > 1)}{inside}, not count={edit.times},"
            )
            lines = [f"{self.name} has {found} for", str(wanted)]
            for match in edited[:_LISTED]:
                lines += (f"at {self._place(match)}", self._lines(match.span))
            return DriftError("\n".join(lines))
        lines = [f"{self.name} has no match{inside} for", str(wanted)]
        if left:
            lines.append(f"its template function left {len(left)} alone")
        elif elsewhere := wanted.search(self.tree):
            why = "not inside that header" if inside else "only as part of a statement"
            lines += (
                f"it is at {self._place(elsewhere[0])}, but {why}",
                self._lines(elsewhere[0].span),
            )
        else:
            self.unmatched = edit.pattern
            prose = re.findall(snippet.STRING_OR_COMMENT, self.tree.text, re.DOTALL)
            if any(edit.pattern.strip() in text for text in prose):
                lines.append("that text is in a string or a comment, where nothing matches")
            for candidate in nearest(wanted, self.tree):
                lines += (f"nearest, {self._place_at(candidate.span[0])}", candidate.shown)
        return DriftError("\n".join(lines))

    def _place(self, match: Match) -> str:
        return self._place_at(match.span[0])

    def _place_at(self, offset: int) -> str:
        line = self._stock_line(self.tree.text.count("\n", 0, offset))
        return f"{self.function.source.name}:{self.function.line + line}"

    @cached_property
    def _stock_line(self) -> Callable[[int], int]:
        from rewriter.edit.alignment import Alignment

        return Alignment(split_lines(self.function.text), split_lines(self.tree.text)).old_line

    def _code(self, match: Match) -> str:
        return _one_line(self.tree.text[slice(*match.span)])

    def _lines(self, span: Span) -> str:
        lines = self.tree.text[self.tree.line_start(span[0]) : self.tree.line_end(span[1])]
        return quote("\n".join(lines.split("\n")[: 2 * _LISTED]))


def _template(text: str, wanted: Pattern, header: str) -> Snippet:
    if wanted.kind == "header":  # A header is no node that a hole could hold, so it is written out.
        text = re.sub(r"(?m)^([ \t]*)\$MATCH[ \t]*$", lambda m: m[1] + header, text)
    template = snippet.read("the template", text)
    for hole in template.holes.values():
        is_match = hole.name == "MATCH" and wanted.kind != "header"
        if not is_match and wanted.holes.get(hole.name) != hole:
            has = ", ".join(map(str, wanted.holes.values())) or "no hole that captures"
            raise RewriteError(f"the template uses {hole}, but its pattern has {has}")
    return template


def _call(function: Live, captures: dict[str, str]) -> str | None:
    try:
        text = function.value(captures)
    except Exception as error:
        raise RewriteError(f"the template function {function!r} raised {error!r}") from error
    if text is not None and not isinstance(text, str):
        raise RewriteError(f"the template function {function!r} gave {text!r}, not text or None")
    return text


def _allows(count: Count, found: int) -> bool:
    if isinstance(count, range):
        return found in count
    return found > 0 if count == "all" else found == count


def _overlap(one: Match, other: Match) -> bool:
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]


def _one_line(code: str) -> str:
    bare = re.sub(
        snippet.STRING_OR_COMMENT, lambda m: m[0] * (m[0][0] != "#"), code, flags=re.DOTALL
    )
    line = " ".join(bare.split())
    return line if len(line) <= 200 else f"{line[:197]}..."
