"""A dry run from source, as `diff` and `check` report it."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate.installed import Installed
from rewriter.releases.verdict import Verdict
from rewriter.transform import Transform, targets

if TYPE_CHECKING:
    from rewriter.releases.release import Range
    from rewriter.releases.survey import Survey


def with_their_library(transforms: list[Transform], asked: bool) -> list[Transform]:
    """Those whose library is installed. One that was asked for by name must have it."""
    library = Installed()
    absent: dict[str, list[str]] = {}
    present = []
    for transform in transforms:
        packages = list(dict.fromkeys(target.package for target in targets(transform)))
        if any(map(library.has, packages)):
            present.append(transform)
        else:
            absent.setdefault(packages[0], []).append(transform.name)
    message = "; ".join(
        f"{package} is not installed (needed by {', '.join(names)})"
        for package, names in absent.items()
    )
    if absent and (asked or not present):
        raise RewriteError(message)
    if absent:
        output.say(f"rewriter: {message}")
    return present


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
        "notes": [note for site in verdict.sites for note in site.notes],
    }


@contextmanager
def surveying(options: argparse.Namespace, ranges: "list[Range]") -> "Iterator[Survey]":
    """Only a look at published releases pays for importing the index's client."""
    from rewriter.releases.index import Index
    from rewriter.releases.survey import Survey

    transforms, _ = shared.chosen(options)
    with Index() as index, Survey(index, transforms, ranges, bool(options.transforms)) as survey:
        yield survey
    for notice in index.notices:
        output.say(f"rewriter: {notice}")
