"""A diff without line numbers and context, so that it stays the same when the code only moves."""

import hashlib
from dataclasses import dataclass

from rewriter.locate import split_lines

_HEADER_LINES = 2  # "--- a/file" and "+++ b/file".
_DIGEST_LENGTH = 8


@dataclass(frozen=True)
class ChangedLines:
    """What a transform removes from and adds to one definition. Golden files hold this text."""

    text: str  # Each line with its "-" or "+". A line "@@" stands for unchanged lines in between.
    # A hash of the unchanged lines next to the changed ones. It tells where the edit was made.
    context_digest: str

    @property
    def digest(self) -> str:
        return _short_digest(self.text)

    @property
    def added(self) -> int:
        return sum(line.startswith("+") for line in self.text.split("\n"))

    @property
    def removed(self) -> int:
        return sum(line.startswith("-") for line in self.text.split("\n"))


def changed_lines(diff: str) -> ChangedLines | None:
    """Extract the added and removed lines from one file's unified diff. None if it has none.

    The diff's lines " a", "-b", " c", "+d" give the lines "-b", "@@", "+d". The unchanged lines
    directly above and below a changed one, here " a" and " c", go only into `context_digest`.
    """
    lines = _hunk_lines(diff)
    changed: list[str] = []
    context: list[str] = []
    for number, line in enumerate(lines):
        if not _is_changed(line):
            continue
        before = lines[number - 1] if number > 0 else ""
        after = lines[number + 1] if number + 1 < len(lines) else ""
        follows_a_gap = len(changed) > 0 and not _is_changed(before)
        if follows_a_gap:
            changed.append("@@")
        changed.append(line)
        # A diff marks an unchanged line with a leading space.
        context += [neighbour for neighbour in (before, after) if neighbour.startswith(" ")]
    if not changed:
        return None
    return ChangedLines(
        text="".join(f"{line}\n" for line in changed),
        context_digest=_short_digest("\n".join(context)),
    )


def _hunk_lines(diff: str) -> list[str]:
    """The lines after the header, without their ends and without "\\ No newline at end of file"."""
    lines = split_lines(diff)[_HEADER_LINES:]
    return [line.rstrip("\r\n") for line in lines if not line.startswith("\\")]


def _is_changed(line: str) -> bool:
    return line.startswith(("+", "-"))


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:_DIGEST_LENGTH]
