"""Transforms planned on one library and installed nowhere, and the assessments that follow."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Self

from rewriter import cache
from rewriter.locate import Library, ReleaseId, guard
from rewriter.locate.python_version import unmet_python_requirement
from rewriter.model import Outcome, Result, Transform
from rewriter.planning import keys
from rewriter.planning.decision import Decision
from rewriter.planning.dry_run_planner import DryRunPlanner
from rewriter.planning.planner import Planner
from rewriter.planning.subject import Revision
from rewriter.releases.assessment import Assessment, Effect
from rewriter.releases.changed_lines import changed_lines


@dataclass(frozen=True)
class Trial:
    """One dry run, on installed or on published code, with all that the planner has decided."""

    transforms: list[Transform]
    planner: Planner
    decisions: list[Decision]

    @classmethod
    def on(cls, library: Library, transforms: list[Transform]) -> Self:
        """Plan the transforms together."""
        planner = DryRunPlanner(library)
        return cls(transforms, planner, planner.plan(transforms))

    @property
    def library(self) -> Library:
        return self.planner.library

    def by_transform(self, distribution: str | None = None) -> list[Assessment]:
        """An assessment of each transform.

        Each assessment is labelled with a release: that of `distribution` if it is given, or else
        the release that contains the transform's first target.
        """
        return [self._assess(transform, distribution) for transform in self.transforms]

    def by_definition(self) -> list[Assessment]:
        """An assessment for each decision, with that one definition's outcome, notes and diff.

        `rewriter diff --format json` prints these. Their effects have only the fields it needs.
        """
        versions = {transform.name: self._versions(transform) for transform in self.transforms}
        assessments = []
        for decision in self.decisions:
            result = decision.result
            assessment = Assessment(
                transform=result.transform,
                release=self.library.release(decision.target.module),
                versions=versions[result.transform],
                effects=(Effect(result.target, result.outcome, result.reason, result.notes),),
                diff=result.diff,
            )
            assessments.append(assessment)
        return assessments

    def heeding_requires_python(self, distributions: Collection[str]) -> Self:
        """This trial, without the plans that edit a release which is not for this Python.

        A transform gets one `unavailable` decision instead, if it has a target in one of these
        distributions whose `Requires-Python` excludes this Python.
        """
        decisions = []
        for name, group in groupby(self.decisions, lambda decision: decision.result.transform):
            planned = list(group)
            unmet = self._unmet_python_requirements(planned)
            reasons = [unmet[excluding] for excluding in unmet if excluding in distributions]
            if reasons:
                target = planned[0].target
                result = Result(name, str(target), Outcome.UNAVAILABLE, "\n".join(reasons))
                decisions.append(Decision(result, target))
            else:
                decisions += planned
        return replace(self, decisions=decisions)

    def _unmet_python_requirements(self, decisions: list[Decision]) -> dict[str, str]:
        """The targeted distributions whose `Requires-Python` excludes this Python, with reasons.

        The metadata is in a release's archive. So only the packages that were read are looked at.
        """
        packages_read = [decision.target.package for decision in decisions if _was_read(decision)]
        unmet = {}
        for package in dict.fromkeys(packages_read):
            reason = unmet_python_requirement(self.library, package)
            if reason is not None and (release := self.library.release(package)):
                unmet[release.name] = reason
        return unmet

    def _assess(self, transform: Transform, distribution: str | None) -> Assessment:
        """Collect one transform's decisions into an assessment.

        It is labelled with the release of `distribution`. If that is None, it is labelled with the
        release that contains the first target.
        """
        decisions = self._decisions_of(transform)
        first_module = decisions[0].target.module  # Every transform gets at least one decision.
        release = self._release(first_module, distribution)
        versions = {release.name: release.version} if release else {}
        return Assessment(
            transform=transform.name,
            release=release,
            versions=versions | self._versions(transform),
            effects=tuple(_effect(decision) for decision in decisions),
            diff=_diff(decisions),
            unmet_python=self._unmet_python_requirements(decisions),
        )

    def _decisions_of(self, transform: Transform) -> list[Decision]:
        return [
            decision for decision in self.decisions if decision.result.transform == transform.name
        ]

    def _release(self, module: str, distribution: str | None) -> ReleaseId | None:
        """The release of `distribution` if one is given, or else the one that has `module`."""
        if distribution is None:
            return self.library.release(module)
        return ReleaseId(distribution, str(self.library.version(distribution, module)))

    def _versions(self, transform: Transform) -> dict[str, str]:
        """The version of each distribution that a transform targets or requires, by name."""
        packages = [decision.target.package for decision in self._decisions_of(transform)]
        versions: dict[str, str] = {}
        for package in dict.fromkeys(packages):
            if release := self.library.release(package):
                versions[release.name] = release.version
        for part in transform.parts:
            versions |= guard.versions(part, self.library)
        return versions


def _was_read(decision: Decision) -> bool:
    """Whether the planner has read the release that a decision's target is in."""
    lacks_archive = decision.result.outcome == Outcome.UNAVAILABLE and not decision.has_newer_syntax
    return not decision.is_out_of_range and not lacks_archive


def _effect(decision: Decision) -> Effect:
    """Copy a decision's facts into an `Effect`, which has no reference to the library's source."""
    result = decision.result
    return Effect(
        target=result.target,
        outcome=result.outcome,
        reason=result.reason,
        notes=result.notes,
        lines=changed_lines(_diff([decision])),
        by_glob=decision.by_glob,
        objections=decision.objections,
        left_alone=decision.left_alone,
        cause=decision.cause,
        failed_edits=decision.failed_edits,
        has_newer_syntax=decision.has_newer_syntax,
        doubts=decision.doubts,
    )


def _diff(decisions: list[Decision]) -> str:
    """The unified diff of the decisions' edits, file by file. Held-back edits are left out."""
    by_file: dict[str, list[Revision]] = {}
    for decision in decisions:
        for revision in decision.revisions:
            by_file.setdefault(revision.definition.source.path, []).append(revision)
    return "".join(_file_diff(revisions) for revisions in by_file.values())


def _file_diff(revisions: list[Revision]) -> str:
    """The diff of one file's revisions. It is cached: with a warm cache, it is the slowest work."""
    key = [
        keys.definition_key(revision.definition, revision.before, revision.after)
        for revision in revisions
    ]
    return cache.remember(("diff", key), lambda: Revision.diff(revisions))
