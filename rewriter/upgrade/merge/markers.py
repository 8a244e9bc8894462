"""Git's conflict markers, which editors and `git diff --check` know."""

import ast
import re
from collections.abc import Iterator

from rewriter.derive.correspondence import Stretch, gaps
from rewriter.locate import split_lines

OWN_LABEL = "the copy"


def with_markers(own: str, theirs: str, own_label: str, their_label: str) -> str:
    """The lines that two texts share, and between markers those in which they differ."""
    own_lines, their_lines = split_lines(own), split_lines(theirs)
    lines = []
    position = 0
    for gap in differing_lines(own_lines, their_lines):
        lines += own_lines[position : gap.old.start]
        lines += [f"<<<<<<< {own_label}\n", *own_lines[gap.old], "=======\n"]
        lines += [*their_lines[gap.new], f">>>>>>> {their_label}\n"]
        position = gap.old.stop
    return "".join(lines + own_lines[position:])


def first_marker(data: bytes) -> int | None:
    """The line on which a file's first unresolved conflict starts."""
    lines = data.splitlines() if b"<<<<<<<" in data else []
    starts = [n for n, line in enumerate(lines, start=1) if re.match(rb"<{7}( |$)", line)]
    if not starts:
        return None
    try:
        ast.parse(data)
    except (SyntaxError, ValueError, RecursionError):
        return starts[0]
    # They lie in a string, which may only quote a conflict, unless a merge has put them there.
    return next((n for n in starts if lines[n - 1] == f"<<<<<<< {OWN_LABEL}".encode()), None)


def differing_lines(old: list[str], new: list[str]) -> Iterator[Stretch]:
    numbers = {line: number for number, line in enumerate([*old, *new])}
    return gaps([numbers[line] for line in old], [numbers[line] for line in new])
