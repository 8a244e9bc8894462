"""The releases that one project is audited against, as the audit's checks ask for them."""

import functools
from collections.abc import Callable
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rewriter.audit.shelf import Shelf
from rewriter.commands.baselines import Baseline, Baselines
from rewriter.commands.libraries import Libraries
from rewriter.errors import RewriteError
from rewriter.locate import ReleaseId
from rewriter.locate.python_version import unmet_python_requirement
from rewriter.releases.archive import Archive
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release, ReleaseRange

# Of an earlier release that the user has not named, where it can only be downloaded whole.
MOST_BYTES_TO_LOOK_BACK = 32 * 2**20


class ComparedReleases:
    """The `Releases` of `audit/checks/context.py`, which explains its methods."""

    def __init__(
        self, libraries: Libraries, baselines: Baselines, remark: Callable[[str], None]
    ) -> None:
        self._libraries = libraries
        self._baselines = baselines
        self._remark = remark
        self._history = libraries.history
        judged, chosen = baselines.judged, baselines.chosen
        self.shelf = libraries.shelf_of(list(judged.values()))
        self.baseline_shelf = self.shelf
        if chosen:
            earlier = [baseline.published for baseline in chosen.values() if baseline.published]
            others = [release for name, release in judged.items() if name not in chosen]
            self.baseline_shelf = libraries.shelf_of([*earlier, *others])
        self._baseline_by_package = {
            package: baseline.id
            for baseline in chosen.values()
            for package in self._packages_of(baseline)
        }
        # The distributions for which `published_before` had no answer, each with the reason.
        self.without_look_back: dict[str, str] = {}
        self._skipped_history: dict[Release, str] = {}  # Those of --history, each with the reason.
        self._final_releases: dict[str, list[Release] | None] = {}

    @functools.cached_property
    def compared_packages(self) -> frozenset[str]:
        """The top-level packages whose baseline is another release than the judged one."""
        return frozenset(
            package
            for name, baseline in self._baselines.chosen.items()
            if baseline.id.version != self.judged_version(name)
            for package in self._packages_of(baseline)
        )

    @functools.cached_property
    def other_pythons(self) -> list[str]:
        """For each compared package that needs another Python than this one, words that say so."""
        unmet = (unmet_python_requirement(self.shelf, each) for each in self.compared_packages)
        return sorted(filter(None, unmet))

    @property
    def skipped(self) -> list[str]:
        """The pins, and the releases asked for, that could not be judged, in words."""
        history = [f"skipped {release}: {why}" for release, why in self._skipped_history.items()]
        return [*self._baselines.skipped, *history, *self.other_pythons]

    def judged_version(self, distribution: str) -> str | None:
        if release := self._baselines.judged.get(distribution):
            return str(release.version)
        return self._libraries.installed.installed_version(distribution)

    def baseline(self, package: str) -> ReleaseId | None:
        return self._baseline_by_package.get(package)

    def history(self, distribution: str) -> list[Release]:
        releases = self._history.get(distribution)
        return _before(releases, self.judged_version(distribution) or "") if releases else []

    def published_before(self, release: ReleaseId) -> list[Release] | None:
        if release.name not in self._final_releases:
            self._final_releases[release.name] = self._ask_for_final_releases(release.name)
        final = self._final_releases[release.name]
        return None if final is None else _before(final, release.version)

    def shelf_with(self, release: Release) -> Shelf:
        others = [other for other in self.shelf.releases if other.name != release.name]
        return Shelf([release, *others], self._open_or_skip, self._libraries.installed)

    def remark(self, message: str) -> None:
        self._remark(message)

    def _packages_of(self, baseline: Baseline) -> set[str]:
        """A baseline's top-level packages. It is an error if there is no release to judge."""
        name = baseline.id.name
        if baseline.published is None:
            return self._libraries.installed.packages_of(name)
        packages = self._libraries.archive(baseline.published).packages
        if self.judged_version(name) is None and not any(map(self.shelf.has, packages)):
            raise RewriteError(
                f"{name} has a baseline, but is not installed: give --release {name}"
            )
        return packages

    def _ask_for_final_releases(self, name: str) -> list[Release] | None:
        index = self._libraries.index
        if index.is_offline:
            return self._do_without(name, "--offline asks no index")
        is_named = self._is_named(name)
        if not is_named and not self._libraries.installed.is_from_an_index(name):
            return self._do_without(name, "not installed from an index")
        try:
            releases = index.releases(name, is_needed=False)
        except RewriteError as error:
            return self._do_without(name, str(error))
        if index.is_outdated(name):
            return self._do_without(name, "the index gives no answer")
        # Otherwise the index's package of this name may be a stranger's.
        installed = _public(self.judged_version(name) or "")
        if not is_named and all(_public(str(each.version)) != installed for each in releases):
            return self._do_without(name, "the index lacks the installed release")
        return ReleaseRange(name, SpecifierSet()).select(releases)

    def _is_named(self, name: str) -> bool:
        """Whether a flag or a pin has named a published release of a distribution."""
        baseline = self._baselines.chosen.get(name)
        if baseline is not None and baseline.published is not None:
            return True
        return name in self._baselines.judged or name in self._history

    def _do_without(self, name: str, why: str) -> list[Release] | None:
        self.without_look_back[name] = why
        return None

    def _open_or_skip(self, release: Release) -> Archive:
        """An audit can do without an earlier release, whatever keeps it from being read."""
        is_asked_for = release in self._history.get(release.name, ())
        try:
            whole_limit = None if is_asked_for else MOST_BYTES_TO_LOOK_BACK
            return self._libraries.dispensable_archive(release, whole_limit)
        except UnavailableError as error:
            if is_asked_for:
                self._skipped_history[release] = str(error)
            raise


def _before(oldest_first: list[Release], version: str) -> list[Release]:
    """The releases before a version, the newest first. 1.2 does not come before 1.2+cpu."""
    bound = _public(version)
    return [each for each in reversed(oldest_first) if bound is None or each.version < bound]


def _public(version: str) -> Version | None:
    """A version without its local part, such as "+cpu". None if the text is no version."""
    with suppress(InvalidVersion):
        return Version(Version(version).public)
    return None
