"""`rewriter audit`: a project's monkeypatches, and the verdict on each."""

import argparse
import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

from rewriter.audit import finding, reporting
from rewriter.audit.judging import BROKEN, VERDICTS
from rewriter.audit.project import Project
from rewriter.audit.reporting import Row
from rewriter.commands import output
from rewriter.commands.libraries import Libraries, add_libraries
from rewriter.wording import listed

_GRAVE_VERDICTS = (*BROKEN, "stale-copy")  # These call for a fix in the user's project.
_MOST_PACKAGES_LISTED = 6
_EXIT_NOTHING_JUDGED = 2


@dataclass(frozen=True)
class _LocatedRow:
    """One patch's row in the audit, with the folder that `row.path` is relative to."""

    folder: str
    row: Row

    @property
    def path(self) -> str:
        """The file's path joined to its project's folder, so that an editor or GitHub finds it."""
        return os.path.normpath(os.path.join(self.folder, self.row.path))


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `rewriter audit`."""
    parser.add_argument(
        "projects",
        nargs="+",
        metavar="PATH|PKG==VERSION",
        help="a file, a folder, or a published release",
    )
    add_libraries(parser, "to find what broke a patch, and stale copies")
    parser.add_argument(
        "--strict", action="store_true", help="also exit with 1 for stale-copy or unavailable"
    )
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")


def run(options: argparse.Namespace) -> int:
    """Audit the projects, print the verdicts with the gravest first, and give the exit status."""
    located_rows = sorted(_audit_all(options), key=_rank)
    rows = [located.row for located in located_rows]
    if options.format == "json":
        output.print_json([_as_json(row) for row in rows])
    else:
        print_row = _print_annotation if options.format == "github" else _print_text
        for located in located_rows:
            print_row(located)
        print(_format_totals(rows))
    _remark_on_missing_packages(rows)
    _remark_on_other_pythons(rows)
    return _exit_status(rows, strict=options.strict)


def _audit_all(options: argparse.Namespace) -> list[_LocatedRow]:
    """Audit every project on the command line, and return a row for each patch."""
    located_rows: list[_LocatedRow] = []
    with ExitStack() as stack:
        libraries = Libraries(options, stack)
        # All are opened first, so that a wrong argument is reported before the slow work.
        projects = {argument: libraries.project(argument) for argument in options.projects}
        for argument, project in projects.items():
            # For a release such as "lib==1.2" this is "", which leaves its paths as they are.
            folder = argument if os.path.isdir(argument) else os.path.dirname(argument)
            located_rows += [_LocatedRow(folder, row) for row in _audit(project, libraries)]
    return located_rows


def _audit(project: Project, libraries: Libraries) -> list[Row]:
    """Find one project's patches, and judge each against the libraries."""
    # `shelf` and `history` are lazy properties. They are read before the slow search for patches,
    # so that a wrong --release or --history is reported at once.
    shelf = libraries.shelf
    history = libraries.history
    patches, problems_of_skipped_files = finding.patches(project, output.progress)
    for problem in problems_of_skipped_files:
        output.remark(f"skipped {problem}")
    return reporting.rows(
        patches,
        shelf=shelf,
        history=history,
        earlier=libraries.shelf_with,
        progress=output.progress,
        complain=output.remark,
    )


def _rank(located: _LocatedRow) -> int:
    """The sort key: the gravest verdict first. The `BROKEN` verdicts tie, and keep their order."""
    if located.row.verdict in BROKEN:
        return 0
    return VERDICTS.index(located.row.verdict)


def _as_json(row: Row) -> dict[str, object]:
    """One patch as an object of `--format json`."""
    return {
        "path": row.path,
        "line": row.line,
        "target": row.target,
        "kind": row.kind,
        "verdict": row.verdict,
        "release": row.release,
        "reason": row.reason,
    }


def _print_text(located: _LocatedRow) -> None:
    """Print a patch whose verdict is grave or unknown, and print nothing for any other.

    A grave verdict has each clause of its reason on a line of its own.
    """
    row = located.row
    place = f"{located.path}:{row.line}"
    if row.verdict in _GRAVE_VERDICTS:
        print(output.one_line(f"{place}: {row.verdict}{_release_phrase(row)}: {row.target}"))
        for clause in row.reason.split("; "):
            print(f"    {output.one_line(clause)}")
    elif row.verdict == "unknown":
        print(output.one_line(f"{place}: unknown: {row.target}: {row.reason}"))


def _print_annotation(located: _LocatedRow) -> None:
    """Print a GitHub Actions annotation at a patch's line, if its verdict is grave."""
    row = located.row
    if row.verdict not in _GRAVE_VERDICTS:
        return
    level = "error" if row.verdict in BROKEN else "warning"
    path = os.path.relpath(located.path) if os.path.isabs(located.path) else located.path
    file = _escaped_for_github(path, also=":,")  # Either character would end the `file=` value.
    message = _escaped_for_github(f"{row.target}{_release_phrase(row)}: {row.reason}")
    print(f"::{level} file={file},line={row.line},title={row.verdict}::{message}")


def _escaped_for_github(text: str, also: str = "") -> str:
    """Percent-encode "%", line ends and the characters in `also`. A newline becomes "%0A"."""
    escapes = {ord(character): f"%{ord(character):02X}" for character in f"%\r\n{also}"}
    return text.translate(escapes)


def _release_phrase(row: Row) -> str:
    """The words " on lib 1.2", or nothing if the release is not known."""
    if not row.release:
        return ""
    return f" on {row.release.replace('==', ' ')}"


def _format_totals(rows: list[Row]) -> str:
    """The last line of the report: "3 patches: 1 signature, 2 holds"."""
    total = "1 patch" if len(rows) == 1 else f"{len(rows)} patches"
    if not rows:
        return total
    counts = Counter(row.verdict for row in rows)
    by_verdict = [f"{counts[verdict]} {verdict}" for verdict in VERDICTS if counts[verdict]]
    return f"{total}: {', '.join(by_verdict)}"


def _remark_on_missing_packages(rows: list[Row]) -> None:
    """Name the packages without which patches could not be judged, the most patched first."""
    counts = Counter(row.missing_package for row in rows if row.missing_package)
    if counts:
        packages = listed([package for package, _ in counts.most_common()], _MOST_PACKAGES_LISTED)
        output.remark(f"not at hand: {packages}; install them, or give --release")


def _remark_on_other_pythons(rows: list[Row]) -> None:
    """Say which Python is needed, where a library is at hand and still `unavailable`."""
    unavailable = [row for row in rows if row.verdict == "unavailable"]
    for reason in dict.fromkeys(row.reason for row in unavailable if not row.missing_package):
        output.remark(reason)


def _exit_status(rows: list[Row], *, strict: bool) -> int:
    """2 if a library is missing and no patch was compared with one, 1 for a failure, and else 0.

    A broken patch is a failure. With `strict`, so is a stale copy or a missing library.
    """
    verdicts = {row.verdict for row in rows}
    lacks_a_library = "unavailable" in verdicts
    if lacks_a_library and not any(_was_looked_up(row) for row in rows):
        return _EXIT_NOTHING_JUDGED
    failing = set(BROKEN)
    if strict:
        failing |= {"stale-copy", "unavailable"}
    return 1 if verdicts & failing else 0


def _was_looked_up(row: Row) -> bool:
    """Whether a patch's target was looked up in a library."""
    # The audit writes "?.name" where it cannot tell which object is patched.
    is_target_known = not row.target.startswith("?")
    return is_target_known and row.verdict != "unavailable"
