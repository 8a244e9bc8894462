"""Transforms planned on each release in some ranges, for `check`, `diff` and golden files.

A distribution is *named* if the user has given a range for it, such as "lib>=1.2". A *round* plans
transforms on each release in one such range. While one release is planned, every other
distribution that a transform targets or requires is held at a single release, its *companion*.
"""

import functools
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.pool import AsyncResult, ThreadPool

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.locate import Library, guard
from rewriter.locate.syntax import seldom_collecting
from rewriter.model import Outcome, Part, Result, Transform
from rewriter.planning.decision import Decision
from rewriter.planning.dry_run_planner import DryRunPlanner
from rewriter.planning.order import ordered
from rewriter.planning.planner import validate
from rewriter.releases.assessment import Assessment
from rewriter.releases.catalog import LOOK_AHEAD, Catalog
from rewriter.releases.index import Index
from rewriter.releases.inventory import NoSuchPackageError
from rewriter.releases.limits import UnavailableError
from rewriter.releases.lost_attributes import LostAttributes
from rewriter.releases.published import Published
from rewriter.releases.release import Release, ReleaseRange
from rewriter.releases.suppliers import Suppliers
from rewriter.releases.trial import Trial
from rewriter.releases.upstream import UpstreamDiffs

_PARALLEL_DOWNLOADS = 6


@dataclass(frozen=True, order=True)
class _Merit:
    """How good a companion a release is. The fields are compared in order, and more is better."""

    has_file: bool  # Whether it has a wheel or a source archive.
    is_allowed: bool  # Whether the metadata of the surveyed release allows this version.
    transforms_in_range: int  # How many transforms have a `requires` that this version meets.
    version: Version


class Survey:
    """Iterating over it gives, for one release after another, an assessment of each transform."""

    def __init__(
        self,
        index: Index,
        transforms: list[Transform],
        ranges: list[ReleaseRange],
        *,
        asked_by_name: bool,
        upstream: UpstreamDiffs | None = None,
        attributes: LostAttributes | None = None,
    ) -> None:
        """List the releases in the ranges, and decide which transforms to plan in which round.

        A transform that neither targets nor requires a named distribution is skipped.

        `asked_by_name` is true if the user chose these transforms. It is then an error if no index
        has a distribution that they target. With `upstream`, the reason for a definition that has
        changed since `reviewed=` includes the diff of that change. With `attributes`, new code that
        reads a lost attribute gets a note.
        """
        for transform in transforms:
            validate(transform)  # A wrong pattern should not cost a download.
        self._asked_by_name = asked_by_name
        self._upstream = upstream
        self._attributes = attributes
        self._catalog = Catalog(index, ranges)
        self._suppliers = Suppliers(self._catalog, _required_distributions(transforms))

        # For each transform's name, the named distributions that it targets or requires.
        named_by_transform = {
            transform.name: self._find_named_distributions(transform) for transform in transforms
        }
        self.transforms = [
            transform for transform in transforms if named_by_transform[transform.name]
        ]
        # The names of the transforms that use no named distribution.
        self.skipped = [
            name for name, distributions in named_by_transform.items() if not distributions
        ]
        self._check_ranges_are_used(named_by_transform)
        self._rounds = _assign_rounds(self.transforms, named_by_transform, ranges)
        self._targeted_packages = {
            target.package for transform in self.transforms for target in transform.targets
        }

    @property
    def named(self) -> dict[str, list[Release]]:
        """The releases in range, of each distribution that the user has named."""
        return self._catalog.named

    def __len__(self) -> int:
        """The number of releases that iterating goes through."""
        return sum(len(self.named[distribution]) for distribution in self._rounds)

    def __iter__(self) -> Iterator[list[Assessment]]:
        """For each release, yield the assessments of the transforms in its round.

        The rounds follow the order of the user's ranges, and each starts at its oldest release.
        """
        for distribution, transforms in self._rounds.items():
            for release in self._prefetched(self.named[distribution], transforms):
                yield self._assess(release, transforms)

    def trial(self, release: Release, transforms: list[Transform]) -> Trial:
        """Plan the transforms on one release and its companions."""
        library = self._make_library(release, transforms)
        try:
            trial = Trial.on(library, transforms)
        except UnavailableError:
            # A release is unavailable, but some of the transforms may not need it.
            trial = _plan_one_by_one(library, transforms)
        if self._attributes is not None:
            trial = self._attributes.added_to(trial)
        if self._upstream is not None:
            return self._upstream.added_to(trial)
        return trial

    def _find_named_distributions(self, transform: Transform) -> list[str]:
        """The named distributions that a transform targets or requires, the targeted ones first.

        To tell, it has `Suppliers` search for the distribution of each targeted package and record
        it. That may download files.
        """
        packages = [target.package for target in transform.targets]
        for package in packages:
            self._suppliers.look_among_named(package)
        targeted = [self._suppliers.known(package) for package in packages]
        required = list(_required_ranges(transform))
        # `targeted` has None for a package whose distribution is unknown. The filter drops that.
        return [name for name in dict.fromkeys([*targeted, *required]) if name in self.named]

    def _check_ranges_are_used(self, named_by_transform: dict[str, list[str]]) -> None:
        """Raise for a named distribution that no transform uses. Its check would seem to pass.

        `named_by_transform` has the named distributions that each transform targets or requires.
        """
        all_are_skipped = not self.transforms
        if self._asked_by_name and all_are_skipped:  # This message can name the user's transforms.
            named = " or ".join(self.named)
            skipped = ", ".join(self.skipped)
            raise RewriteError(f"{named} is neither a target nor a requirement of {skipped}")
        used = {name for distributions in named_by_transform.values() for name in distributions}
        unused = [name for name in self.named if name not in used]
        if unused:
            raise RewriteError(f"none of the transforms targets or requires {' or '.join(unused)}")

    def _prefetched(
        self, releases: list[Release], transforms: list[Transform]
    ) -> Iterator[Release]:
        """Yield each release once it is fetched, while other threads fetch the next few."""
        # `ThreadPool` has daemon threads, so an error or an interrupt need not wait for a download.
        with ThreadPool(_PARALLEL_DOWNLOADS) as pool:
            started: deque[AsyncResult[Release]] = deque()
            for release in releases:
                started.append(pool.apply_async(self._prefetch, (release, transforms)))
                if len(started) > LOOK_AHEAD:
                    yield started.popleft().get()
            while started:
                yield started.popleft().get()

    def _prefetch(self, release: Release, transforms: list[Transform]) -> Release:
        """Fetch the modules of a release that the transforms target, and return the release.

        A distribution that is merely required has no such modules, and is not even opened.
        """
        library = self._make_library(release, transforms)
        targets = [target for transform in transforms for target in transform.targets]
        with suppress(UnavailableError):  # Planning meets the error again, and reports it.
            for target in targets:
                if self._suppliers.known(target.package) == release.name:
                    library.prefetch(target.module)
        return release

    def _assess(self, release: Release, transforms: list[Transform]) -> list[Assessment]:
        with seldom_collecting(new_objects=200_000):
            return self.trial(release, transforms).by_transform(release.name)

    def _make_library(self, release: Release, transforms: list[Transform]) -> Published:
        """A library that has `release`, and a companion release of every other distribution.

        Each companion is chosen on first use, to suit `release` and the transforms' `requires`.
        """

        @functools.cache
        def release_of(distribution: str) -> Release | None:
            if distribution == release.name:
                return release
            return self._choose_companion(release, distribution, transforms)

        return Published(
            distribution_of=self._find_supplier,
            release_of=release_of,
            archive_of=self._catalog.open_archive,
        )

    def _find_supplier(self, package: str) -> str | None:
        """The distribution that has a top-level package, or None if that is not known.

        A search may download files, so it is made only for a package that a transform targets.
        """
        if package in self._targeted_packages:
            return self._suppliers.settle(package)
        return self._suppliers.known(package)

    def _choose_companion(
        self, surveyed: Release, distribution: str, transforms: list[Transform]
    ) -> Release | None:
        """Choose the release of another distribution to use while `surveyed` is planned.

        While trl 1.0 is planned, this picks the accelerate beside it. A release with a file is
        preferred, then one that trl 1.0's metadata allows, then one that most transforms'
        `requires` admit, then the newest. None, if there is no release, means "not installed".
        """
        try:
            candidates = self._catalog.candidates(distribution)
        except NoSuchPackageError:
            if self._asked_by_name and self._suppliers.supplies_a_target(distribution):
                raise  # The user has asked for a transform whose library no index has.
            return None
        allowed = self._versions_allowed(surveyed, distribution)
        required = [_required_ranges(transform).get(distribution, []) for transform in transforms]

        def merit(candidate: Release) -> _Merit:
            version = candidate.version
            return _Merit(
                has_file=candidate.filename is not None,
                is_allowed=allowed.contains(version, prereleases=True),
                transforms_in_range=_count_in_range(version, required),
                version=version,
            )

        return max(candidates, key=merit, default=None)

    def _versions_allowed(self, surveyed: Release, distribution: str) -> SpecifierSet:
        """The versions of a distribution that the surveyed release's metadata allows.

        The metadata is in the archive, which is opened only if a transform targets its source.
        Otherwise, or if that is unavailable, the result is empty and so allows every version.
        """
        if self._suppliers.supplies_a_target(surveyed.name):
            with suppress(UnavailableError):
                return self._catalog.open_archive(surveyed).versions_allowed(distribution)
        return SpecifierSet()


def _assign_rounds(
    transforms: list[Transform],
    named_by_transform: dict[str, list[str]],
    ranges: list[ReleaseRange],
) -> dict[str, list[Transform]]:
    """For each named distribution that gets a round, the transforms to plan on its releases.

    `named_by_transform` has the named distributions that each transform targets or requires.

    Given "a>=1" and "b==2", a transform that uses both is planned on each release of a, with b 2
    as the companion. It is left out of b's round, which would only repeat one of those plans.
    """
    exact = {wanted.name for wanted in ranges if wanted.is_exact}
    rounds: dict[str, list[Transform]] = {wanted.name: [] for wanted in ranges}
    for transform in transforms:
        used = named_by_transform[transform.name]  # Never empty: such transforms were skipped.
        surveyed = [name for name in used if name not in exact]
        if not surveyed:  # Each range is a single release, so any one round covers them all.
            surveyed = [used[0]]
        for name in surveyed:
            rounds[name].append(transform)
    return {name: planned for name, planned in rounds.items() if planned}


def _plan_one_by_one(library: Library, transforms: list[Transform]) -> Trial:
    """Plan the transforms one at a time. Each that needs an unavailable file is `unavailable`.

    They share one planner, so each transform still meets the edits of those before it.
    """
    planner = DryRunPlanner(library)
    decisions: list[Decision] = []
    for transform in ordered(transforms):
        try:
            decisions += planner.plan([transform])
        except UnavailableError as error:
            target = transform.targets[0]  # A result needs a target, so the first stands for all.
            result = Result(transform.name, str(target), Outcome.UNAVAILABLE, str(error))
            decisions.append(Decision(result, target))
    return Trial(transforms, planner, decisions)


def _required_distributions(transforms: list[Transform]) -> list[str]:
    names = [name for transform in transforms for name in _required_ranges(transform)]
    return list(dict.fromkeys(names))


def _required_ranges(transform: Transform) -> dict[str, list[SpecifierSet]]:
    """For each distribution in a transform's `requires`, the range of each part that names it.

    Within one part all requirements must hold, so "lib>=1" and "lib<2" make one range.
    """
    by_distribution: dict[str, dict[Part, SpecifierSet]] = {}
    for part in transform.parts:
        for text in part.requires:
            requirement = guard.parse(text)
            by_part = by_distribution.setdefault(requirement.name, {})
            by_part[part] = by_part.get(part, SpecifierSet()) & requirement.specifier
    return {name: list(by_part.values()) for name, by_part in by_distribution.items()}


def _count_in_range(version: Version, ranges_by_transform: list[list[SpecifierSet]]) -> int:
    """How many transforms admit a version of a distribution.

    Each transform is given as the ranges that its parts require. One range that fits is enough.
    """
    count = 0
    for ranges in ranges_by_transform:
        if any(specifier.contains(version, prereleases=True) for specifier in ranges):
            count += 1
    return count
