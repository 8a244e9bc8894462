"""How alike two pieces of code are: the share of their fragments that both have.

Fragments are single words where the pieces are as short as a statement, and runs of tokens where
they are whole functions, in which the order tells a copy from other code on the same subject.
"""

import re
from collections import Counter

Fragments = frozenset[tuple[object, ...]]

_WORD = re.compile(r"\w+")
_TOKEN = re.compile(r"\w+|\S")
_RUN_LENGTH = 4


def likeness(one: Fragments, other: Fragments) -> float:
    """From 0, for nothing in common, to 1, for the same fragments: the Dice coefficient."""
    if not one and not other:
        return 0
    return 2 * len(one & other) / (len(one) + len(other))


def words(code: str) -> Fragments:
    """The fragments of a short piece: its words, numbered so that a repeated one counts again.

    `a + a + b` gives ("a", 0), ("a", 1) and ("b", 0).
    """
    counts = Counter(_WORD.findall(code))
    return frozenset((word, number) for word, times in counts.items() for number in range(times))


def runs(code: str) -> Fragments:
    """The fragments of a long piece: each distinct sequence of four tokens in a row.

    `a + b * c` gives ("a", "+", "b", "*") and ("+", "b", "*", "c").
    """
    tokens = _TOKEN.findall(code)
    shifted = [tokens[offset:] for offset in range(_RUN_LENGTH)]
    return frozenset(zip(*shifted, strict=False))
