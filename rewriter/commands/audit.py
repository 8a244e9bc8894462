"""`rewriter audit`"""

import argparse
import os
from collections import Counter
from contextlib import ExitStack

from rewriter.audit import finding, reporting
from rewriter.audit.judging import BROKEN, VERDICTS
from rewriter.audit.reporting import Row
from rewriter.commands import output
from rewriter.commands.libraries import Libraries, add_libraries

_LISTED = 6


def configure(parser: argparse.ArgumentParser) -> None:
    summary = "a file, a folder, or a published release"
    parser.add_argument("projects", nargs="+", metavar="PATH|PKG==VERSION", help=summary)
    add_libraries(parser, "to find what broke a patch, and stale copies")
    summary = "also exit with 1 for stale-copy or unavailable"
    parser.add_argument("--strict", action="store_true", help=summary)
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")


def run(options: argparse.Namespace) -> int:
    found: list[tuple[str, Row]] = []
    with ExitStack() as stack:
        libraries = Libraries(options, stack)
        projects = {given: libraries.project(given) for given in options.projects}
        shelf, history, earlier = libraries.shelf, libraries.history, libraries.earlier
        for given, audited in projects.items():
            patches, skipped = finding.patches(audited, output.progress)
            for line in skipped:
                output.remark(f"skipped {line}")
            rows = reporting.rows(patches, shelf, history, earlier, output.progress, output.remark)
            folder = given if os.path.isdir(given) else os.path.dirname(given)
            found += ((folder, row) for row in rows)
    found.sort(key=lambda pair: max(VERDICTS.index(pair[1].verdict), len(BROKEN) - 1))
    _print(options.format, found)
    return _status([row for _, row in found], options.strict)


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
            print(output.one_line(f"{path}:{row.line}: {row.verdict}{release}: {row.target}"))
            print(
                "".join(f"    {output.one_line(part)}\n" for part in row.reason.split("; ")), end=""
            )
        elif form == "text" and row.verdict == "unknown":
            print(output.one_line(f"{path}:{row.line}: unknown: {row.target}: {row.reason}"))
    counts = Counter(row.verdict for _, row in found)
    totals = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict])
    print(f"{len(found)} {'patch' if len(found) == 1 else 'patches'}{totals and ': '}{totals}")


def _status(rows: list[Row], strict: bool) -> int:
    absent = Counter(row.reason.partition(" ")[0] for row in rows if row.verdict == "unavailable")
    if absent:
        names = [name for name, _ in absent.most_common()]
        more = f" and {len(names) - _LISTED} more" * (len(names) > _LISTED)
        output.remark(
            f"not at hand: {', '.join(names[:_LISTED])}{more}; install them, or give --release"
        )
    if absent and all(row.verdict == "unavailable" or row.target.startswith("?") for row in rows):
        return 2
    failing = {*BROKEN, *(("stale-copy", "unavailable") if strict else ())}
    return int(any(row.verdict in failing for row in rows))


def _for_github(text: str, also: str = "") -> str:
    return "".join(f"%{ord(each):02X}" if each in f"%\r\n{also}" else each for each in text)
