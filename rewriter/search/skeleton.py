"""A line without the names and strings that a pattern cannot tell apart.

Far fewer lines differ in their skeletons than in their text, and each is matched only once.
"""

import keyword
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable
from itertools import accumulate, chain

from rewriter.patterns import STRING, Span

_F_STRING = re.compile(r"""\b[rR]?[fFtT][rR]?['"]""")


class Skeletons:
    def __init__(self, names: Iterable[str], search: Callable[[str], list[Span]]) -> None:
        """`search` must treat all strings alike, and all names but `names`."""
        kept = {*names, *keyword.kwlist, *keyword.softkwlist}
        self._name = "x" * (1 + max(map(len, kept)))
        words = "|".join(kept)
        # Signs, numbers, those words, strings with a prefix, and comments.
        stays = rf"""[^\w'"#]++|\d[\w.]*+|(?:{words})\b(?!['"])|\w++(?:{STRING})|#[^\n]*+"""
        self._pieces = re.compile(rf"((?:{stays})*+)(\w++|{STRING}|)", re.DOTALL)
        self._search = search
        self._known: dict[str, list[tuple[int, int]]] = {}

    def search(self, code: str) -> list[Span]:
        if not code.isascii() or _F_STRING.search(code):
            return self._search(code)
        pieces = list(chain.from_iterable(self._pieces.findall(code)))
        bare = pieces.copy()
        bare[1::2] = [word and ("'s'" if word[-1] in "'\"" else self._name) for word in bare[1::2]]
        skeleton = "".join(bare)
        if skeleton not in self._known:
            # Each end of a span, as the piece that it precedes and the distance to that.
            starts = list(accumulate(map(len, bare), initial=0))
            ends = chain.from_iterable(self._search(skeleton))
            places = ((bisect_left(starts, at), at) for at in ends)
            self._known[skeleton] = [(piece, starts[piece] - at) for piece, at in places]
        starts = list(accumulate(map(len, pieces), initial=0))
        offsets = [starts[piece] - distance for piece, distance in self._known[skeleton]]
        return list(zip(offsets[::2], offsets[1::2], strict=True))
