"""A text with replacements laid over it, of which a later one may cover earlier ones.

Matches nest: `f($X)` matches twice in `f(f(a))`. The inner one is replaced first, and the outer
one then captures the result. The text underneath never changes, so all spans stay valid.
"""

from bisect import bisect_left, insort_left

from rewriter.errors import EditError
from rewriter.patterns import Replacement, Span

# A template that repeats a capture doubles its output with each level of nested matches. So a
# replacement may be `_FREE_MULTIPLE` times as long as what it replaces, plus `MAX_GROWTH`.
MAX_GROWTH = 50_000
_FREE_MULTIPLE = 10


class Overlay:
    def __init__(self, text: str) -> None:
        self._text = text
        self._replacements: list[Replacement] = []  # In the order of `_outer_first`.

    def put(self, span: Span, text: str) -> None:
        """Replace a span of the original text. This hides the earlier replacements inside it."""
        start, end = span
        if len(text) > _FREE_MULTIPLE * (end - start) + MAX_GROWTH:
            raise EditError(f"an edit grew past the limit of {MAX_GROWTH:,} characters")
        # If two replacements have the same span, the newer is put first, and so `read` uses it.
        insort_left(self._replacements, Replacement(start, end, text), key=_outer_first)

    def read(self, span: Span) -> str:
        """A span of the original text, with the replacements that lie wholly inside it made.

        Where replacements nest, only the outermost is used.
        """
        position, end = span
        replacements = self._replacements
        pieces = []
        # Skip the replacements that start before the span, or start with it and are longer.
        index = bisect_left(replacements, (position, -end), key=_outer_first)
        while index < len(replacements) and replacements[index].start < end:
            replacement = replacements[index]
            index += 1
            if replacement.end <= end:
                pieces += [self._text[position : replacement.start], replacement.text]
                position = replacement.end
                # Skip the replacements that are nested in this one.
                index = bisect_left(replacements, position, lo=index, key=_start)
        pieces.append(self._text[position:end])
        return "".join(pieces)

    def read_all(self) -> str:
        return self.read((0, len(self._text)))


def _outer_first(replacement: Replacement) -> tuple[int, int]:
    return replacement.start, -replacement.end


def _start(replacement: Replacement) -> int:
    return replacement.start
