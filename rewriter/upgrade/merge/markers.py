"""Git's conflict markers, which editors and `git diff --check` know."""

from collections.abc import Iterator

from rewriter.derive.correspondence import Stretch, gaps
from rewriter.locate import split_lines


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


def differing_lines(old: list[str], new: list[str]) -> Iterator[Stretch]:
    numbers = {line: number for number, line in enumerate([*old, *new])}
    return gaps([numbers[line] for line in old], [numbers[line] for line in new])
