"""Stretches of a text, and putting other text in their place."""

from collections.abc import Iterable
from typing import NamedTuple

Span = tuple[int, int]  # The offsets of its start and its end, as in a slice.


class Replacement(NamedTuple):
    """New text for a span. It is a tuple because `splice` takes plain triples too."""

    start: int
    end: int
    text: str


def insertion(offset: int, text: str) -> Replacement:
    return Replacement(offset, offset, text)


def splice(text: str, replacements: Iterable[tuple[int, int, str]]) -> str:
    """The text with each `(start, end, new text)` replacement made. The spans must not overlap.

    All offsets refer to the original text. Insertions at the same offset keep their order.
    """
    pieces = []
    position = 0
    for start, end, new in sorted(replacements, key=_span_of):
        pieces += [text[position:start], new]
        position = end
    pieces.append(text[position:])
    return "".join(pieces)


def _span_of(replacement: tuple[int, int, str]) -> Span:
    start, end, _ = replacement
    return start, end
