"""A function while one part of a transform edits it, and how messages quote its code."""

import re
from collections.abc import Iterable

from rewriter.editing import def_line
from rewriter.editing.alignment import Alignment
from rewriter.editing.new_names import Names
from rewriter.editing.new_parameter import NewParameter
from rewriter.errors import DriftError, RewriteError
from rewriter.locate import Function, split_lines
from rewriter.model import Draft, Part, Value
from rewriter.patterns import Match, Span, Tree, pattern, quote
from rewriter.patterns.lexer import PROSE, Token, is_comment
from rewriter.wording import shortened

_MAX_QUOTED_LINES = 10
_MAX_LINE_WIDTH = 200


class FailedEdit(Value):
    """One edit of a part that does not fit the function."""

    index: int  # Its place among the part's edits.
    error: RewriteError
    unmatched: str | None  # The text of its pattern, if that matches nowhere in the function.
    absent_names: tuple[str, ...]  # The names in that pattern that the function has nowhere.


class Workpiece:
    """A function's text as edited so far, with what the edits have noted on the way.

    The edits change it in place, so the caller can still read its attributes after a `DriftError`.
    """

    def __init__(self, function: Function, draft: Draft, part: Part) -> None:
        self.function = function
        self.name = function.qualname
        self.tree = Tree(draft.text)
        self.names = Names(function, draft, part)
        self.notes: list[str] = []  # For the user, beside the outcome.
        self.left_alone_reasons: list[str] = []  # Why template functions have declined matches.
        self.parameters: list[NewParameter] = []  # What `add_parameter` edits have added.
        # Whether an edit or `unless=` matched anything. The edits set it, so that the planner can
        # tell a target to pass over from one that has drifted.
        self.matched = False
        self.failed_edits: list[FailedEdit] = []
        # The text of a pattern that matches nowhere in the function. `miscount.no_match_error` sets
        # it, and `record_failure` moves it into the `FailedEdit`.
        self.unmatched: str | None = None
        self._alignment: Alignment | None = None  # With the stock text. It is made when needed.

    def advance(self, text: str, may_change_def_line: bool = False) -> None:
        """Make `text` the function's current text, and parse it into `tree`.

        Raises `DriftError` if it does not parse or has no code. Unless `may_change_def_line`, it
        also raises if anything but the body has changed.
        """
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
        if not may_change_def_line:
            def_line.check_unchanged(self.tree, edited)
        self.tree = edited
        self._alignment = None

    def record_failure(self, index: int, error: RewriteError) -> None:
        """Add to `failed_edits` that the part's edit at `index` has just raised `error`."""
        absent_names: list[str] = []
        if self.unmatched is not None:
            present = re.findall(r"\w+", self.tree.text)
            absent_names = sorted(pattern.read("the pattern", self.unmatched).words - set(present))
        self.failed_edits.append(FailedEdit(index, error, self.unmatched, tuple(absent_names)))
        self.unmatched = None

    def match_unless(self, unless: tuple[str, ...]) -> list[Match]:
        """The matches of these `unless=` patterns. If there are any, this also sets `matched`."""
        matches = []
        for written in unless:
            matches += pattern.read("unless=", written).search(self.tree)
        if matches:
            self.matched = True
        return matches

    def exemption_reason(self, exempt: Match) -> str:
        """The reason to give when `unless=` has matched."""
        return f"{self.name} has `{self.quote_match(exempt)}`, {self.location(exempt.span)}"

    def location(self, span: Span) -> str:
        """Where a span of the edited text starts in the stock file, such as `lib/train.py:88`."""
        if self._alignment is None:
            stock_lines = split_lines(self.function.text)
            self._alignment = Alignment(stock_lines, split_lines(self.tree.text))
        start, _ = span
        line = self._alignment.old_line(self.tree.text.count("\n", 0, start))
        return f"{self.function.source.name}:{self.function.line + line}"

    def quote_match(self, match: Match) -> str:
        """A match's code on one line."""
        return one_line(self.tree.text_at(match.span))

    def quote_lines(self, span: Span) -> str:
        """The first lines that a span touches, set off for a message."""
        lines = self.tree.whole_lines(span).split("\n")
        return quote("\n".join(lines[:_MAX_QUOTED_LINES]))


def one_line(code: str) -> str:
    """Code as one line of a message: without comments, and cut if it is long."""

    def keep_strings(prose: Token) -> str:
        return "" if is_comment(prose) else prose.group()

    return shortened(" ".join(PROSE.sub(keep_strings, code).split()), _MAX_LINE_WIDTH)


def unmet_where_reason(name: str, patterns: Iterable[str]) -> str:
    """The reason to give when no pattern of `where=` has matched."""
    alternatives = " or ".join(f"`{one_line(written)}`" for written in patterns)
    return f"{name} has no {alternatives}"
