"""`rewriter audit`"""

import argparse
import functools
import gc
import os
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from rewriter.audit import finding, project, reporting
from rewriter.audit.judging import BROKEN, VERDICTS
from rewriter.audit.reporting import Row
from rewriter.audit.shelf import Elsewhere, Shelf
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.releases.release import Range, Release, parse_ranges
from rewriter.releases.wheel import UnavailableError, Wheel

if TYPE_CHECKING:
    from rewriter.releases.index import Index

_LISTED = 6


def configure(parser: argparse.ArgumentParser) -> None:
    summary = "a file, a folder, or a published release"
    parser.add_argument("projects", nargs="+", metavar="PATH|PKG==VERSION", help=summary)
    summary = "a published release in place of what is installed; one for each package"
    parser.add_argument(
        "--release", action="append", default=[], metavar="PKG==VERSION", help=summary
    )
    summary = "earlier releases such as 'name>=1.2', to find what broke a patch, and stale copies"
    parser.add_argument(
        "--history", action="append", default=[], metavar="REQUIREMENT", help=summary
    )
    summary = "the Python or virtual environment whose packages count as installed"
    parser.add_argument("--python", metavar="PATH", help=summary)
    summary = "also exit with 1 for stale-copy or unavailable"
    parser.add_argument("--strict", action="store_true", help=summary)
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")


class _Published:
    """The package index, which is opened only if something is asked of it."""

    def __init__(self, stack: ExitStack) -> None:
        self.stack = stack
        self.wheel = functools.lru_cache(maxsize=16)(self._open)

    @functools.cached_property
    def index(self) -> "Index":
        from rewriter.releases.index import Index

        index = self.stack.enter_context(Index())
        self.stack.callback(lambda: list(map(_say, index.notices)))
        return index

    def within(self, wanted: Range) -> list[Release]:
        return wanted.some_of(self.index.releases(wanted.name))

    def exactly(self, wanted: Range) -> Release:
        if not wanted.is_exact:
            raise RewriteError(f"give one release, as in {wanted.name}==1.2.3, not {wanted}")
        release = self.within(wanted)[-1]
        try:
            self.wheel(release)
        except UnavailableError as error:
            raise RewriteError(f"{release} cannot be read: {error}") from None
        return release

    def _open(self, release: Release) -> Wheel:
        return Wheel(self.index.fetch(release), release.wheel or "")


def run(options: argparse.Namespace) -> int:
    named, ranges = parse_ranges(options.release), parse_ranges(options.history)
    installed = Elsewhere(options.python) if options.python else Installed()
    found: list[tuple[str, Row]] = []
    with ExitStack() as stack:
        # Its many small objects have few cycles, and looking for them would double the time.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(200_000)
        published = _Published(stack)
        projects = {given: _project(given, published) for given in options.projects}
        releases = list(map(published.exactly, named))
        history = {each.name: published.within(each) for each in ranges}
        for name in history.keys() - {each.name for each in releases}:
            if not installed.version(name, name.replace("-", "_")):
                releases.append(
                    next((r for r in history[name][::-1] if r.wheel), history[name][-1])
                )
        shelf = Shelf(releases, published.wheel, installed)

        def earlier(release: Release) -> Shelf:
            return Shelf(
                [release, *(r for r in releases if r.name != release.name)],
                published.wheel,
                installed,
            )

        for given, audited in projects.items():
            patches, skipped = finding.patches(audited, output.progress)
            for line in skipped:
                _say(f"skipped {line}")
            rows = reporting.rows(patches, shelf, history, earlier, output.progress, _say)
            folder = given if os.path.isdir(given) else os.path.dirname(given)
            found += ((folder, row) for row in rows)
    found.sort(key=lambda pair: max(VERDICTS.index(pair[1].verdict), len(BROKEN) - 1))
    _print(options.format, found)
    return _status([row for _, row in found], options.strict)


def _project(given: str, published: _Published) -> project.Project:
    if "==" not in given or os.path.exists(given):
        return project.from_path(given)
    return project.from_wheel(published.wheel(published.exactly(parse_ranges([given])[0])))


def _print(form: str, found: list[tuple[str, Row]]) -> None:
    if form == "json":
        output.print_json([row._asdict() for _, row in found])
        return
    for folder, row in found:
        # From the working directory, as an editor or GitHub takes it.
        path = os.path.normpath(os.path.join(folder, row.path))
        release = f" on {row.release.replace('==', ' ')}" if row.release else ""
        is_grave = row.verdict in (*BROKEN, "stale-copy")
        if form == "github" and is_grave:
            level = "error" if row.verdict in BROKEN else "warning"
            path = os.path.relpath(path) if os.path.isabs(path) else path
            place = f"file={_for_github(path, ':,')},line={row.line},title={row.verdict}"
            print(f"::{level} {place}::{_for_github(f'{row.target}{release}: {row.reason}')}")
        elif form == "text" and is_grave:
            print(_one_line(f"{path}:{row.line}: {row.verdict}{release}: {row.target}"))
            print("".join(f"    {_one_line(part)}\n" for part in row.reason.split("; ")), end="")
        elif form == "text" and row.verdict == "unknown":
            print(_one_line(f"{path}:{row.line}: unknown: {row.target}: {row.reason}"))
    counts = Counter(row.verdict for _, row in found)
    totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    print(f"{len(found)} {'patch' if len(found) == 1 else 'patches'}{totals and ': '}{totals}")


def _status(rows: list[Row], strict: bool) -> int:
    absent = Counter(row.reason.partition(" ")[0] for row in rows if row.verdict == "unavailable")
    if absent:
        names = [name for name, _ in absent.most_common()]
        more = f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
        _say(f"not at hand: {', '.join(names[:_LISTED])}{more}; install them, or give --release")
    if absent and all(row.verdict == "unavailable" or row.target.startswith("?") for row in rows):
        return 2
    failing = {*BROKEN, *(("stale-copy", "unavailable") if strict else ())}
    return int(any(row.verdict in failing for row in rows))


def _say(message: str) -> None:
    output.say(f"rewriter: {_one_line(message)}")


def _one_line(text: str) -> str:
    """No name of a file starts a line of its own, or a command for a terminal or for GitHub."""
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return f"./{shown}" if shown.lstrip().startswith("::") else shown.replace("##[", "##\\[")


def _for_github(text: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in f"%\r\n{also}" else each for each in text)
