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

    @classmethod
    def of(cls, offset: int, piece_starts: list[int]) -> "_Place":
        """The place of an offset. If pieces start at 0, 3 and 10, then 6 is 4 before piece 2."""
        next_piece = bisect_left(piece_starts, offset)
        return cls(next_piece, distance=piece_starts[next_piece] - offset)

    def offset_in(self, piece_starts: list[int]) -> int:
        """The offset of this place in a line whose pieces start at these offsets."""
        return piece_starts[self.piece] - self.distance


class Skeletons:
    """A cache, by skeleton, in front of a function that finds the matches in a line."""

    def __init__(self, names: Iterable[str], parse_and_match: Callable[[str], list[Span]]) -> None:
        """`parse_and_match` is that slow function. `names` are the names that skeletons must keep.

        The matches must not depend on what a string contains, or on how any other name is spelled.
        """
        kept = {*names, *keyword.kwlist, *keyword.softkwlist}
        # What a skeleton has in place of any other name. It is too long to equal a kept word.
        self._any_name = "x" * (max(map(len, kept)) + 1)
        self._cutter = _cutter(kept)
        self._parse_and_match = parse_and_match
        # For each skeleton met so far, the start and the end of each match in it.
        self._matches: dict[str, list[tuple[_Place, _Place]]] = {}

    def spans_in(self, line: str) -> list[Span]:
        """The spans of the matches in a logical line. It is parsed only if its skeleton is new.

        The matches are found in the skeleton, whose names have other lengths than the line's. So
        their offsets are carried over by way of the pieces, which the two have in common. For the
        pattern `2 * $X`, with `xxx` as the mask of a name:

                       text             pieces start at    the match
            skeleton   xxx = 2 * xxx    0, 3, 10, 13       from 6 to 13
            line       y = 2 * rate     0, 1, 8, 12        from 4 to 12

        In both, the match starts 4 characters before the last name, and ends where that ends.
        """
        if not line.isascii() or _F_STRING.search(line):
            # Masking could hide a kept name, or code in a string.
            return self._parse_and_match(line)
        pieces = list(chain.from_iterable(self._cutter.findall(line)))
        skeleton_pieces = self._masked(pieces)
        skeleton = "".join(skeleton_pieces)
        if skeleton not in self._matches:
            starts_in_skeleton = _piece_starts(skeleton_pieces)
            self._matches[skeleton] = [
                (_Place.of(start, starts_in_skeleton), _Place.of(end, starts_in_skeleton))
                for start, end in self._parse_and_match(skeleton)
            ]
        starts_in_line = _piece_starts(pieces)
        return [
            (start.offset_in(starts_in_line), end.offset_in(starts_in_line))
            for start, end in self._matches[skeleton]
        ]

    def _masked(self, pieces: list[str]) -> list[str]:
        """The pieces of a line's skeleton, given those of the line.

        The pieces alternate: text that stays, then a name or a string to mask, or "" if there is
        none. So ["", "y", " = ", "'abc'"] gives ["", "xxx", " = ", "'s'"].
        """
        masked = pieces.copy()
        for index in range(1, len(pieces), 2):
            if piece := pieces[index]:
                is_string = piece[-1] in _QUOTES
                masked[index] = _ANY_STRING if is_string else self._any_name
        return masked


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


def _piece_starts(pieces: list[str]) -> list[int]:
    """The offset of each piece in their joined text, then its end: [0, 2, 3] for ["ab", "c"]."""
    return list(accumulate(map(len, pieces), initial=0))
