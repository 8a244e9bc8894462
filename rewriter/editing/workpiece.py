"""A function while one part of a transform edits it."""

from collections.abc import Callable
from functools import cached_property

from rewriter.editing import new_names, signature
from rewriter.editing.alignment import Alignment
from rewriter.errors import DriftError
from rewriter.locate import Function, split_lines
from rewriter.model import Draft, Part
from rewriter.patterns import Match, Span, Tree, pattern, quote, snippet

_QUOTED_LINES = 10


class Workpiece:
    """Its attributes tell how far the editing came, also after a `DriftError`."""

    def __init__(self, function: Function, draft: Draft, part: Part) -> None:
        self.function, self.name = function, function.qualname
        self.tree = Tree(draft.text)
        self.names = new_names.Names(function, draft, part)
        self.notes: list[str] = []
        self.reasons: list[str] = []  # Why template functions have left matches alone.
        self.parameters: list[signature.Parameter] = []
        self.matched = False  # Whether an edit or `unless` matched anything.
        self.unmatched: str | None = None  # The pattern that was nowhere in the function.

    def advance(self, text: str, check: bool = True) -> None:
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

    def exempt(self, unless: tuple[str, ...]) -> list[Match]:
        """The code that `unless` marks as needing nothing."""
        hits = [hit for text in unless for hit in pattern.read("unless=", text).search(self.tree)]
        self.matched |= bool(hits)
        return hits

    def needs_nothing(self, hit: Match) -> str:
        return f"{self.name} has `{self.code(hit)}`, {self.place(hit.span)}"

    def place(self, span: Span) -> str:
        """The file and the line in it, as the library has them."""
        line = self._stock_line(self.tree.text.count("\n", 0, span[0]))
        return f"{self.function.source.name}:{self.function.line + line}"

    @cached_property
    def _stock_line(self) -> Callable[[int], int]:
        return Alignment(split_lines(self.function.text), split_lines(self.tree.text)).old_line

    def code(self, match: Match) -> str:
        return one_line(self.tree.text[slice(*match.span)])

    def lines(self, span: Span) -> str:
        return quote("\n".join(self.tree.whole_lines(span).split("\n")[:_QUOTED_LINES]))


def one_line(code: str) -> str:
    bare = snippet.PROSE.sub(lambda found: "" if found[0].startswith("#") else found[0], code)
    line = " ".join(bare.split())
    return line if len(line) <= 200 else f"{line[:197]}..."
