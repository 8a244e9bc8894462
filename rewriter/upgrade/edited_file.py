"""Makes edits in a file's bytes, and keeps every byte that they do not name."""

import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from rewriter.editing.alignment import Alignment
from rewriter.locate import Source, split_lines
from rewriter.upgrade.user_file import TextEdit, UserFile

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class EditedFile:
    source: Source
    origins: list[int]  # For each line, the number of the one that it is, or stands for.


class EditSet:
    """Edits of which no two overlap."""

    def __init__(self) -> None:
        self.by_file: dict[str, list[TextEdit]] = {}  # Each list is sorted.

    def add(self, edits: Iterable[TextEdit]) -> bool:
        """Take all of them, or none if one overlaps an edit that is here and differs from it."""
        added: list[TextEdit] = []
        for edit in edits:
            present = self.by_file.setdefault(edit.file, [])
            index = bisect.bisect_left(present, edit)
            neighbours = present[max(index - 1, 0) : index + 1]
            if edit in neighbours:
                continue
            if any(edit.start < each.end and each.start < edit.end for each in neighbours):
                for each in added:
                    self.by_file[each.file].remove(each)
                return False
            present.insert(index, edit)
            added.append(edit)
        return True


def can_hold(source: Source, text: str) -> bool:
    """Whether a file's encoding has the characters of a text, and gives the file's bytes back."""
    try:
        text.encode(source.encoding)
    except UnicodeError:
        return False
    if source.encoding == "utf-8":
        return True
    return source.data.decode(source.encoding).encode(source.encoding) == source.data


def edited(file: UserFile, edits: list[TextEdit]) -> EditedFile:
    """The edits are sorted, and do not overlap. A new line ends as the one that it stands for."""
    source = file.source
    written = source.data.decode(source.encoding)
    mark = _BYTE_ORDER_MARK if written.startswith(_BYTE_ORDER_MARK) else ""
    ends = [line[len(line.rstrip("\r\n")) :] for line in split_lines(written)]
    usual_end = ends[0] or "\n"

    lines = list(_lines(file, edits))
    parts = [mark]
    for line, origin in lines:
        parts += [line.removesuffix("\n"), ends[origin - 1] or usual_end]
    if not ends[-1]:
        parts.pop()
    data = "".join(parts).encode(source.encoding)
    return EditedFile(Source(source.module, source.path, data), [origin for _, origin in lines])


def lines_touched(file: UserFile, edit: TextEdit) -> range:
    """An insertion at the file's end counts for its last line."""
    count = len(file.source.lines)
    first = min(file.line_of(edit.start), count)
    keeps_next_line = edit.end > edit.start and edit.text[-1:] in ("", "\n")
    last = file.line_of(edit.end - 1 if keeps_next_line else edit.end)
    return range(first, min(last, count) + 1)


def _lines(file: UserFile, edits: list[TextEdit]) -> Iterator[tuple[str, int]]:
    """Each line of the edited text, with its origin."""
    old = file.source.lines
    done = 0  # How many of the old lines.
    for numbers, group in _grouped(file, edits):
        yield from zip(old[done : numbers.start - 1], range(done + 1, numbers.start), strict=True)
        pieces = []
        position = file.start_of_line(numbers.start)
        for edit in group:
            pieces += [file.text[position : edit.start], edit.text]
            position = edit.end
        pieces.append(file.text[position : file.start_of_line(numbers.stop)])
        new = split_lines("".join(pieces))
        indexes = _paired(old[numbers.start - 1 : numbers.stop - 1], new)
        yield from zip(new, (numbers[index] for index in indexes), strict=True)
        done = numbers.stop - 1
    yield from zip(old[done:], range(done + 1, len(old) + 1), strict=True)


def _grouped(file: UserFile, edits: list[TextEdit]) -> list[tuple[range, list[TextEdit]]]:
    """Edits that share a line are made together."""
    groups: list[tuple[range, list[TextEdit]]] = []
    for edit in edits:
        numbers = lines_touched(file, edit)
        group: list[TextEdit] = []
        if groups and numbers.start < groups[-1][0].stop:
            earlier, group = groups.pop()
            numbers = range(earlier.start, max(earlier.stop, numbers.stop))
        group.append(edit)
        groups.append((numbers, group))
    return groups


def _paired(old: list[str], new: list[str]) -> Iterator[int]:
    """For each new line, the index of an old one. An inserted line gets the one before it."""
    for _tag, old_start, old_end, new_start, new_end in Alignment(old, new).get_opcodes():
        for offset in range(new_end - new_start):
            yield max(min(old_start + offset, old_end - 1), 0)
