"""Three versions of a list, cut into the items that both sides have kept, and the regions between.

    base       a  b     c
    copy       a  b  x  c        ->   a, b (which upstream has edited), a region, c
    upstream   a  B     c

Unlike in a merge by lines, changes that only touch each other do not share a region.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeAlias, TypeVar

from rewriter.derive.correspondence import Stretch, gaps
from rewriter.upgrade.merge.trio import Side, Trio


class Numbered(Protocol):
    @property
    def number(self) -> int: ...


Item = TypeVar("Item", bound=Numbered)
# Cuts the items that lie between two unchanged ones into stretches, as `correspondence` does.
GapCutter: TypeAlias = Callable[[Sequence[Item], Sequence[Item]], Iterable[Stretch]]


@dataclass(frozen=True)
class Region(Generic[Item]):
    """A run of the base in which a side has removed or added items. Each item is gone from one."""

    items: Trio[list[Item]]
    added: dict[Side, list[Item]]  # Only the sides that have removed or added some are keys.
    dropped: list[Item]  # The base's items that both sides have removed.
    disputed: list[Item]  # Those that one side has removed, and the other has edited.

    def settled(self) -> list[Item] | None:
        """The items that have both sides' changes. None if there are none, or their order is open.

        If both sides have changed the region, one's new items must include the other's.
        """
        if self.disputed:
            return None
        if len(self.added) == 1:
            (added,) = self.added.values()
            return added
        own, theirs = self.added[Side.COPY], self.added[Side.UPSTREAM]
        if bool(own) != bool(theirs):  # The new items may stand in for what the other has removed.
            return None
        if _includes(own, theirs):
            return own
        return theirs if _includes(theirs, own) else None


@dataclass(frozen=True)
class _Hunk:
    side: Side
    stretch: Stretch


class _Fate(Generic[Item]):
    """What one side has made of the base's list."""

    def __init__(self, base: Sequence[Item], items: Sequence[Item], cut: GapCutter[Item]) -> None:
        self.items = items
        self.partners: dict[int, int] = {}  # From an index in the base to that of its version.
        self.unpaired: list[Stretch] = []
        old_next = new_next = 0
        for gap in gaps([item.number for item in base], [item.number for item in items]):
            self._pair(range(old_next, gap.old.start), new_next)
            for stretch in cut(base[gap.old], items[gap.new]):
                self._note(shifted(stretch, gap.old.start, gap.new.start))
            old_next, new_next = gap.old.stop, gap.new.stop
        self._pair(range(old_next, len(base)), new_next)

    def _pair(self, unchanged: range, first_partner: int) -> None:
        for partner, index in enumerate(unchanged, first_partner):
            self.partners[index] = partner

    def _note(self, stretch: Stretch) -> None:
        if stretch.is_pair:
            self.partners[stretch.old.start] = stretch.new.start
        elif _indices(stretch.new):
            self.unpaired.append(stretch)
        else:  # Removed items are noted singly, so that they join no two regions.
            for index in _indices(stretch.old):
                self.unpaired.append(Stretch(slice(index, index + 1), stretch.new))


def line_up(
    lists: Trio[Sequence[Item]], cut: GapCutter[Item]
) -> Iterator[Trio[Item] | Region[Item]]:
    """In order: the versions of each item that both sides have kept, and the regions."""
    fates = {side: _Fate(lists.base, lists[side], cut) for side in Side}

    def kept(start: int, stop: int) -> Iterator[Trio[Item]]:
        for index in range(start, stop):
            copy, upstream = (lists[side][fates[side].partners[index]] for side in Side)
            yield Trio(lists.base[index], copy, upstream)

    position = 0
    hunks = [_Hunk(side, stretch) for side in Side for stretch in fates[side].unpaired]
    for group in _overlapping(hunks):
        extent = _extent(group)
        yield from kept(position, extent.start)
        yield _region(lists.base, fates, group)
        position = extent.stop
    yield from kept(position, len(lists.base))


def shifted(stretch: Stretch, old_offset: int, new_offset: int) -> Stretch:
    """A stretch of two sublists, as one of the whole lists."""
    old = slice(stretch.old.start + old_offset, stretch.old.stop + old_offset)
    new = slice(stretch.new.start + new_offset, stretch.new.stop + new_offset)
    return Stretch(old, new, stretch.is_pair)


def _overlapping(hunks: list[_Hunk]) -> list[list[_Hunk]]:
    """Group the hunks that share an item of the base, or that insert at the same place."""
    groups: list[list[_Hunk]] = []
    for hunk in sorted(hunks, key=lambda each: (each.stretch.old.start, each.stretch.old.stop)):
        old = hunk.stretch.old
        extent = _extent(groups[-1]) if groups else None
        if extent is not None and (old.start < extent.stop or old.stop == extent.start):
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return groups


def _extent(group: list[_Hunk]) -> range:
    """The indices of the base's items that some hunks cover."""
    return range(group[0].stretch.old.start, max(hunk.stretch.old.stop for hunk in group))


def _region(
    base: Sequence[Item], fates: dict[Side, _Fate[Item]], group: list[_Hunk]
) -> Region[Item]:
    extent = _extent(group)
    items = {}
    added = {}
    for side, fate in fates.items():
        stretches = [hunk.stretch for hunk in group if hunk.side is side]
        new = [index for stretch in stretches for index in _indices(stretch.new)]
        kept = [fate.partners[index] for index in extent if index in fate.partners]
        items[side] = [fate.items[index] for index in sorted(new + kept)]
        if stretches:
            added[side] = [fate.items[index] for index in new]
    dropped = []
    disputed = []
    for index in extent:
        keepers = [fate for fate in fates.values() if index in fate.partners]
        if not keepers:
            dropped.append(base[index])
        elif any(fate.items[fate.partners[index]].number != base[index].number for fate in keepers):
            disputed.append(base[index])
    versions = Trio([base[index] for index in extent], items[Side.COPY], items[Side.UPSTREAM])
    return Region(versions, added, dropped, disputed)


def _indices(run: slice) -> range:
    return range(run.start, run.stop)


def _includes(longer: list[Item], shorter: list[Item]) -> bool:
    """Whether one list has all of another's items, in their order."""
    remaining = (item.number for item in longer)
    return all(item.number in remaining for item in shorter)  # `in` consumes up to the match.
