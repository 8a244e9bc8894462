"""The report for people: each upstream change once, and then the sites that it breaks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from rewriter.audit.checks.absences import TargetMissing, container_of
from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.report.rows import Row
from rewriter.changes.change import last_part
from rewriter.wording import counted, listed

_INDENT = "    "
# A semicolon that an even number of backticks follows, and so is not in quoted code.
_BETWEEN_CLAUSES = re.compile(r"; (?=[^`]*(?:`[^`]*`[^`]*)*$)")
_MOST_UNKNOWN_SITES_LISTED = 3

# Gives a row's file as the report shows it.
PathOf = Callable[[Row], str]


def report_lines(rows: list[Row], path_of: PathOf) -> Iterator[str]:
    """The lines for the rows that call for attention. They may quote control characters."""
    for group in _by_cause([row for row in rows if row.verdict.needs_mending]):
        if len(group) == 1:
            yield from _lone_site(group[0], path_of)
        else:
            yield from _sites_of_one_cause(group, path_of)
    by_reason: dict[str, list[Row]] = {}
    for row in rows:
        if row.verdict is Verdict.UNKNOWN:
            by_reason.setdefault(row.reason, []).append(row)
    for reason, group in by_reason.items():
        yield from _unknown_sites(reason, group, path_of)


def totals(rows: list[Row]) -> str:
    """The report's last line: "3 patches and 1 use: 2 signature, 2 holds"."""
    patches = sum(row.is_patch for row in rows)
    total = "1 patch" if patches == 1 else f"{patches} patches"
    if len(rows) > patches:
        total += f" and {counted(len(rows) - patches, 'use')}"
    counts = Counter(row.verdict for row in rows)
    by_verdict = [f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict]]
    return f"{total}: {', '.join(by_verdict)}" if rows else total


def on_release(row: Row) -> str:
    """The words " on lib 1.2", or nothing if the release is not known."""
    release = row.release
    return f" on {release}" if release else ""


def _by_cause(rows: list[Row]) -> list[list[Row]]:
    """The rows in groups, each where its first row stood. A row without a cause stands alone."""
    groups: dict[str | int, list[Row]] = {}
    for number, row in enumerate(rows):
        groups.setdefault(row.cause or number, []).append(row)
    return list(groups.values())


def _lone_site(row: Row, path_of: PathOf) -> Iterator[str]:
    yield f"{_place(row, path_of)}: {row.verdict}{on_release(row)}: {row.target}"
    lines = _clauses(row)
    if row.baseline and row.cause and row.cause not in lines and not _lacks_what_was_removed(row):
        lines.append(row.cause)
    yield from _indented([*lines, *_details([row], said=lines)])


def _lacks_what_was_removed(row: Row) -> bool:
    """Whether "A has no x" says all of its cause. It does not if `x` was removed from A's base."""
    finding = row.judgement.finding
    if not isinstance(finding, TargetMissing) or finding.gone is None:
        return False
    lacked, removed = finding.name, finding.gone.removed
    # By their parts, since a submodule is both "lib:old" and "lib.old".
    return container_of(lacked) == container_of(removed) and last_part(lacked) == last_part(removed)


def _sites_of_one_cause(rows: list[Row], path_of: PathOf) -> Iterator[str]:
    """What holds for all the sites stands once, under the cause, and the rest under each site."""
    broken = [row for row in rows if row.verdict is not Verdict.BLOCKED]
    cause = str(rows[0].cause)
    release = on_release(broken[0]) if broken else ""  # A blocked patch may be of any library.
    yield f"{cause} ({len(rows)} sites{release})"

    clauses = {row: _beyond_the_cause(row) for row in broken}
    times_said = Counter(clause for row in broken for clause in clauses[row])
    shared = [clause for clause, times in times_said.items() if times == len(broken) > 1]
    yield from _indented([*shared, *_details(rows, said=[cause, *shared])])
    for row in broken:
        yield _INDENT + _site(row, path_of)
        own = [clause for clause in clauses[row] if clause not in shared]
        details = row.judgement.finding.details()
        unsaid = [each for each in own if not any(line.endswith(each) for line in details)]
        yield from _indented(unsaid, depth=2)
    yield from _blocked_sites([row for row in rows if row.verdict is Verdict.BLOCKED], path_of)


def _blocked_sites(rows: list[Row], path_of: PathOf) -> Iterator[str]:
    by_obstacle: dict[str, list[Row]] = {}
    for row in rows:
        obstacle, *_about_the_broken_use = _clauses(row)
        by_obstacle.setdefault(obstacle, []).append(row)
    for obstacle, stopped in by_obstacle.items():
        yield from _indented(_site(row, path_of) for row in stopped)
        yield _INDENT * 2 + (obstacle if len(stopped) == 1 else f"for each of these: {obstacle}")


def _beyond_the_cause(row: Row) -> list[str]:
    """A missing target's reason begins with what its cause and its name have said."""
    clauses = _clauses(row)
    if row.verdict is Verdict.TARGET_MISSING:
        clauses = clauses[1:]
    return [clause for clause in clauses if clause != row.cause]


def _unknown_sites(reason: str, rows: list[Row], path_of: PathOf) -> Iterator[str]:
    places = [_place(row, path_of) for row in rows]
    if len(rows) == 1:
        yield f"{places[0]}: unknown: {rows[0].target}: {reason}"
    else:
        yield f"unknown at {len(rows)} sites: {reason}"
        yield f"{_INDENT}{listed(places, _MOST_UNKNOWN_SITES_LISTED)}"


def _clauses(row: Row) -> list[str]:
    return list(dict.fromkeys(filter(None, _BETWEEN_CLAUSES.split(row.reason))))


def _details(rows: list[Row], said: list[str]) -> list[str]:
    """Each different block of details once, without what is said already.

    A block may be a diff, so lines that repeat within it stay.
    """
    blocks = dict.fromkeys(tuple(row.judgement.finding.details()) for row in rows)
    return [line for block in blocks for line in block if not line.endswith(tuple(said))]


def _indented(lines: Iterable[str], depth: int = 1) -> Iterator[str]:
    return (f"{_INDENT * depth}{line}" for line in lines)


def _site(row: Row, path_of: PathOf) -> str:
    return f"{_place(row, path_of)}: {row.verdict}: {row.target}"


def _place(row: Row, path_of: PathOf) -> str:
    return f"{path_of(row)}:{row.place.line}"
