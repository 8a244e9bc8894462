"""What a golden file says: each release's outcome, and each distinct change once."""

import itertools
from typing import Any

from rewriter.model import Outcome
from rewriter.releases.verdict import Site, Verdict, short_digest


def content(transform: str, verdicts: list[Verdict]) -> dict[str, Any]:
    results = []
    for (package, outcome, functions), alike in itertools.groupby(verdicts, _entry):
        versions = [verdict.release[1] for verdict in alike if verdict.release]
        result = {"package": package, "releases": versions, "outcome": outcome.value}
        results.append(result | ({"functions": functions} if functions else {}))
    changes = {short_digest(s.change): s.change for v in verdicts for s in v.sites if s.change}
    return {"transform": transform, "results": results} | ({"changes": changes} if changes else {})


def entries(parsed: dict[str, Any]) -> dict[str, list[str]]:
    """What a parsed file says of each release, as lines that can be compared."""
    changes = parsed.get("changes", {})
    found: dict[str, list[str]] = {}
    for result in parsed.get("results", ()):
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
    return not (site.by_glob and site.outcome == Outcome.NOT_NEEDED and not site.left)


def _line(site: Site) -> str:
    """Reasons and notes stay out: they quote the library, and shift with its line numbers."""
    change = f" change {short_digest(site.change)} at {site.place}" if site.change else ""
    left = f" ({site.left} left alone)" if site.left else ""
    return f"{site.target} {site.outcome}{change}{left}"
