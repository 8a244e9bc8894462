"""From the lines of an edited project back to those of the original."""

import difflib
from pathlib import Path

from accuracy.probe.observations import Span


class LineMap:
    def __init__(self, original: Path, edited: Path) -> None:
        # For each changed file and each of its lines, the first and the last line that it replaces.
        self._origins: dict[str, dict[int, tuple[int, int]]] = {}
        for file in sorted(edited.rglob("*.py")):
            path = file.relative_to(edited).as_posix()
            before, after = (original / path).read_bytes(), file.read_bytes()
            if before != after:
                self._origins[path] = _origins(before.splitlines(), after.splitlines())

    @property
    def changed_files(self) -> list[str]:
        return list(self._origins)

    def back(self, span: Span) -> Span:
        origins = self._origins.get(span.path, {})
        first, _ = origins.get(span.first, (span.first, span.first))
        _, last = origins.get(span.last, (span.last, span.last))
        return Span(span.path, first, max(first, last))


def _origins(before: list[bytes], after: list[bytes]) -> dict[int, tuple[int, int]]:
    """A line that was only inserted counts as a part of the line above it."""
    origins = {}
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        is_line_for_line = old_end - old_start == new_end - new_start
        for offset in range(new_end - new_start):
            if is_line_for_line:
                first = last = old_start + offset + 1
            else:
                first, last = min(old_start + 1, old_end), old_end
            origins[new_start + offset + 1] = (first, last)
    return origins


def overlap(one: Span, other: Span) -> bool:
    return one.path == other.path and one.first <= other.last and other.first <= one.last
