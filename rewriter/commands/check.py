"""`rewriter check`"""

import argparse
import itertools
from collections import Counter

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.model import Outcome
from rewriter.releases.release import parse_ranges
from rewriter.releases.verdict import Verdict, judge

_EXPLAINED = 5  # Functions, of the hundreds that may drift under a glob.


def configure(parser: argparse.ArgumentParser) -> None:
    shared.add_transforms(parser)
    summary = "published releases such as 'name>=1.2', not what is installed; one for each package"
    parser.add_argument("--releases", action="append", metavar="REQUIREMENT", help=summary)
    shared.add_format(parser, with_strict=True)


def run(options: argparse.Namespace) -> int:
    verdicts = _published(options) if options.releases else _installed(options)
    if options.format == "json":
        output.print_json([dry_run.as_json(verdict) for verdict in verdicts])
    else:
        _print([list(row) for _, row in itertools.groupby(verdicts, _likeness)])
    return output.exit_status((verdict.outcome for verdict in verdicts), options.strict)


def _installed(options: argparse.Namespace) -> list[Verdict]:
    transforms, planner, found = dry_run.on_installed(options)
    return [judge(transform, found, planner.library) for transform in transforms]


def _published(options: argparse.Namespace) -> list[Verdict]:
    with dry_run.surveying(options, parse_ranges(options.releases)) as survey:
        releases = output.progress(survey, len(survey), "Checking releases")
        verdicts = [verdict for some in releases for verdict in some]
    names = [transform.name for transform in survey.transforms]
    return sorted(verdicts, key=lambda verdict: names.index(verdict.transform))


def _likeness(verdict: Verdict) -> tuple[object, ...]:
    """Neighbours for which this is equal share a row."""
    changes = [(site.target, site.change) for site in verdict.sites if site.change]
    reason = verdict.reason if verdict.outcome == Outcome.UNAVAILABLE else ""
    package = verdict.release and verdict.release[0]
    causes = [(site.target, site.cause) for site in verdict.sites if site.cause]
    return verdict.transform, package, verdict.outcome, causes, changes, reason, _doubts(verdict)


def _print(rows: list[list[Verdict]]) -> None:
    cells = ((r[0].transform, _span(r), str(len(r)), r[0].outcome, _detail(r[0])) for r in rows)
    output.print_table(("Transform", "Releases", "Count", "Outcome", "Detail"), cells)
    for before, row in zip([None, *rows], rows, strict=False):
        # Under a glob the change can differ from row to row while the drift goes on.
        goes_on = before and _likeness(before[0])[:4] == _likeness(row[0])[:4]
        if row[0].outcome == Outcome.DRIFTED and not goes_on:
            _explain(row[0])
    for name, last in {v.transform: v for row in rows for v in row if v.exceptions}.items():
        print(f"\n{name} on {_span([last])} passes over these:", *last.exceptions, sep="\n  ")
    said: dict[tuple[str, str], str] = {}
    for row in rows:
        for note in _doubts(row[0]):
            said.setdefault((row[0].transform, note), " ".join(row[0].release or ()))
    for (name, note), release in list(said.items())[:_EXPLAINED]:
        print(f"\n{name}{release and f' on {release}'}: {note}")
    if len(said) > _EXPLAINED:
        print(f"\n{len(said) - _EXPLAINED} more notes are shown by --format json.")


def _span(row: list[Verdict]) -> str:
    first, last = row[0].release, row[-1].release
    if first is None or last is None:
        return "unknown"
    return " ".join(first) + (f" to {last[1]}" if last != first else "")


def _detail(first: Verdict) -> str:
    if first.outcome == Outcome.UNAVAILABLE:
        return first.reason.replace("\n", "; ")
    if first.outcome == Outcome.OUT_OF_RANGE:
        objections = (each for site in first.deciding for each in site.objections)
        said = {(f"requires {o.requirement}" if o.version else str(o)): None for o in objections}
        return "; ".join(said) if len(said) <= 2 else "outside all its ranges: see `rewriter list`"
    if first.outcome == Outcome.NOT_NEEDED:
        return ""
    sites = first.deciding
    where = sites[0].target.partition(":")[2] if len(sites) == 1 else f"{len(sites)} functions"
    if first.outcome == Outcome.DRIFTED:
        return f"in {where}" + (f": {sites[0].cause}" if sites[0].cause and not sites[1:] else "")
    signs = Counter(line[:1] for site in sites for line in site.change.split("\n"))
    left = sum(site.left for site in first.sites)
    notes = len(_doubts(first))
    counts = f"+{signs['+']} -{signs['-']} in {where}" + (f", {left} left alone" if left else "")
    return counts + f", {notes} {'note' if notes == 1 else 'notes'} below" * bool(notes)


def _doubts(verdict: Verdict) -> list[str]:
    """The notes that say where a dry run may not be the whole truth."""
    return [*dict.fromkeys(note for site in verdict.sites for note in site.doubts)]


def _explain(verdict: Verdict) -> None:
    versions = ", ".join(map(" ".join, verdict.versions.items()))
    reasons = list(dict.fromkeys(site.reason for site in verdict.deciding))
    for reason in reasons[:_EXPLAINED]:
        print(f"\n{verdict.transform} drifted{f' on {versions}' if versions else ''}: {reason}")
    if reasons[_EXPLAINED:]:
        print(f"\n{len(reasons) - _EXPLAINED} more are shown by --format json.")
