"""What an upgrade does to one file on disk, and its diff."""

import functools
import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from rewriter.editing.unified_diff import hunk_lines

_HUNK_HEADER = re.compile(r"@@ -(\d+),(\d+) ")
# For git, only a line feed ends a line. So while lines are compared, a carriage return is a
# character that no byte decodes to.
_CARRIAGE_RETURN = "\ue000"


@dataclass(frozen=True)
class FileChange:
    path: Path  # With links resolved.
    name: str  # As the diff names it.
    before: bytes
    after: bytes
    encoding: str

    def diff(self, lines: Iterable[int] | None = None) -> bytes:
        """A unified diff with the file's own bytes: whole, or the hunks at some old lines."""
        hunks, hunk_at = self._hunks
        if lines is not None:
            hunks = [hunks[index] for index in sorted({hunk_at[n] for n in lines if n in hunk_at})]
        if not hunks:
            return b""
        old_name, new_name = (_quoted(f"{side}/{self.name}") for side in "ab")
        return b"--- %b\n+++ %b\n%b" % (old_name, new_name, b"".join(hunks))

    @functools.cached_property
    def _hunks(self) -> tuple[list[bytes], dict[int, int]]:
        """The hunks, and for each old line that is in one, its index."""
        hunks: list[list[str]] = []
        hunk_at: dict[int, int] = {}
        for line in hunk_lines(_lines(self.before), _lines(self.after)):
            if header := _HUNK_HEADER.match(line):
                first, count = map(int, header.groups())
                hunk_at.update(dict.fromkeys(range(first, first + count), len(hunks)))
                hunks.append([])
            hunks[-1].append(line)
        texts = ("".join(hunk).replace(_CARRIAGE_RETURN, "\r") for hunk in hunks)
        return [text.encode("latin-1") for text in texts], hunk_at


def _lines(data: bytes) -> list[str]:
    return [line.decode("latin-1").replace("\r", _CARRIAGE_RETURN) for line in io.BytesIO(data)]


def _quoted(name: str) -> bytes:
    """A name in a diff's header, as git writes it."""
    plain = os.fsencode(name)
    escaped = re.sub(rb'[\x00-\x1f"\\\x7f]', lambda found: b"\\%03o" % ord(found[0]), plain)
    if escaped != plain:
        return b'"%b"' % escaped
    return plain + b"\t" if b" " in plain else plain
