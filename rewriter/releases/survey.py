"""Transforms planned on each release in some ranges.

The ranges are gone through one after the other. Meanwhile every other distribution that a
transform consults stands at one release, which `Survey._beside` chooses.
"""

import functools
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.pool import ThreadPool

from packaging.specifiers import SpecifierSet

from rewriter.errors import RewriteError
from rewriter.locate import distributions, guard
from rewriter.locate.syntax import seldom_collecting
from rewriter.model import Outcome, Part, Result, Transform
from rewriter.planning.decision import Decision
from rewriter.planning.order import ordered
from rewriter.planning.planner import Planner, validate
from rewriter.releases.index import Index, NoSuchPackageError
from rewriter.releases.published import Published
from rewriter.releases.release import Range, Release
from rewriter.releases.upstream import History
from rewriter.releases.verdict import Verdict, judge
from rewriter.releases.wheel import UnavailableError, Wheel

_DOWNLOADS = 6
_OPEN_WHEELS = 8


class Survey:
    def __init__(
        self, index: Index, transforms: list[Transform], ranges: list[Range], asked: bool
    ) -> None:
        """Transforms that concern no range are skipped."""
        for transform in transforms:
            validate(transform)  # A wrong pattern should not cost a download.
        self._releases = functools.cache(index.releases)
        self._fetch = functools.cache(index.fetch)
        self._wheel = functools.lru_cache(_OPEN_WHEELS)(self._open)
        self._owners: dict[str, str] = {}
        self._asked = asked
        self.history: History | None = None  # With one, a stale definition gets upstream's diff.
        self._ranges = {each.name: each for each in ranges}
        self.named = {each.name: each.some_of(self._releases(each.name)) for each in ranges}
        self._required = [*dict.fromkeys(n for t in transforms for n in _requirements(t))]
        concerns = {transform.name: self._concerns(transform) for transform in transforms}
        self.transforms = [transform for transform in transforms if concerns[transform.name]]
        self.skipped = [name for name, some in concerns.items() if not some]
        if asked and not self.transforms:
            named, idle = " or ".join(self.named), ", ".join(self.skipped)
            raise RewriteError(f"{named} is neither a target nor a requirement of {idle}")
        if unused := [n for n in self.named if not any(n in some for some in concerns.values())]:
            raise RewriteError(f"none of the transforms targets or requires {' or '.join(unused)}")
        self._sweeps: dict[str, list[Transform]] = {name: [] for name in self.named}
        for transform in self.transforms:
            # Beside a range, a single release only says where its distribution stands.
            names = concerns[transform.name]
            for name in [n for n in names if not self._ranges[n].is_exact] or names[:1]:
                self._sweeps[name].append(transform)

    def __len__(self) -> int:
        return sum(len(self.named[name]) for name, some in self._sweeps.items() if some)

    def __iter__(self) -> Iterator[list[Verdict]]:
        """The verdicts on one release after another, while the later ones are being fetched."""
        for name, transforms in self._sweeps.items():
            # Its threads are daemons, so that a failure or an interrupt waits for no download.
            with ThreadPool(_DOWNLOADS) as pool:
                for release in pool.imap(self._prefetch, self.named[name] if transforms else ()):
                    yield self._judge(release, transforms)

    def plan(self, release: Release, transforms: list[Transform]) -> tuple[Planner, list[Decision]]:
        planner, found = self._plan(release, transforms)
        if self.history:
            found = [self.history.explained(decision, planner.library) for decision in found]
        return planner, found

    def _plan(
        self, release: Release, transforms: list[Transform]
    ) -> tuple[Planner, list[Decision]]:
        @functools.cache
        def choose(name: str) -> Release | None:
            return release if name == release.name else self._beside(release, name, transforms)

        planner = Planner(Published(self._owner, choose, self._wheel))
        try:
            return planner, planner.plan(transforms)
        except UnavailableError:
            planner = Planner(planner.library)
        found = []
        for transform in ordered(transforms):  # Some may not need that wheel.
            try:
                found += planner.plan([transform])
            except UnavailableError as error:
                first = transform.targets[0]
                result = Result(transform.name, str(first), Outcome.UNAVAILABLE, str(error))
                found.append(Decision(result, first))
        return planner, found

    def _judge(self, release: Release, transforms: list[Transform]) -> list[Verdict]:
        with seldom_collecting():
            planner, found = self.plan(release, transforms)
            return [judge(each, found, planner.library, release.name) for each in transforms]

    def _prefetch(self, release: Release) -> Release:
        if self._is_read(release):
            with suppress(UnavailableError):
                self._fetch(release)
        return release

    def _is_read(self, release: Release) -> bool:
        """A distribution that is only required is known by its version: it may be huge."""
        return release.name in self._owners.values()

    def _open(self, release: Release) -> Wheel:
        try:
            return Wheel(self._fetch(release), release.wheel or "")
        except UnavailableError as error:
            raise UnavailableError(f"{release.name}: {error}") from None

    def _candidates(self, name: str) -> list[Release]:
        return self.named.get(name) or Range(name, SpecifierSet()).select(self._releases(name))

    def _beside(self, release: Release, name: str, transforms: list[Transform]) -> Release | None:
        """The newest release of `name` that `release` allows and that the transforms admit."""
        try:
            candidates = self._candidates(name)
        except NoSuchPackageError:
            if self._asked and name in self._owners.values():
                raise
            return None  # As when a requirement is not installed.
        allowed = SpecifierSet()
        if self._is_read(release):
            with suppress(UnavailableError):
                allowed = self._wheel(release).demands(name)
        guards = [_requirements(transform).get(name, []) for transform in transforms]

        def merit(other: Release) -> tuple[object, ...]:
            fits = functools.partial(SpecifierSet.contains, item=other.version, prereleases=True)
            admitted = sum(any(map(fits, parts)) for parts in guards)
            return other.wheel is not None, fits(allowed), admitted, other.version

        return max(candidates, key=merit, default=None)

    def _concerns(self, transform: Transform) -> list[str]:
        """The named distributions that a transform targets or requires, its targets' first."""
        for package in (target.package for target in transform.targets):
            name = distributions.canonical(package)
            if name in self.named or name in self._required:
                self._owners[package] = name
            elif package not in self._owners and (holder := self._holder(package, [*self.named])):
                self._owners[package] = holder
        owners = (self._owners.get(target.package) for target in transform.targets)
        return [n for n in dict.fromkeys([*owners, *_requirements(transform)]) if n in self.named]

    def _owner(self, package: str) -> str | None:
        """The distribution of a top-level package. None for one that no transform targets."""
        targeted = any(t.package == package for each in self.transforms for t in each.targets)
        if targeted and package not in self._owners:
            if package in sys.stdlib_module_names:
                raise RewriteError(f"{package} is part of Python, and has no published releases")
            others = [name for name in self._required if name not in self._owners.values()]
            holder = self._holder(package, others)
            self._owners[package] = holder or distributions.canonical(package)
        return self._owners.get(package)

    def _holder(self, package: str, names: list[str]) -> str | None:
        """Which of these distributions holds a package of another name, as PyYAML holds yaml."""
        for name in names:
            with suppress(NoSuchPackageError):
                for release in reversed(self._candidates(name)):
                    with suppress(UnavailableError):
                        if self._wheel(release).holds(package):
                            return name
                        break
        return None


def _requirements(transform: Transform) -> dict[str, list[SpecifierSet]]:
    """For each required distribution, the range of each part that names it."""
    found: dict[str, dict[Part, SpecifierSet]] = {}
    for part in transform.parts:
        for requirement in map(guard.parse, part.requires):
            parts = found.setdefault(requirement.name, {})
            parts[part] = parts.get(part, SpecifierSet()) & requirement.specifier
    return {name: list(parts.values()) for name, parts in found.items()}
