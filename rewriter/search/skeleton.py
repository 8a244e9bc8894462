"""The skeleton of a line: its text without the names and strings that a pattern cannot tell apart.

To the pattern `$A * $B`, the lines `y = rate * f("a")` and `z = n * g("bc")` are alike. Both have
the skeleton `x = x * x('s')`, though with a longer name for `x`. Far fewer lines differ in their
skeletons than in their text, and each skeleton is parsed and matched only once.
"""

import keyword
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate, chain
from typing import NamedTuple

from rewriter.patterns import STRING, Span

_F_STRING = re.compile(r"""\b[rR]?[fFtT][rR]?['"]""")  # Or a t-string. Both hold code.
_ANY_STRING = "'s'"  # What a skeleton has in place of a string.
_QUOTES = "'\""


class _Place(NamedTuple):
    """An offset, in a form that is valid for all lines with the same skeleton. A tuple, for speed.

    Names differ in length from line to line, but the text between them does not. So an offset is
    counted back from the start of the next piece into which the line is cut.
    """

    piece: int  # The index of the next piece that starts here or later.
    distance: int  # How many characters later that is.


class Skeletons:
    """A cache, by skeleton, in front of a function that finds the matches in a line."""

    def __init__(self, names: Iterable[str], search: Callable[[str], list[Span]]) -> None:
        """`search` finds the matches in a line. `names` are the names that skeletons must keep.

        The matches must not depend on what a string contains, or on how any other name is spelled.
        """
        kept = {*names, *keyword.kwlist, *keyword.softkwlist}
        # What a skeleton has in place of any other name. It is too long to equal a kept word.
        self._any_name = "x" * (max(map(len, kept)) + 1)
        self._cutter = _cutter(kept)
        self._search = search
        self._known: dict[str, list[tuple[_Place, _Place]]] = {}

    def search(self, code: str) -> list[Span]:
        """The spans of the matches in a logical line.

        The line is cut into pieces, its names and strings are masked, and the matches in that
        skeleton are carried back to the line's own offsets.
        """
        if not code.isascii() or _F_STRING.search(code):
            return self._search(code)  # Masking could hide a kept name, or code in a string.
        # The pieces alternate: text that stays, then a name or a string to mask, or else "".
        pieces = list(chain.from_iterable(self._cutter.findall(code)))
        masked_pieces = pieces.copy()
        for index in range(1, len(pieces), 2):
            if piece := pieces[index]:
                masked_pieces[index] = _ANY_STRING if piece[-1] in _QUOTES else self._any_name
        skeleton = "".join(masked_pieces)
        if skeleton not in self._known:
            self._known[skeleton] = self._places_of_matches(skeleton, masked_pieces)
        # A match's start and end are each cached as a distance back from the start of a piece.
        starts = _starts(pieces)
        return [
            (starts[first.piece] - first.distance, starts[last.piece] - last.distance)
            for first, last in self._known[skeleton]
        ]

    def _places_of_matches(self, skeleton: str, pieces: list[str]) -> list[tuple[_Place, _Place]]:
        """Searches a skeleton, and gives each match's start and end relative to its `pieces`.

        In that form they are valid for every line with this skeleton, however long its names are.
        """
        starts = _starts(pieces)

        def place_of(offset: int) -> _Place:
            piece = bisect_left(starts, offset)
            return _Place(piece, starts[piece] - offset)

        return [(place_of(start), place_of(end)) for start, end in self._search(skeleton)]


def _cutter(kept_words: set[str]) -> re.Pattern[str]:
    """The regular expression that cuts a line into the pieces of its skeleton.

    Group 1 is text that the skeleton keeps. Group 2 is the name or string after it, which is
    masked, or is empty at the line's end. `y = 2 * n` gives ("", "y"), (" = 2 * ", "n"), ("", "").
    """
    signs = r"""[^\w'"#]++"""
    number = r"\d[\w.]*+"
    # Before a quote, a word is a string's prefix.
    kept_word = rf"""(?:{"|".join(kept_words)})\b(?!['"])"""
    string_with_prefix = rf"\w++(?:{STRING})"
    comment = r"#[^\n]*+"
    staying = "|".join([signs, number, kept_word, string_with_prefix, comment])
    return re.compile(rf"((?:{staying})*+)(\w++|{STRING}|)", re.DOTALL)


def _starts(pieces: list[str]) -> list[int]:
    """The offset of each piece in their joined text, and then its end."""
    return list(accumulate(map(len, pieces), initial=0))
