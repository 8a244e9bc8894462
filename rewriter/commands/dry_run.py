"""What `diff` and `check` share: a dry run on installed or published code, and how it ends.

The index's client is slow to import, so it is imported only where an index is asked.
"""

import argparse
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rewriter.commands import options as shared
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.model import Outcome, Transform
from rewriter.planning.decision import Decision
from rewriter.releases.assessment import Assessment
from rewriter.releases.lost_attributes import LostAttributes
from rewriter.releases.release import ReleaseRange
from rewriter.releases.trial import Trial

if TYPE_CHECKING:
    from rewriter.releases.survey import Survey


def split_by_installed(transforms: list[Transform]) -> tuple[list[Transform], list[Transform]]:
    """The transforms that have a target in an installed package, and those that have none."""
    library = Installed()
    present = []
    absent = []
    for transform in transforms:
        if any(library.has(target.package) for target in transform.targets):
            present.append(transform)
        else:
            absent.append(transform)
    return present, absent


def plan_on_installed(options: argparse.Namespace) -> Trial:
    """Plan the chosen transforms on what is installed.

    A transform with no target in an installed package is left out, with a remark to the user. That
    is an error instead if the user chose the transforms, or if no transform is left.

    If a definition has changed since `reviewed=`, the reviewed release is fetched to show a diff.
    """
    chosen = shared.chosen_transforms(options)
    present, absent = split_by_installed(chosen.transforms)
    if absent:
        message = _not_installed_message(absent)
        if chosen.asked_by_name or not present:
            raise RewriteError(message)
        output.say(f"rewriter: {message}")
    trial = LostAttributes().added_to(Trial.on(Installed(), present))
    if any(_needs_upstream_diff(decision) for decision in trial.decisions):
        return _with_upstream_diffs(trial)
    return trial


def _not_installed_message(transforms: list[Transform]) -> str:
    """Name the package of each transform's first target: "lib is not installed (needed by a)"."""
    needed_by: dict[str, list[str]] = {}
    for transform in transforms:
        needed_by.setdefault(transform.targets[0].package, []).append(transform.name)
    return "; ".join(
        f"{package} is not installed (needed by {', '.join(names)})"
        for package, names in needed_by.items()
    )


def _needs_upstream_diff(decision: Decision) -> bool:
    """Whether a definition has changed since `reviewed=`, which names a release to compare with."""
    if decision.stale is None:
        return False
    # A digest that was given without a release has an empty version.
    return any(version for version, _ in decision.stale.reviewed)


def _with_upstream_diffs(trial: Trial) -> Trial:
    """The trial, with what upstream has changed since each review. This asks the index."""
    from rewriter.releases.index import Index
    from rewriter.releases.upstream import UpstreamDiffs

    with Index() as index:
        return UpstreamDiffs(index).added_to(trial)


@contextmanager
def open_survey(options: argparse.Namespace, ranges: list[ReleaseRange]) -> "Iterator[Survey]":
    """Open the package index, and yield a survey of the chosen transforms on the ranges.

    After the `with` block, this prints the index's notices. If the user chose the transforms, it
    also prints which of them were skipped.
    """
    from rewriter.releases.index import Index
    from rewriter.releases.survey import Survey
    from rewriter.releases.upstream import UpstreamDiffs

    chosen = shared.chosen_transforms(options)
    with Index() as index:
        survey = Survey(
            index,
            chosen.transforms,
            ranges,
            asked_by_name=chosen.asked_by_name,
            upstream=UpstreamDiffs(index),
            attributes=LostAttributes(),
        )
        yield survey
    # A user who names no transform gets all the shipped ones, and expects most to be skipped.
    if chosen.asked_by_name:
        named = " or ".join(survey.named)
        for name in survey.skipped:
            output.say(f"rewriter: skipped {name}, which does not concern {named}")
    for notice in index.notices:
        output.say(f"rewriter: {notice}")


def as_json(assessment: Assessment) -> dict[str, object]:
    """An assessment as an object of `--format json`.

    Of several targets, "target" names the first that has the gravest outcome.
    """
    notes = [note for effect in assessment.effects for note in effect.notes]
    return {
        "transform": assessment.transform,
        "target": assessment.deciding[0].target,
        "release": assessment.release.pin if assessment.release else None,
        "versions": assessment.versions,
        "outcome": assessment.outcome.value,
        "reason": assessment.reason,
        "diff": assessment.diff,
        "notes": notes + assessment.passed_over,
    }


def exit_status(outcomes: Iterable[Outcome], *, strict: bool) -> int:
    """1 if any of the outcomes counts as a failure, and else 0."""
    failing = {Outcome.DRIFTED, Outcome.FOREIGN}
    if strict:
        failing |= {Outcome.OUT_OF_RANGE, Outcome.UNAVAILABLE}
    return 1 if failing.intersection(outcomes) else 0
