"""Which items of an old list correspond to which items of a new one, with their order kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import TypeVar

_Item = TypeVar("_Item")  # A statement, an argument, or whatever else the two lists have.

NO_PAIR = 0  # The rating of two items that must not be paired. Every other rating is higher.


@dataclass(frozen=True, slots=True)
class IndexPair:
    """The index of an old item, and that of the new item which is a version of it."""

    old: int
    new: int


@dataclass(frozen=True, slots=True)
class Stretch:
    """A run of the old list, and the run of the new list that takes its place."""

    old: slice
    new: slice
    is_pair: bool = False  # Whether it is just one old item and the new version of that item.


@dataclass(frozen=True, slots=True)
class _Choice:
    """One way to pair the items of two lists."""

    pairs: tuple[IndexPair, ...] = ()
    total: float = 0  # The sum of their ratings.


def gaps(old: list[int], new: list[int]) -> Iterator[Stretch]:
    """The stretches in which two lists differ, as `diff` would find them.

    For `[1, 2, 3]` and `[1, 7, 8, 3]` there is one stretch, with the slices for `[2]` and `[7, 8]`.
    """
    opcodes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for tag, old_start, old_end, new_start, new_end in opcodes:
        if tag != "equal":
            yield Stretch(slice(old_start, old_end), slice(new_start, new_end))


def best_pairs(
    old: list[_Item], new: list[_Item], rate: Callable[[_Item, _Item], float]
) -> list[IndexPair]:
    """Pair old items with new ones, so that the sum of the pairs' ratings is highest.

    `rate` gives the rating of an old and a new item. Items rated `NO_PAIR` are never paired, and
    the pairs keep the order of both lists. So of `[a, b]` and `[B, A]` only one pair can be made:
    `a` with `A` or `b` with `B`, whichever is rated higher.

    This is the usual table for a longest common subsequence, with weights. Only two rows are kept:
    `row[n]` is the best choice among the old items so far and the first n new ones.
    """
    nothing = _Choice()
    row = [nothing] * (len(new) + 1)
    for i, old_item in enumerate(old):
        above = row
        row = [nothing]
        for j, new_item in enumerate(new):
            # The best choices that leave out this old item, this new item, or both. Only the last
            # can be extended by pairing the two.
            without_old, without_new, without_both = above[j + 1], row[j], above[j]
            best = without_old if without_old.total >= without_new.total else without_new
            rating = rate(old_item, new_item)
            if rating > NO_PAIR and without_both.total + rating > best.total:
                best = _Choice((*without_both.pairs, IndexPair(i, j)), without_both.total + rating)
            row.append(best)
    return list(row[-1].pairs)


def stretches(pairs: list[IndexPair], old_length: int, new_length: int) -> Iterator[Stretch]:
    """Cut two lists of these lengths into stretches, in order.

    Each pair becomes a stretch with `is_pair` set. The unpaired items before, between and after the
    pairs form the other stretches, of which one side may be empty. For `[a, b]` and `[x, y, B, z]`
    with `b` and `B` paired, there are three: `[a]` to `[x, y]`, the pair, and `[]` to `[z]`.
    """
    old_start = new_start = 0  # The first item of each list that is in no stretch yet.
    for pair in pairs:
        if pair.old > old_start or pair.new > new_start:
            yield Stretch(slice(old_start, pair.old), slice(new_start, pair.new))
        yield Stretch(slice(pair.old, pair.old + 1), slice(pair.new, pair.new + 1), is_pair=True)
        old_start, new_start = pair.old + 1, pair.new + 1
    if old_start < old_length or new_start < new_length:
        yield Stretch(slice(old_start, old_length), slice(new_start, new_length))
