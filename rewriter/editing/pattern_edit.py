"""An edit by pattern: which matches it takes, and what it says when their number is wrong."""

import ast
import re
from collections.abc import Callable

from rewriter.editing import layout, new_names, signature
from rewriter.editing.splicing import SharedLines, Splicer
from rewriter.editing.workpiece import Workpiece, one_line
from rewriter.errors import DriftError, RewriteError
from rewriter.model import Author, ByPattern, Count, LeftAlone
from rewriter.patterns import Match, Pattern, Snippet, pattern, snippet

_LISTED = 5


class PatternEdit:
    """Making one raises for what is wrong with the edit whatever code it meets."""

    def __init__(self, edit: ByPattern, template: str | Author, splicer: type[Splicer]) -> None:
        self.edit, self.template, self.splicer = edit, template, splicer
        self.wanted = pattern.read("the pattern", edit.pattern)
        if isinstance(template, str):
            _template(template, self.wanted, "if True:")
        for text in edit.unless:
            pattern.read("unless=", text)
        self.inside = pattern.read("inside=", edit.inside) if edit.inside else None
        if self.inside and self.inside.kind != "header":
            raise RewriteError(f"inside= takes a header, such as 'if $C:', not {edit.inside!r}")

    def __call__(self, work: Workpiece) -> str | None:
        """Make the edit, or say why it is not needed."""
        edit, wanted, tree = self.edit, self.wanted, work.tree
        matches, outside = self.matches(work)
        if hits := work.exempt(edit.unless):
            apart = [hit for hit in hits if not any(_overlap(hit, match) for match in matches)]
            matches = [m for m in matches if not any(_overlap(hit, m) for hit in hits)]
            if apart or not matches:
                return work.needs_nothing((apart or hits)[0])
        aliases = work.names.give(edit, tree) if matches else {}
        reasons: dict[int, str] = {}

        def choose(match: Match, captures: Callable[[], dict[str, str]]) -> Snippet | None:
            given = self.template
            text = given if isinstance(given, str) else _call(given, captures())
            if isinstance(text, LeftAlone):
                around = (parent for _, parent in tree.ancestors(match.nodes[0]))
                reasons[id(match)] = _reason(text, match.nodes[0], *around)
            if not isinstance(text, str):
                return None
            header = tree.text[slice(*match.span)] if wanted.kind == "header" else ""
            template = _template(text, wanted, header)
            self._check_cut(work, template, match)
            return new_names.renamed(template, aliases)

        work.matched |= bool(matches)
        try:
            text, left = self.splicer(wanted, tree).run(matches, choose)
        except SharedLines as crowded:
            work.advance(layout.spread(tree, crowded.statements, layout.step_of(tree)))
            return self(work)
        skipped = {id(match) for match in left}
        edited = [match for match in matches if id(match) not in skipped]
        if outside and isinstance(self.template, str):
            self._leave_outside(work, outside, edited)
        if not _allows(edit.count, len(edited)) and (edited or not edit.optional):
            raise self.miscount(work, edited, len(left))
        for match in sorted(left, key=lambda match: match.span):
            why = f"  # {reasons[id(match)]}" if id(match) in reasons else ""
            work.notes.append(f"{work.place(match.span)}: left alone: {work.code(match)}{why}")
        work.reasons += reasons.values()
        work.advance(text)
        return None

    def miscount(self, work: Workpiece, edited: list[Match], left: int) -> DriftError:
        """The error for a wrong number of matches."""
        from rewriter.patterns.nearest import nearest

        edit, wanted = self.edit, self.wanted
        inside = f" inside `{one_line(edit.inside)}`" if edit.inside else ""
        many = f"{len(edited)} match{'es' * (len(edited) > 1)}{inside}, not count={edit.count},"
        lines = [f"{work.name} has {many if edited else f'no match{inside}'} for", str(wanted)]
        if edited:
            for match in edited[:_LISTED]:
                lines += (f"at {work.place(match.span)}", work.lines(match.span))
        elif left:
            lines.append(f"its template function left {left} alone")
        elif elsewhere := wanted.search(work.tree):
            why = "not inside that header" if inside else "only as part of a statement"
            span = elsewhere[0].span
            lines += (f"it is at {work.place(span)}, but {why}", work.lines(span))
        else:
            work.unmatched = edit.pattern
            if any(edit.pattern.strip() in text for text in snippet.PROSE.findall(work.tree.text)):
                lines.append("that text is in a string or a comment, where nothing matches")
            for candidate in nearest(wanted, work.tree):
                lines += (f"nearest, {work.place(candidate.span)}", candidate.shown)
        return DriftError("\n".join(lines))

    def matches(self, work: Workpiece) -> tuple[list[Match], list[Match]]:
        """The matches in the body, and those in the decorators or the signature."""
        tree, kind = work.tree, self.wanted.kind
        if self.splicer.enters_blocks and self._is_any_def():  # The start of the function itself.
            return [Match([tree.function], tree.header(tree.function), {})], []
        matches = self.wanted.search(tree)
        if self.inside:
            inner = {each for header in self.inside.search(tree) for each in header.nodes[0].body}
            matches = [m for m in matches if any(n in inner for n, _ in tree.ancestors(m.nodes[0]))]
        is_within = self.splicer.enters_blocks and kind == "header"  # Also for the `def` line.
        outside = [m for m in matches if not is_within and signature.advice_for(tree, m.nodes[0])]
        matches = [m for m in matches if not any(m is other for other in outside)]
        if kind == "expression" and self.splicer.needs_statements:
            matches = [m for m in matches if isinstance(tree.parents[m.nodes[0]], ast.Expr)]
        return matches, outside

    def _is_any_def(self) -> bool:
        is_plain = self.edit.count == 1 and not self.inside
        return is_plain and re.sub(r"\s", "", str(self.wanted)) == "def$_($$$_):"

    def _check_cut(self, work: Workpiece, template: Snippet, match: Match) -> None:
        """Pasted as text, such a template's later lines would have left the block of the match."""
        indent = template.tree.indent
        is_shallower = len(indent) < len(work.tree.indent_of(match.nodes[0]))
        if template.was_cut and is_shallower and indent != self.wanted.snippet.tree.indent:
            raise DriftError(
                "the template's later lines are indented less than the match, "
                f"{work.place(match.span)}: indent its first line like them to keep them in that "
                "block, or match the whole block to put code after it"
            )

    def _leave_outside(self, work: Workpiece, outside: list[Match], edited: list[Match]) -> None:
        evaluated = [m for m in outside if not signature.is_annotation(work.tree, m.nodes[0])]
        if (not edited and not self.edit.optional) or (evaluated and self.edit.count == "all"):
            work.matched = True
            match = (evaluated or outside)[0]
            raise DriftError(
                f"{work.name} has a match outside its body, {work.place(match.span)}\n"
                f"{work.lines(match.span)}\n{signature.advice_for(work.tree, match.nodes[0])}"
            )
        for match in evaluated:
            work.notes.append(f"{work.place(match.span)}: outside the body: {work.code(match)}")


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


def _call(function: Author, captures: dict[str, str]) -> str | LeftAlone | None:
    try:
        text = function.value(captures)
    except Exception as error:
        raise RewriteError(f"the template function {function!r} raised {error!r}") from error
    if text is not None and not isinstance(text, str | LeftAlone):
        raise RewriteError(f"the template function {function!r} gave {text!r}, not text or None")
    return text


def _reason(left: LeftAlone, *nodes: ast.AST) -> str:
    try:
        reason = left.reason if isinstance(left.reason, str) else left.reason(*nodes)
    except Exception as error:
        raise RewriteError(f"the reason {Author(left.reason)!r} raised {error!r}") from error
    return " ".join(str(reason).split())


def _allows(count: Count, found: int) -> bool:
    if isinstance(count, range):
        return found in count
    return count in (found, "any") or (count == "all" and found > 0)


def _overlap(one: Match, other: Match) -> bool:
    return one.span[0] < other.span[1] and other.span[0] < one.span[1]
