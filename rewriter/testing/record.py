"""What a golden file says: each release's outcome, and each distinct change once."""

import itertools
import textwrap
from collections.abc import Iterable
from typing import Any

from rewriter.releases.verdict import Site, Verdict, short_digest
from rewriter.report import Outcome
from rewriter.testing import files


def render(transform: str, verdicts: list[Verdict]) -> str:
    lines = [f"transform = {files.quoted(transform)}"]
    for (package, outcome, functions), alike in itertools.groupby(verdicts, _entry):
        versions = " ".join(f'"{verdict.release[1]}",' for verdict in alike if verdict.release)
        lines += ["", "[[results]]", f'package = "{package}"']
        lines += _array("releases", textwrap.wrap(versions, 96, break_on_hyphens=False))
        lines.append(f'outcome = "{outcome}"')
        if functions:
            lines += _array("functions", (f"{files.quoted(each)}," for each in functions))
    changes = dict.fromkeys(site.change for v in verdicts for site in v.sites if site.change)
    lines += ["", "[changes]"] if changes else []
    lines += (f"{short_digest(change)} = {files.quoted(change)}" for change in changes)
    return files.text(lines)


def entries(content: dict[str, Any]) -> dict[str, list[str]]:
    """What a parsed file says of each release, as lines that can be compared."""
    changes = content.get("changes", {})
    found: dict[str, list[str]] = {}
    for result in content.get("results", ()):
        lines = [result["outcome"]]
        for function in result.get("functions", ()):
            name = function.partition(" change ")[2].partition(" ")[0]
            lines += [function, *(f"    {line}" for line in changes.get(name, "").splitlines())]
        for version in result["releases"]:
            found.setdefault(f"{result['package']} {version}", []).extend(lines)
    return found


def _entry(verdict: Verdict) -> tuple[str, Outcome, list[str]]:
    assert verdict.release
    return verdict.release[0], verdict.outcome, [_line(s) for s in verdict.sites if _counts(s)]


def _counts(site: Site) -> bool:
    if site.outcome in (Outcome.OUT_OF_RANGE, Outcome.UNAVAILABLE):
        return False
    # A glob passes over many functions that have nothing to do with it.
    return not (site.by_glob and site.outcome == Outcome.NOT_NEEDED and not site.notes)


def _line(site: Site) -> str:
    """Reasons and notes stay out: they quote the library, and shift with its line numbers."""
    change = f" change {short_digest(site.change)} at {site.place}" if site.change else ""
    left = f" ({len(site.notes)} left alone)" if site.notes else ""
    return f"{site.target} {site.outcome}{change}{left}"


def _array(key: str, lines: Iterable[str]) -> list[str]:
    return [f"{key} = [", *(f"    {line}" for line in lines), "]"]
