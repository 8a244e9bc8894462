"""The report for people: each upstream change once, and then the sites that it breaks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from rewriter.audit.checks.verdicts import Verdict
from rewriter.audit.report.rows import Row
from rewriter.wording import counted, listed

_INDENT = "    "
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
    clauses = _clauses(row)
    yield from _indented([*clauses, *_details([row], said=clauses)])


def _sites_of_one_cause(rows: list[Row], path_of: PathOf) -> Iterator[str]:
    """What is said of all the sites stands once, under the cause, and the rest under each."""
    # A blocked patch lies in any library, so another site says more about the cause.
    first = min(rows, key=lambda row: row.verdict is Verdict.BLOCKED)
    cause = str(first.cause)
    direct = [row for row in rows if row.verdict is not Verdict.BLOCKED]
    times_said = Counter(clause for row in direct for clause in _clauses(row))
    shared = [each for each, times in times_said.items() if times == len(direct) and each != cause]
    details = _details(rows, said=[cause, *shared])
    said = {cause, *shared, *details}

    yield f"{cause} ({len(rows)} sites{on_release(first)})"
    yield from _indented([*shared, *details])
    for row in rows:
        yield f"{_INDENT}{_place(row, path_of)}: {row.verdict}: {row.target}"
        yield from _indented((each for each in _clauses(row) if each not in said), depth=2)


def _unknown_sites(reason: str, rows: list[Row], path_of: PathOf) -> Iterator[str]:
    places = [_place(row, path_of) for row in rows]
    if len(rows) == 1:
        yield f"{places[0]}: unknown: {rows[0].target}: {reason}"
    else:
        yield f"unknown at {len(rows)} sites: {reason}"
        yield f"{_INDENT}{listed(places, _MOST_UNKNOWN_SITES_LISTED)}"


def _clauses(row: Row) -> list[str]:
    return list(dict.fromkeys(filter(None, row.reason.split("; "))))


def _details(rows: list[Row], said: list[str]) -> list[str]:
    """Each different block of details once. A block may be a diff, whose lines can repeat."""
    blocks = dict.fromkeys(tuple(row.judgement.finding.details()) for row in rows)
    return [line for block in blocks for line in block if line not in said]


def _indented(lines: Iterable[str], depth: int = 1) -> Iterator[str]:
    return (f"{_INDENT * depth}{line}" for line in lines)


def _place(row: Row, path_of: PathOf) -> str:
    return f"{path_of(row)}:{row.place.line}"
