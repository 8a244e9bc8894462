"""How the commands print: data on standard output, and what is said of it on standard error."""

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.table import Table
from rich.text import Text

from rewriter.locate import split_lines
from rewriter.model import Outcome
from rewriter.planning.subject import Revision, diffs

T = TypeVar("T")

_DIFF_COLOURS = {"+": "32", "-": "31", "@": "36"}


def print_json(objects: Sequence[object]) -> None:
    print(json.dumps(objects, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False, padding=(0, 1))
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))  # As `Text`, brackets in a cell are not read as markup.
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_diff(revisions: Iterable[Revision]) -> None:
    """In a pipe, each file's diff has that file's encoding and line ends, as `patch` needs."""
    coloured = sys.stdout.isatty() and not Console().no_color
    for source, text in diffs(revisions):
        if coloured:
            sys.stdout.writelines(map(_coloured, split_lines(text)))
        else:
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode(source.encoding, "backslashreplace"))
    sys.stdout.flush()


def progress(items: Iterable[T], total: int, description: str) -> Iterator[T]:
    """The items, with a bar on standard error if that is a terminal."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    is_hidden = not sys.stderr.isatty()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=is_hidden) as bar:
        yield from bar.track(items, total, description=description)


def say(message: str) -> None:
    print(message, file=sys.stderr)


def remark(message: str) -> None:
    say(f"rewriter: {one_line(message)}")


def one_line(text: str) -> str:
    """No name of a file starts a line of its own, or a command for a terminal or for GitHub."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return f"./{shown}" if shown.lstrip().startswith("::") else shown.replace("##[", "##\\[")


def exit_status(outcomes: Iterable[Outcome], strict: bool) -> int:
    failing = {Outcome.DRIFTED, Outcome.FOREIGN}
    failing |= {Outcome.OUT_OF_RANGE, Outcome.UNAVAILABLE} if strict else set()
    return int(not failing.isdisjoint(outcomes))


def _coloured(line: str) -> str:
    colour = "1" if line.startswith(("--- a/", "+++ b/")) else _DIFF_COLOURS.get(line[0])
    return f"\x1b[{colour}m{line.rstrip()}\x1b[0m\n" if colour else line
