"""A dry run from source, as `diff` and `check` report it."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.model import Transform
from rewriter.planning.decision import Decision
from rewriter.planning.planner import Planner
from rewriter.releases.release import Range
from rewriter.releases.verdict import Verdict

if TYPE_CHECKING:
    from rewriter.releases.survey import Survey


def by_presence(transforms: list[Transform]) -> tuple[list[Transform], list[Transform]]:
    """Those whose library is installed, and the others."""
    library = Installed()
    present = [t for t in transforms if any(library.has(target.package) for target in t.targets)]
    return present, [transform for transform in transforms if transform not in present]


def on_installed(options: argparse.Namespace) -> tuple[list[Transform], Planner, list[Decision]]:
    """Plan those whose library is installed. One that was asked for by name must have it."""
    transforms, asked = shared.chosen(options)
    present, others = by_presence(transforms)
    absent: dict[str, list[str]] = {}
    for transform in others:
        absent.setdefault(transform.targets[0].package, []).append(transform.name)
    missing = (f"{name} is not installed (needed by {', '.join(absent[name])})" for name in absent)
    message = "; ".join(missing)
    if absent and (asked or not present):
        raise RewriteError(message)
    if absent:
        output.say(f"rewriter: {message}")
    found = (planner := Planner(Installed())).plan(present)
    if any(version for each in found if each.stale for version, _ in each.stale.reviewed):
        from rewriter.releases.index import Index
        from rewriter.releases.upstream import History

        with Index() as index:
            history = History(index)
            found = [history.explained(decision, planner.library) for decision in found]
    return present, planner, found


def as_json(verdict: Verdict) -> dict[str, object]:
    """Its `target` is the first function with the gravest outcome."""
    return {
        "transform": verdict.transform,
        "target": verdict.deciding[0].target,
        "release": "==".join(verdict.release) if verdict.release else None,
        "versions": verdict.versions,
        "outcome": verdict.outcome.value,
        "reason": verdict.reason,
        "diff": verdict.diff,
        "notes": [note for site in verdict.sites for note in site.notes] + verdict.exceptions,
    }


@contextmanager
def surveying(options: argparse.Namespace, ranges: list[Range]) -> "Iterator[Survey]":
    """Only a look at published releases pays for importing the index's client."""
    from rewriter.releases.index import Index
    from rewriter.releases.survey import Survey
    from rewriter.releases.upstream import History

    transforms, asked = shared.chosen(options)
    with Index() as index:
        survey = Survey(index, transforms, ranges, asked)
        survey.history = History(index)
        yield survey
    for name in survey.skipped if asked else ():
        output.say(f"rewriter: skipped {name}, which does not concern {' or '.join(survey.named)}")
    for notice in index.notices:
        output.say(f"rewriter: {notice}")
