"""Which lines of an edited text are which of the original, in time close to linear."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from difflib import Match, SequenceMatcher


class Alignment(SequenceMatcher[str]):
    """`difflib` is quadratic in the number of changes, so it only sees the gaps between anchors."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, [], [])  # Its index of the lines would go unused.
        self.old, self.new = old, new

    def get_matching_blocks(self) -> list[Match]:
        blocks: list[list[int]] = []
        i = j = 0
        for next_i, next_j in [*self._anchors(), (len(self.old), len(self.new))]:
            old, new = self.old[i:next_i], self.new[j:next_j]
            found: Sequence[tuple[int, int, int]] = [(0, 0, len(old))] if old == new else []
            if old != new and old and new:
                found = SequenceMatcher(None, old, new).get_matching_blocks()
            for a, b, size in (*found, (len(old), len(new), int(next_i < len(self.old)))):
                if blocks and i + a - blocks[-1][0] == j + b - blocks[-1][1] == blocks[-1][2]:
                    blocks[-1][2] += size
                elif size:
                    blocks.append([i + a, j + b, size])
            i, j = next_i + 1, next_j + 1
        return [*(Match(*each) for each in blocks), Match(len(self.old), len(self.new), 0)]

    def old_line(self, line: int) -> int:
        """The original line, counted from 0, that an edited one is or took the place of."""
        for _, start, end, new_start, new_end in self.get_opcodes():
            if new_start <= line < new_end:
                return min(start + line - new_start, max(start, end - 1))
        return line

    def _anchors(self) -> list[tuple[int, int]]:
        """The longest series of lines that each text has once, and in the same order."""
        uses = Counter(self.old) + Counter(self.new)
        places = {line: j for j, line in enumerate(self.new)}
        ends: list[int] = []
        series: list[tuple[int, int, int]] = []  # Each pair, with the index of the one before it.
        lasts: list[int] = []
        for i, line in enumerate(self.old):
            if uses[line] == 2 and line in places:
                length = bisect_left(ends, places[line])
                series.append((i, places[line], lasts[length - 1] if length else -1))
                ends[length : length + 1] = [places[line]]
                lasts[length : length + 1] = [len(series) - 1]
        anchors = []
        index = lasts[-1] if lasts else -1
        while index >= 0:
            i, j, index = series[index]
            anchors.append((i, j))
        return anchors[::-1]
