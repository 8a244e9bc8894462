"""How the commands print: data on standard output, and messages on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rewriter.locate import split_lines
from rewriter.planning.subject import Revision, diffs
from rewriter.wording import printable

T = TypeVar("T")

_UNLIMITED_WIDTH = 10_000  # rich needs some width, and at this one it folds no table.

_BOLD = "\x1b[1m"
_RED = "\x1b[31m"
_GREEN = "\x1b[32m"
_CYAN = "\x1b[36m"
_RESET = "\x1b[0m"
# The style of a diff's line, by how it starts. The first that fits counts.
_DIFF_STYLES = {"--- a/": _BOLD, "+++ b/": _BOLD, "+": _GREEN, "-": _RED, "@": _CYAN}


def print_json(objects: Sequence[object]) -> None:
    print(json.dumps(objects, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns. Cells are folded to fit a terminal, but never in a pipe."""
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        # As `Text`, brackets in a cell are not read as markup.
        table.add_row(*(Text(cell) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH)
    with console.capture() as captured:
        console.print(table)
    # The table is captured to strip the spaces with which rich pads every line.
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_diff(revisions: Iterable[Revision]) -> None:
    """Print the revisions as a unified diff, in colour on a terminal that allows it.

    Without colour, each file's diff has that file's encoding and line ends, as `patch` needs.
    """
    is_coloured = sys.stdout.isatty() and not Console().no_color
    for source, text in diffs(revisions):
        if is_coloured:
            sys.stdout.writelines(_coloured(line) for line in split_lines(text))
        else:
            sys.stdout.flush()  # Text that was printed earlier must come before these bytes.
            sys.stdout.buffer.write(text.encode(source.encoding, "backslashreplace"))
    sys.stdout.flush()


def _coloured(line: str) -> str:
    for start, style in _DIFF_STYLES.items():
        if line.startswith(start):
            return f"{style}{line.rstrip()}{_RESET}\n"
    return line


def progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """Yield the items, and show a bar on standard error if that is a terminal."""
    # Here, so that only a command that shows a bar pays for the import.
    from rich.progress import MofNCompleteColumn, Progress

    description_column, bar_column, *_ = Progress.get_default_columns()
    with Progress(
        description_column,
        bar_column,
        MofNCompleteColumn(),
        console=Console(stderr=True),
        transient=True,
        disable=not sys.stderr.isatty(),
    ) as bar:
        yield from bar.track(items, total, description=description)


def say(message: str) -> None:
    """Print a message on standard error, as it is."""
    print(message, file=sys.stderr)


def remark(message: str) -> None:
    """Print a message that may quote a stranger's project on standard error, as one safe line."""
    say(f"rewriter: {one_line(message)}")


def one_line(text: str) -> str:
    """Escape a text so that it is safe to print, even if it quotes an untrusted project.

    Line ends and other control characters are escaped, so that the text cannot start a new line or
    command the terminal. GitHub Actions takes "##[" anywhere in a line for a command, and "::" at
    the start of a line, so both are defused too.
    """
    shown = printable(text).replace("##[", "##\\[")
    if shown.lstrip().startswith("::"):
        # Only a file's path can put "::" at the start, and "./" before it names the same file.
        return f"./{shown}"
    return shown
