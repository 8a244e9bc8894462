"""Which lines of an edited text are which lines of the original, in time close to linear."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from difflib import Match as Block  # The `size` lines from `a` in one text and `b` in the other.
from difflib import SequenceMatcher


class Alignment(SequenceMatcher[str]):
    """A `SequenceMatcher` for lines that works as a patience diff does.

    `difflib` takes time quadratic in the number of changes. So the lines that occur exactly once in
    each text are paired first, as *anchors*, and `difflib` sees only the gaps between them.
    """

    def __init__(self, old: list[str], new: list[str]) -> None:
        # The base class gets no lines: it would index them, and only its opcode methods are used.
        super().__init__(None, [], [])
        self.old = old
        self.new = new

    def get_matching_blocks(self) -> list[Block]:
        """The blocks of equal lines, with adjacent blocks merged into one.

        This overrides `SequenceMatcher`, whose `get_opcodes` calls it. As there, the list ends with
        an empty block at the end of both texts.
        """
        blocks: list[Block] = []
        for block in self._unmerged_blocks():
            if blocks and _continues(blocks[-1], block):
                last = blocks.pop()
                blocks.append(Block(last.a, last.b, last.size + block.size))
            elif block.size > 0:
                blocks.append(block)
        return [*blocks, Block(len(self.old), len(self.new), 0)]

    def old_line(self, line: int) -> int:
        """The index of the original line that the edited text's `line` equals or has replaced.

        Both count from 0. A line beyond the end of the edited text is returned as it is.
        """
        for _tag, old_start, old_end, new_start, new_end in self.get_opcodes():
            if new_start <= line < new_end:
                # Lines pair up in order. If three new lines replace two old ones, the third also
                # gets the second. Lines that replace nothing get the old line that follows them.
                last_old_line = max(old_start, old_end - 1)
                return min(old_start + line - new_start, last_old_line)
        return line

    def _unmerged_blocks(self) -> Iterator[Block]:
        """The blocks of equal lines in order: each anchor, and what `difflib` finds in the gaps."""
        old_start = new_start = 0
        for old_line, new_line in self._anchors():
            yield from self._blocks_in_gap(slice(old_start, old_line), slice(new_start, new_line))
            yield Block(old_line, new_line, 1)
            old_start = old_line + 1
            new_start = new_line + 1
        yield from self._blocks_in_gap(slice(old_start, None), slice(new_start, None))

    def _blocks_in_gap(self, old_gap: slice, new_gap: slice) -> Iterator[Block]:
        """The equal lines between two anchors, numbered as in the whole texts."""
        old = self.old[old_gap]
        new = self.new[new_gap]
        if not old or not new:
            return
        if old == new:
            yield Block(old_gap.start, new_gap.start, len(old))
            return
        for block in SequenceMatcher(None, old, new).get_matching_blocks():
            yield Block(old_gap.start + block.a, new_gap.start + block.b, block.size)

    def _anchors(self) -> list[tuple[int, int]]:
        """The (old index, new index) of the lines that occur exactly once in each text.

        If such lines have been reordered, only the largest set that keeps its order is returned.
        """
        uses = Counter(self.old) + Counter(self.new)
        new_indices = {line: index for index, line in enumerate(self.new)}
        old_by_new = {
            new_indices[line]: old_index
            for old_index, line in enumerate(self.old)
            if uses[line] == 2 and line in new_indices  # Once in each text.
        }
        in_order = _longest_increasing(list(old_by_new))
        return [(old_by_new[new_index], new_index) for new_index in in_order]


def _continues(earlier: Block, later: Block) -> bool:
    return later.a == earlier.a + earlier.size and later.b == earlier.b + earlier.size


def _longest_increasing(numbers: list[int]) -> list[int]:
    """The longest increasing subsequence of distinct numbers, by patience sorting."""
    lowest_ends: list[int] = []  # For each length, the lowest number that ends such a sequence.
    predecessors: dict[int, int] = {}  # What comes before each number in its sequence.
    for number in numbers:
        length = bisect_left(lowest_ends, number)
        if length > 0:
            predecessors[number] = lowest_ends[length - 1]
        if length == len(lowest_ends):
            lowest_ends.append(number)
        else:
            lowest_ends[length] = number
    if not lowest_ends:
        return []
    backwards = [lowest_ends[-1]]
    while backwards[-1] in predecessors:
        backwards.append(predecessors[backwards[-1]])
    return backwards[::-1]
