"""An edit by pattern: which matches it takes, and which template each of them gets.

A template is either text, or a user's *template function*, which is called for each match. That
returns the text, or declines the match, which is then *left alone*. A `Splicer` writes the result.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager

from rewriter.editing import def_line, layout, miscount, new_names, user_code
from rewriter.editing.splicers import Splicer
from rewriter.editing.workpiece import Workpiece
from rewriter.errors import DriftError, EditError, RewriteError
from rewriter.model import Author, ByPattern, Count, InContext, LeftAlone, Value
from rewriter.patterns import WHOLE_MATCH, Match, Snippet, SnippetKind, Tree, pattern, snippet

_ANY_DEF = "def$_($$$_):"  # The pattern `def $_($$$_):`, without its blanks.
_ANY_HEADER = "if True:"  # It stands for the match while a template is only being checked.
_MATCH_ON_OWN_LINE = re.compile(r"^(?P<indent>[ \t]*)\$MATCH[ \t]*$", re.MULTILINE)

# The matches that a template function did not edit, each with its reason if it gave one.
_Reasons = dict[Match, str | None]


class Matches(Value):
    """A pattern's matches in one function."""

    editable: list[Match]
    outside_body: list[Match]  # In the decorators or the `def` line.


class PatternEdit:
    """The action for `replace`, `insert_before`, `insert_after` and `delete`."""

    def __init__(self, edit: ByPattern, template: str | Author, splicer: type[Splicer]) -> None:
        """Parse the edit's patterns and its template. Raises `RewriteError` if one is miswritten.

        `template` is the new code, or an `Author` that wraps a template function. `splicer` is the
        class that knows whether to replace, insert or delete.
        """
        self.edit = edit
        self._template = template
        self._splicer_class = splicer
        self._wanted = pattern.read("the pattern", edit.pattern)
        # The template and `unless=` are read here only for the errors that they raise.
        if isinstance(template, str):
            self._read_template(template, matched_header=_ANY_HEADER)
        for written in edit.unless:
            pattern.read("unless=", written)
        self._inside = pattern.read("inside=", edit.inside) if edit.inside else None
        if self._inside and not self._inside.snippet.is_header:
            raise RewriteError(f"inside= takes a header, such as 'if $C:', not {edit.inside!r}")

    def __call__(self, work: Workpiece) -> str | None:
        """Make the edit in `work` and return None, or return why `unless=` makes it unnecessary.

        Raises `DriftError` if the edit does not fit, as when the number of matches is wrong.
        """
        found = self.matches(work)
        matches, outside_body = found.editable, found.outside_body
        if unless_matches := work.match_unless(self.edit.unless):
            # An `unless=` match that overlaps none of the edit's matches exempts the function.
            if elsewhere := _apart_from(unless_matches, matches):
                return work.exemption_reason(elsewhere[0])
            # Otherwise only the matches that `unless=` overlaps are exempt.
            matches = _apart_from(matches, unless_matches)
            if not matches:
                return work.exemption_reason(unless_matches[0])

        splicer = self._splicer_class(self._wanted, work.tree)
        left_alone = self._edit_each(work, splicer, matches)
        if splicer.crowded:  # Statements share a line, as in `a; b`. Split it, and start again.
            level_blanks = layout.blanks_per_level(work.tree)
            work.advance(layout.put_on_own_lines(work.tree, splicer.crowded, level_blanks))
            return self(work)
        text = splicer.edited_text()

        edited = [match for match in matches if match not in left_alone]
        # Matches outside the body are reported only for a template that is text. A template
        # function is never called for them, and might have declined them.
        if outside_body and isinstance(self._template, str):
            self._report_outside_body(work, outside_body, edited)
        may_be_absent = self.edit.optional and not edited
        if not may_be_absent and not _allows(self.edit.count, len(edited)):
            raise self.count_error(work, edited, len(left_alone))
        _note_left_alone(work, left_alone)
        work.advance(text)
        return None

    def count_error(self, work: Workpiece, edited: list[Match], left_alone: int) -> DriftError:
        """The error for a wrong number of matches. `left_alone` is how many were declined."""
        if edited:
            return miscount.wrong_count_error(work, self.edit, self._wanted, edited)
        return miscount.no_match_error(work, self.edit, self._wanted, left_alone)

    def matches(self, work: Workpiece) -> Matches:
        """The pattern's matches in the function: those to edit, and those outside its body.

        A match is in neither list if `inside=` rules it out, or if it is only a piece of a
        statement and the edit needs whole statements.
        """
        tree = work.tree
        # `insert_after` a header writes into the header's block. So it may match even the `def`
        # line, which other edits must leave alone.
        enters_block = self._splicer_class.enters_blocks and self._wanted.snippet.is_header
        if enters_block and self._means_function_itself():
            header = tree.header(tree.function)
            return Matches([Match([tree.function], header, captures={}, counterparts={})], [])

        matches = Matches(editable=[], outside_body=[])
        for match in self._search(tree):
            is_reachable = enters_block or def_line.is_in_body(tree, match.first_node)
            if not is_reachable:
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
        """The pattern's matches. With `inside=`, only those in the body under such a header.

        They may lie at any depth there. An `else` block does not count as being under its `if`.
        """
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
        """Have the splicer edit each match with its template. Any match sets `work.matched`.

        This also chooses the aliases for the edit's `imports=` and `bind=`. Returns the matches
        that a template function declined by answering None or `LeftAlone`, each with its reason or
        None.
        """
        if not matches:
            return {}
        aliases = work.names.give(self.edit, work.tree)
        work.matched = True
        left_alone: _Reasons = {}
        for match in splicer.innermost_first(matches):
            answer = self._template_for(match, splicer, work)
            if answer is None:
                left_alone[match] = None
            elif isinstance(answer, LeftAlone):
                left_alone[match] = _reason_text(answer, work, match)
            else:
                with self._blaming_template_function():
                    template = self._read_template(answer, work.tree.text_at(match.span))
                    self._check_indentation(work, template, match)
                    splicer.edit(match, new_names.renamed(template, aliases))
        return left_alone

    @contextmanager
    def _blaming_template_function(self) -> Iterator[None]:
        """Turn the error for a miswritten template into an `EditError`, if a function wrote it.

        Such a function may write a valid template for other code, so a check should go on. A
        template that is given as text is wrong for any code.
        """
        try:
            yield
        except (DriftError, EditError):
            raise
        except RewriteError as error:
            if isinstance(self._template, str):
                raise
            raise EditError(str(error)) from None

    def _template_for(
        self, match: Match, splicer: Splicer, work: Workpiece
    ) -> str | LeftAlone | None:
        """The edit's template, or what its template function returns for this match.

        `LeftAlone` and None both mean that the function declines the match, with a reason or
        without. Raises `EditError` if the function raises, or returns anything else.
        """
        if isinstance(self._template, str):
            return self._template
        function = self._template  # An `Author`, whose `value` is the user's function.
        captures = splicer.captured_texts(match)
        try:
            answer = function.value(captures)
            if isinstance(answer, InContext):
                function = Author(answer.choose)
                answer = answer.choose(*_node_and_ancestors(work, match))
        except KeyboardInterrupt:
            raise
        except BaseException as raised:
            headline = f"the template function {function!r} raised {raised!r}"
            raise user_code.error_for(raised, headline, work.name) from raised
        if answer is None or isinstance(answer, str | LeftAlone):
            return answer
        raise EditError(f"the template function {function!r} gave {answer!r}, not text or None")

    def _read_template(self, written: str, matched_header: str) -> Snippet:
        """Parse a template. Raises `RewriteError` if it uses a hole that the pattern lacks.

        If the pattern is a header, `matched_header` is the text of the match, and replaces a
        `$MATCH` that has a line to itself. For other patterns it is not used.
        """
        wanted = self._wanted
        is_header = wanted.snippet.is_header
        if is_header:  # A header is not a node, so the splicer could not fill in `$MATCH` later.
            written = _MATCH_ON_OWN_LINE.sub(lambda line: line["indent"] + matched_header, written)
        template = snippet.read("the template", written)
        for hole in template.holes.values():
            if hole.name == WHOLE_MATCH and not is_header:
                continue  # No pattern has that hole, but the splicer fills it.
            if wanted.holes.get(hole.name) != hole:
                available = ", ".join(map(str, wanted.holes.values())) or "no hole that captures"
                raise RewriteError(f"the template uses {hole}, but its pattern has {available}")
        return template

    def _check_indentation(self, work: Workpiece, template: Snippet, match: Match) -> None:
        """Raise `DriftError` if it is unclear in which block a template's later lines belong.

        Take a template whose first line is not indented and whose second has four spaces, for a
        match that has eight. Pasted as text, the second line would leave the match's block, but the
        splicer would keep it inside. If the pattern has the same four spaces, the template is
        accepted, since its author has simply written both alike.
        """
        indent = template.tree.indent
        is_shallower = len(indent) < len(work.tree.indent_of(match.first_node))
        is_like_pattern = indent == self._wanted.snippet.tree.indent
        if template.lacked_first_indent and is_shallower and not is_like_pattern:
            raise DriftError(
                "the template's later lines are indented less than the match, "
                f"{work.location(match.span)}: indent its first line like them to keep them in "
                "that block, or match the whole block to put code after it"
            )

    def _report_outside_body(
        self, work: Workpiece, outside_body: list[Match], edited: list[Match]
    ) -> None:
        """Raise or add notes for the matches in the decorators and the `def` line.

        No edit can change those. This raises `DriftError` if the edit seems meant for them: it has
        edited nothing and is not optional, or it has `count="all"`. Otherwise each gets a note. A
        match in an annotation gets no note, and does not count against `count="all"`.
        """
        tree = work.tree
        outside_annotations = [
            match for match in outside_body if not def_line.is_annotation(tree, match.first_node)
        ]
        has_no_other_match = not edited and not self.edit.optional
        misses_one_of_all = bool(outside_annotations) and self.edit.count == "all"
        if has_no_other_match or misses_one_of_all:
            work.matched = True  # Or else the target would be passed over as having no match.
            match = outside_annotations[0] if outside_annotations else outside_body[0]
            raise DriftError(
                f"{work.name} has a match outside its body, {work.location(match.span)}\n"
                f"{work.quote_lines(match.span)}\n{def_line.advice_for(tree, match.first_node)}"
            )
        for match in outside_annotations:
            work.notes.append(
                f"{work.location(match.span)}: outside the body: {work.quote_match(match)}"
            )


def _apart_from(matches: list[Match], others: list[Match]) -> list[Match]:
    """The matches that overlap none of the others."""
    return [match for match in matches if not any(match.overlaps(other) for other in others)]


def _node_and_ancestors(work: Workpiece, match: Match) -> list[ast.AST]:
    """A match's first node and all the nodes around it, the innermost first."""
    around = [parent for _, parent in work.tree.ancestors(match.first_node)]
    return [match.first_node, *around]


def _reason_text(left_alone: LeftAlone, work: Workpiece, match: Match) -> str:
    """Why a template function left a match alone, on one line.

    The user gave either text, or a function that takes the match's node and then its ancestors.
    """
    reason = left_alone.reason
    if not isinstance(reason, str):
        try:
            reason = reason(*_node_and_ancestors(work, match))
        except KeyboardInterrupt:
            raise
        except BaseException as raised:
            function = Author(left_alone.reason)  # Only for its `repr`, which names it.
            headline = f"the reason {function!r} raised {raised!r}"
            raise user_code.error_for(raised, headline, work.name) from raised
    return " ".join(str(reason).split())


def _note_left_alone(work: Workpiece, left_alone: _Reasons) -> None:
    """Give each declined match a note, in the order of the text, and keep the reasons."""
    for match in sorted(left_alone, key=lambda match: match.span):
        note = f"{work.location(match.span)}: left alone: {work.quote_match(match)}"
        if left_alone[match] is not None:
            note += f"  # {left_alone[match]}"
        work.notes.append(note)
    work.left_alone_reasons += [reason for reason in left_alone.values() if reason is not None]


def _allows(count: Count, found: int) -> bool:
    """Whether an edit's `count=` allows this number of matches. "all" needs at least one."""
    if isinstance(count, range):
        return found in count
    if count == "any":
        return True
    if count == "all":
        return found > 0
    return found == count
