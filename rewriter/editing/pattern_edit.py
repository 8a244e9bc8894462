"""An edit by pattern: which matches it takes, and which template each of them gets."""

import ast
import re
from dataclasses import dataclass

from rewriter.editing import def_line, layout, miscount, new_names
from rewriter.editing.splicers import Splicer
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import DriftError, RewriteError
from rewriter.model import Author, ByPattern, Count, LeftAlone
from rewriter.patterns import WHOLE_MATCH, Match, Snippet, SnippetKind, Tree, pattern, snippet

_ANY_DEF = "def$_($$$_):"  # The pattern `def $_($$$_):`, without its blanks.
_ANY_HEADER = "if True:"  # It stands for the match while a template is only being checked.
_MATCH_ON_OWN_LINE = re.compile(r"^(?P<indent>[ \t]*)\$MATCH[ \t]*$", re.MULTILINE)

# The matches that a template function did not edit, each with its reason if it gave one.
_Reasons = dict[Match, str | None]


@dataclass(frozen=True)
class Matches:
    """A pattern's matches in one function."""

    editable: list[Match]
    outside_body: list[Match]  # In the decorators or the `def` line.


class PatternEdit:
    """The action for `replace`, `insert_before`, `insert_after` and `delete`."""

    def __init__(self, edit: ByPattern, template: str | Author, splicer: type[Splicer]) -> None:
        """Raises for what is wrong with the edit whatever code it meets."""
        self.edit = edit
        self._template = template
        self._splicer_class = splicer
        self._wanted = pattern.read("the pattern", edit.pattern)
        if isinstance(template, str):
            self._read_template(template, matched_header=_ANY_HEADER)
        for written in edit.unless:
            pattern.read("unless=", written)
        self._inside = pattern.read("inside=", edit.inside) if edit.inside else None
        if self._inside and not self._inside.snippet.is_header:
            raise RewriteError(f"inside= takes a header, such as 'if $C:', not {edit.inside!r}")

    def __call__(self, work: Workpiece) -> str | None:
        """Make the edit and return None, or return why it is not needed.

        Raises `DriftError` if it does not fit, as when the number of matches is wrong.
        """
        found = self.matches(work)
        matches, outside_body = found.editable, found.outside_body
        # Where `unless=` overlaps a match, it exempts that match. Elsewhere it exempts them all.
        if exempt := work.exempt(self.edit.unless):
            if apart := _apart_from(exempt, matches):
                return work.needs_nothing(apart[0])
            matches = _apart_from(matches, exempt)
            if not matches:
                return work.needs_nothing(exempt[0])

        splicer = self._splicer_class(self._wanted, work.tree)
        left_alone = self._edit_each(work, splicer, matches)
        if splicer.crowded:  # Some statements share a line, as in `a; b`. Part them, and restart.
            work.advance(layout.spread(work.tree, splicer.crowded, layout.one_level_of(work.tree)))
            return self(work)
        text = splicer.edited_text()

        edited = [match for match in matches if match not in left_alone]
        # A template function is not asked about these, so it may not have wanted them.
        if outside_body and isinstance(self._template, str):
            self._report_outside_body(work, outside_body, edited)
        may_be_absent = self.edit.optional and not edited
        if not may_be_absent and not _allows(self.edit.count, len(edited)):
            raise self.miscount(work, edited, len(left_alone))
        _note_left_alone(work, left_alone)
        work.advance(text)
        return None

    def miscount(self, work: Workpiece, edited: list[Match], left_alone: int) -> DriftError:
        """The error for a wrong number of matches."""
        if edited:
            return miscount.wrong_count(work, self.edit, self._wanted, edited)
        return miscount.no_match(work, self.edit, self._wanted, left_alone)

    def matches(self, work: Workpiece) -> Matches:
        """The pattern's matches in the function, by whether this edit can reach them."""
        tree = work.tree
        # Code after a header goes into its block, so then the `def` line can be matched too.
        enters_block = self._splicer_class.enters_blocks and self._wanted.snippet.is_header
        if enters_block and self._means_function_itself():
            header = tree.header(tree.function)
            return Matches([Match([tree.function], header, captures={}, counterparts={})], [])

        matches = Matches(editable=[], outside_body=[])
        for match in self._search(tree):
            if not enters_block and not def_line.is_in_body(tree, match.first_node):
                matches.outside_body.append(match)
            elif self._suits_splicer(tree, match):
                matches.editable.append(match)
        return matches

    def _means_function_itself(self) -> bool:
        """Whether the pattern is `def $_($$$_):`, with `count=1` and no `inside=`.

        That means the edited function, async or not, and no function that is nested in it.
        """
        is_plain = self.edit.count == 1 and not self._inside
        return is_plain and "".join(str(self._wanted).split()) == _ANY_DEF

    def _search(self, tree: Tree) -> list[Match]:
        """The pattern's matches, as far as `inside=` lets them count."""
        matches = self._wanted.search(tree)
        if self._inside is None:
            return matches
        statements_inside: set[ast.AST] = set()
        for header in self._inside.search(tree):
            statements_inside.update(header.first_node.body)
        return [
            match
            for match in matches
            if any(node in statements_inside for node, _ in tree.ancestors(match.first_node))
        ]

    def _suits_splicer(self, tree: Tree, match: Match) -> bool:
        """False for an expression inside a statement, if the edit works on whole statements."""
        if self._wanted.kind is SnippetKind.EXPRESSION and self._splicer_class.needs_statements:
            return isinstance(tree.parents[match.first_node], ast.Expr)
        return True

    def _edit_each(self, work: Workpiece, splicer: Splicer, matches: list[Match]) -> _Reasons:
        """Give each match to the splicer with its template.

        Returns the matches that a template function declined, by answering None or `LeftAlone`.
        """
        if not matches:
            return {}
        aliases = work.names.give(self.edit, work.tree)
        work.matched = True
        left_alone: _Reasons = {}
        for match in splicer.innermost_first(matches):
            answer = self._template_for(match, splicer)
            if answer is None:
                left_alone[match] = None
            elif isinstance(answer, LeftAlone):
                left_alone[match] = _reason(answer, work.tree, match)
            else:
                template = self._read_template(answer, work.tree.text_at(match.span))
                self._check_indentation(work, template, match)
                splicer.edit(match, new_names.renamed(template, aliases))
        return left_alone

    def _template_for(self, match: Match, splicer: Splicer) -> str | LeftAlone | None:
        """The edit's template, or what its template function answers for this match."""
        if isinstance(self._template, str):
            return self._template
        function = self._template
        captures = splicer.captured_texts(match)
        try:
            answer = function.value(captures)
        except Exception as error:
            raise RewriteError(f"the template function {function!r} raised {error!r}") from error
        if answer is None or isinstance(answer, str | LeftAlone):
            return answer
        raise RewriteError(f"the template function {function!r} gave {answer!r}, not text or None")

    def _read_template(self, written: str, matched_header: str) -> Snippet:
        """Parse a template, and check that the pattern captures all of its holes."""
        wanted = self._wanted
        is_header = wanted.snippet.is_header
        if is_header:  # A header is no node that a hole could hold, so `$MATCH` is written out.
            written = _MATCH_ON_OWN_LINE.sub(lambda line: line["indent"] + matched_header, written)
        template = snippet.read("the template", written)
        for hole in template.holes.values():
            if hole.name == WHOLE_MATCH and not is_header:
                continue  # No pattern has that hole, but the splicer fills it.
            if wanted.holes.get(hole.name) != hole:
                has = ", ".join(map(str, wanted.holes.values())) or "no hole that captures"
                raise RewriteError(f"the template uses {hole}, but its pattern has {has}")
        return template

    def _check_indentation(self, work: Workpiece, template: Snippet, match: Match) -> None:
        """Refuse a template of several lines whose meaning hangs on how it is pasted.

        Its first line has no indentation (`was_cut`), and its later lines have less than the match.
        Pasted as text they would leave the match's block, while the splicer would keep them in it.
        If the pattern is indented the same way, though, the two were simply written alike.
        """
        indent = template.tree.indent
        is_shallower = len(indent) < len(work.tree.indent_of(match.first_node))
        is_like_pattern = indent == self._wanted.snippet.tree.indent
        if template.was_cut and is_shallower and not is_like_pattern:
            raise DriftError(
                "the template's later lines are indented less than the match, "
                f"{work.place(match.span)}: indent its first line like them to keep them in that "
                "block, or match the whole block to put code after it"
            )

    def _report_outside_body(
        self, work: Workpiece, outside_body: list[Match], edited: list[Match]
    ) -> None:
        """Deal with the matches in the decorators and the `def` line, which no edit can change.

        Raises if the edit was meant for one: it has no other match, or asks for all. Otherwise each
        gets a note. A match in an annotation gets none, and does not count against `count="all"`.
        """
        tree = work.tree
        evaluated = [
            match for match in outside_body if not def_line.is_annotation(tree, match.first_node)
        ]
        has_no_other_match = not edited and not self.edit.optional
        misses_one_of_all = bool(evaluated) and self.edit.count == "all"
        if has_no_other_match or misses_one_of_all:
            work.matched = True  # Or else the target would be passed over as having no match.
            match = evaluated[0] if evaluated else outside_body[0]
            raise DriftError(
                f"{work.name} has a match outside its body, {work.place(match.span)}\n"
                f"{work.lines(match.span)}\n{def_line.advice_for(tree, match.first_node)}"
            )
        for match in evaluated:
            work.notes.append(f"{work.place(match.span)}: outside the body: {work.code(match)}")


def _apart_from(matches: list[Match], others: list[Match]) -> list[Match]:
    """The matches that overlap none of the others."""
    return [match for match in matches if not any(match.overlaps(other) for other in others)]


def _reason(left_alone: LeftAlone, tree: Tree, match: Match) -> str:
    """Why a template function left a match alone, on one line.

    The user gave either text, or a function that takes the match's node and then its ancestors.
    """
    reason = left_alone.reason
    if not isinstance(reason, str):
        around = [parent for _, parent in tree.ancestors(match.first_node)]
        try:
            reason = reason(match.first_node, *around)
        except Exception as error:
            function = Author(left_alone.reason)  # Only for its `repr`, which names it.
            raise RewriteError(f"the reason {function!r} raised {error!r}") from error
    return " ".join(str(reason).split())


def _note_left_alone(work: Workpiece, left_alone: _Reasons) -> None:
    """Give each declined match a note, in the order of the text, and keep the reasons."""
    for match in sorted(left_alone, key=lambda match: match.span):
        note = f"{work.place(match.span)}: left alone: {work.code(match)}"
        if left_alone[match] is not None:
            note += f"  # {left_alone[match]}"
        work.notes.append(note)
    work.reasons += [reason for reason in left_alone.values() if reason is not None]


def _allows(count: Count, found: int) -> bool:
    if isinstance(count, range):
        return found in count
    if count == "any":
        return True
    if count == "all":
        return found > 0
    return found == count
