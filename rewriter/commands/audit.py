"""`rewriter audit`: what a project relies on in other packages, and what a release breaks of it."""

import argparse
import os
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.report.github_annotations import annotation, skip_warning
from rewriter.audit.report.rows import Row
from rewriter.audit.report.text_report import report_lines, totals
from rewriter.commands import output
from rewriter.commands.baselines import add_baselines
from rewriter.commands.libraries import add_libraries
from rewriter.commands.project_audit import ProjectAudit, project_audits
from rewriter.releases.pinning.project_files import repository_root
from rewriter.wording import listed

_MOST_PACKAGES_LISTED = 6
_EXIT_NOTHING_JUDGED = 2


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of `rewriter audit`."""
    parser.add_argument(
        "projects",
        nargs="+",
        metavar="PATH|PKG==VERSION",
        help="a file, a folder, or a published release",
    )
    add_libraries(parser, "to find what broke a patch, and stale copies")
    add_baselines(parser)
    parser.add_argument(
        "--patches-only",
        action="store_true",
        help="leave out imports, attributes, calls and subclasses",
    )
    parser.add_argument(
        "--strict",
        action="store_true",
        help="also exit with 1 for stale-copy, unavailable, or anything that was skipped",
    )
    parser.add_argument("--format", choices=("text", "json", "github"), default="text")


def run(options: argparse.Namespace) -> int:
    """Audit the projects, print the verdicts with the gravest first, and give the exit status."""
    with ExitStack() as stack:
        audits = project_audits(options, stack)
        folders: dict[Row, str] = {}  # Each row, with the folder that its path starts from.
        skipped: list[str] = []  # In words. Each has had its line on standard error.
        for audit in audits:
            result = audit.run()
            for problem in (*audit.project.environments, *result.skipped):
                output.remark(f"skipped {problem}")
            skipped += [f"skipped {problem}" for problem in result.skipped]
            # Uses are judged under --patches-only too, since a broken one can block a patch.
            shown = [row for row in result.rows if row.is_patch or not options.patches_only]
            folders |= dict.fromkeys(shown, audit.folder)
        rows = sorted(folders, key=_rank)
        skipped += [message for audit in audits for message in audit.releases.skipped]
        has_judged_nothing = _has_judged_nothing(rows, audits)
        gaps = _unavailable_lines(rows, audits)
        if not has_judged_nothing and not options.patches_only:
            gaps += _missing_baseline_lines(audits)
        if options.format == "github":
            for message in dict.fromkeys([*skipped, *gaps]):
                print(skip_warning(message))
        _print_report(rows, folders, _baseline_lines(audits), options.format)
        _remark_on_look_back(audits)
    for line in gaps:
        output.remark(line)
    if has_judged_nothing:
        return _EXIT_NOTHING_JUDGED
    return _exit_status(rows, has_skipped=bool(skipped), strict=options.strict)


def _rank(row: Row) -> int:
    """The sort key: the gravest verdict first. All alarms tie, and keep their order."""
    return 0 if row.verdict.is_alarm else row.verdict.rank


def _print_report(
    rows: list[Row], folders: dict[Row, str], baseline_lines: list[str], form: str
) -> None:
    if form == "json":
        output.print_json([row.as_json() for row in rows])
        for line in baseline_lines:
            output.remark(line)
        return

    def path_of(row: Row) -> str:
        """From the working directory, so that an editor finds it."""
        return os.path.normpath(os.path.join(folders[row], row.place.file))

    if form == "github":
        for row in rows:
            if row.verdict.needs_mending:
                print(annotation(row, _from_repository_root(path_of(row))))
    else:
        for line in report_lines(rows, path_of):
            print(output.one_line(line))
    for line in baseline_lines:
        print(output.one_line(line))
    print(totals(rows))


def _baseline_lines(audits: list[ProjectAudit]) -> list[str]:
    """Which baseline each judged release has got, and why."""
    lines = []
    for audit in audits:
        whose = f" of {audit.argument}" if len(audits) > 1 else ""
        for name, baseline in audit.baselines.chosen.items():
            judged = f"{name} {audit.releases.judged_version(name) or 'as installed'}"
            lines.append(f"the baseline{whose} for {judged} is {baseline.id}, {baseline.why}")
    return lines


def _from_repository_root(path: str) -> str:
    """GitHub reads a path from there. Outside a repository it is from the working directory."""
    if not os.path.exists(path):  # It lies in a published release.
        return path
    folder = Path(os.path.realpath(os.path.dirname(path)))
    root = repository_root(folder) or Path.cwd()
    return Path(os.path.relpath(folder / os.path.basename(path), root)).as_posix()


def _missing_baseline_lines(audits: list[ProjectAudit]) -> list[str]:
    releases = [str(each) for audit in audits for each in audit.baselines.without_baseline]
    if not releases:
        return []
    return [
        f"found no older baseline for {', '.join(dict.fromkeys(releases))},"
        " so only patches are judged there; --baseline names one"
    ]


def _remark_on_look_back(audits: list[ProjectAudit]) -> None:
    """Say in one line for which packages no earlier release could be had, and why."""
    reasons: dict[str, str] = {}
    for audit in audits:
        reasons |= audit.releases.without_look_back
    if reasons:
        packages = listed(sorted(reasons), _MOST_PACKAGES_LISTED)
        why = "; ".join(dict.fromkeys(reasons.values()))
        output.remark(
            f"no look back at earlier releases of {packages} ({why}),"
            " so a name that is missing is judged by one release"
        )


def _unavailable_lines(rows: list[Row], audits: list[ProjectAudit]) -> list[str]:
    """Name the packages that are missing, the most patched first, and those for other Pythons."""
    unavailable = [row for row in rows if row.verdict is Verdict.UNAVAILABLE]
    counts = Counter(row.missing_package for row in unavailable if row.missing_package)
    lines = []
    if counts:
        packages = listed([package for package, _ in counts.most_common()], _MOST_PACKAGES_LISTED)
        lines.append(f"not at hand: {packages}; install them, or give --release")
    reasons = [row.reason for row in unavailable if not row.missing_package]
    reasons += [reason for audit in audits for reason in audit.releases.other_pythons]
    return [*lines, *dict.fromkeys(reasons)]


def _has_judged_nothing(rows: list[Row], audits: list[ProjectAudit]) -> bool:
    """Whether a library is unavailable, and nothing was compared with any other."""
    if any(audit.releases.compared_packages for audit in audits):
        return False
    available = [row for row in rows if row.verdict is not Verdict.UNAVAILABLE]
    lacks_a_library = len(available) < len(rows) or any(
        audit.releases.other_pythons for audit in audits
    )
    return lacks_a_library and not any(row.has_known_target for row in available)


def _exit_status(rows: list[Row], *, has_skipped: bool, strict: bool) -> int:
    """1 for an alarm. With `strict`, also for a stale copy and for all that was not judged."""
    verdicts = {row.verdict for row in rows}
    if any(verdict.is_alarm for verdict in verdicts):
        return 1
    is_incomplete = has_skipped or Verdict.UNAVAILABLE in verdicts
    if strict and (is_incomplete or Verdict.STALE_COPY in verdicts):
        return 1
    return 0
