"""Transforms planned on each release in some ranges, for `check`, `diff` and golden files.

The ranges are gone through one after the other. Meanwhile every other distribution that a
transform targets or requires stands at one release, its companion.
"""

import functools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.locate import Library, guard
from rewriter.locate.syntax import seldom_collecting
from rewriter.model import Outcome, Part, Result, Transform
from rewriter.planning.decision import Decision
from rewriter.planning.order import ordered
from rewriter.planning.planner import Planner, validate
from rewriter.releases.assessment import Assessment
from rewriter.releases.catalog import Catalog
from rewriter.releases.index import Index
from rewriter.releases.inventory import NoSuchPackageError
from rewriter.releases.published import Published
from rewriter.releases.release import Release, ReleaseRange
from rewriter.releases.suppliers import Suppliers
from rewriter.releases.trial import Trial
from rewriter.releases.upstream import UpstreamDiffs
from rewriter.releases.wheel import UnavailableError

_PARALLEL_DOWNLOADS = 6


@dataclass(frozen=True, order=True)
class _Merit:
    """How good a companion a release is. The fields are compared in order, and more is better."""

    has_wheel: bool
    is_allowed: bool  # By the requirements of the release that is surveyed.
    transforms_in_range: int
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
    ) -> None:
        """A transform that neither targets nor requires a named distribution is skipped.

        `asked_by_name` says that the user chose these transforms, so that a library of theirs that
        no index has is an error. With `upstream`, a stale definition gets upstream's diff.
        """
        for transform in transforms:
            validate(transform)  # A wrong pattern should not cost a download.
        self._asked_by_name = asked_by_name
        self._upstream = upstream
        self._catalog = Catalog(index, ranges)
        self._suppliers = Suppliers(self._catalog, _required_distributions(transforms))

        # By each transform's name, those of the user's distributions that it targets or requires.
        concerns = {transform.name: self._named_used_by(transform) for transform in transforms}
        self.transforms = [transform for transform in transforms if concerns[transform.name]]
        # The names of the other transforms.
        self.skipped = [name for name, distributions in concerns.items() if not distributions]
        self._check_ranges_are_used(concerns)
        self._rounds = _rounds(self.transforms, concerns, ranges)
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
        """Assess one release after another, in the order of the ranges and the oldest first."""
        for distribution, transforms in self._rounds.items():
            # The later wheels are fetched meanwhile. This pool's threads are daemons, so that a
            # failure or an interrupt waits for no download.
            with ThreadPool(_PARALLEL_DOWNLOADS) as pool:
                for release in pool.imap(self._prefetched, self.named[distribution]):
                    yield self._assess(release, transforms)

    def trial(self, release: Release, transforms: list[Transform]) -> Trial:
        """Plan the transforms on one release and its companions."""
        library = self._library(release, transforms)
        try:
            trial = Trial.on(library, transforms)
        except UnavailableError:
            trial = _trial_one_by_one(library, transforms)  # Some may not need that wheel.
        if self._upstream:
            return self._upstream.added_to(trial)
        return trial

    def _named_used_by(self, transform: Transform) -> list[str]:
        """The named distributions that a transform targets or requires, the targeted ones first.

        On the way, it starts the search for the suppliers of the transform's packages.
        """
        packages = [target.package for target in transform.targets]
        for package in packages:
            self._suppliers.look_among_named(package)
        targeted = [self._suppliers.known(package) for package in packages]
        # A package of unknown supplier gives None here, which the last line drops.
        consulted = dict.fromkeys([*targeted, *_required_ranges(transform)])
        return [name for name in consulted if name in self.named]

    def _check_ranges_are_used(self, concerns: dict[str, list[str]]) -> None:
        """Raise if a range concerns no transform, since that would look like a success."""
        if self._asked_by_name and not self.transforms:
            named = " or ".join(self.named)
            skipped = ", ".join(self.skipped)
            raise RewriteError(f"{named} is neither a target nor a requirement of {skipped}")
        used = {name for distributions in concerns.values() for name in distributions}
        unused = [name for name in self.named if name not in used]
        if unused:
            raise RewriteError(f"none of the transforms targets or requires {' or '.join(unused)}")

    def _prefetched(self, release: Release) -> Release:
        """Download a release's wheel if it will be read, and hand the release back to the pool."""
        # A distribution that is only required is known by its version. Its wheel may be huge.
        if self._suppliers.supplies_a_target(release.name):
            self._catalog.prefetch(release)
        return release

    def _assess(self, release: Release, transforms: list[Transform]) -> list[Assessment]:
        with seldom_collecting():
            return self.trial(release, transforms).by_transform(release.name)

    def _library(self, release: Release, transforms: list[Transform]) -> Library:
        """The library of one release, and of a companion for every other distribution."""

        @functools.cache
        def release_of(distribution: str) -> Release | None:
            if distribution == release.name:
                return release
            return self._companion(release, distribution, transforms)

        return Published(
            distribution_of=self._supplier, release_of=release_of, wheel_of=self._catalog.wheel
        )

    def _supplier(self, package: str) -> str | None:
        """The distribution of a top-level package. Only for a targeted one is it searched for."""
        if package in self._targeted_packages:
            return self._suppliers.settle(package)
        return self._suppliers.known(package)

    def _companion(
        self, surveyed: Release, distribution: str, transforms: list[Transform]
    ) -> Release | None:
        """The release at which another distribution stands while `surveyed` is planned.

        It is the best by `_Merit`, or None if there is no release to choose from.
        """
        try:
            candidates = self._catalog.candidates(distribution)
        except NoSuchPackageError:
            if self._asked_by_name and self._suppliers.supplies_a_target(distribution):
                raise  # The user has asked for a transform whose library no index has.
            return None  # As when a requirement is not installed.
        allowed = self._versions_allowed(surveyed, distribution)
        # A transform is in range if any of its parts is, and each part has a range of its own.
        ranges_by_transform = [
            _required_ranges(transform).get(distribution, []) for transform in transforms
        ]

        def merit(candidate: Release) -> _Merit:
            version = candidate.version
            in_range = [ranges for ranges in ranges_by_transform if _is_in_any(version, ranges)]
            return _Merit(
                has_wheel=candidate.wheel is not None,
                is_allowed=allowed.contains(version, prereleases=True),
                transforms_in_range=len(in_range),
                version=version,
            )

        return max(candidates, key=merit, default=None)

    def _versions_allowed(self, surveyed: Release, distribution: str) -> SpecifierSet:
        """The versions of a distribution that the surveyed release's metadata allows.

        No wheel is downloaded just for this. Without one, every version is allowed.
        """
        if self._suppliers.supplies_a_target(surveyed.name):
            with suppress(UnavailableError):
                return self._catalog.wheel(surveyed).versions_allowed(distribution)
        return SpecifierSet()


def _rounds(
    transforms: list[Transform], concerns: dict[str, list[str]], ranges: list[ReleaseRange]
) -> dict[str, list[Transform]]:
    """The distributions whose releases are gone through, each with the transforms to plan there.

    Given "a>=1" and "b==2", a transform that concerns both is planned on each release of a, with
    b 2 as the companion. b gets no round of its own for it, which would only repeat one of those.
    """
    exact = {wanted.name for wanted in ranges if wanted.is_exact}
    rounds: dict[str, list[Transform]] = {wanted.name: [] for wanted in ranges}
    for transform in transforms:
        concerned = concerns[transform.name]
        varying = [name for name in concerned if name not in exact]
        if not varying:  # All are single releases, so one round covers them.
            varying = [concerned[0]]
        for name in varying:
            rounds[name].append(transform)
    return {name: planned for name, planned in rounds.items() if planned}


def _trial_one_by_one(library: Library, transforms: list[Transform]) -> Trial:
    """Plan each transform by itself, so that a missing wheel costs only those that need it."""
    planner = Planner(library)
    decisions: list[Decision] = []
    for transform in ordered(transforms):
        try:
            decisions += planner.plan([transform])
        except UnavailableError as error:
            target = transform.targets[0]  # A result needs one, and this stands for them all.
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
    found: dict[str, dict[Part, SpecifierSet]] = {}
    for part in transform.parts:
        for text in part.requires:
            requirement = guard.parse(text)
            by_part = found.setdefault(requirement.name, {})
            by_part[part] = by_part.get(part, SpecifierSet()) & requirement.specifier
    return {name: list(by_part.values()) for name, by_part in found.items()}


def _is_in_any(version: Version, ranges: list[SpecifierSet]) -> bool:
    return any(specifier.contains(version, prereleases=True) for specifier in ranges)
