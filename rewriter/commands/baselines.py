"""Which releases one project is judged on, and which are its baselines.

A *baseline* is a release on which the project is known to work. `--baseline` names one, `--since`
takes it from a revision's pins, and for `--release` it is looked for.
"""

import argparse
import functools
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from rewriter.commands.libraries import Libraries, require_exact
from rewriter.errors import RewriteError
from rewriter.locate import ReleaseId
from rewriter.releases.pinning.pin_changes import (
    Obstacle,
    PinChange,
    overruled_changes,
    pin_changes,
)
from rewriter.releases.pinning.pin_files import PinFiles
from rewriter.releases.pinning.project_files import GitRevision, ProjectFiles, WorkingTree
from rewriter.releases.pinning.project_pins import Pin, ProjectPins, published_demands
from rewriter.releases.release import Release, ReleaseRange, parse_ranges
from rewriter.wording import listed

_MOST_PINS_LISTED = 30


def add_baselines(parser: argparse.ArgumentParser) -> None:
    """Declare --baseline and --since, which `Baselines` reads."""
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        metavar="PKG==VERSION",
        help="the release on which the project is known to work; by default its pin",
    )
    parser.add_argument(
        "--since",
        metavar="REF",
        help="judge each pin that has changed since this git revision, against the old one",
    )


@dataclass(frozen=True)
class Baseline:
    id: ReleaseId
    why: str  # It reads on from "the baseline is lib 1.2, ".
    published: Release | None  # None if it is read from what is installed.


@dataclass(frozen=True)
class _Candidate:
    version: Version
    why: str


class Baselines:
    """The choice for one project. For each package, a flag wins over what `--since` finds."""

    def __init__(
        self,
        argument: str,
        options: argparse.Namespace,
        libraries: Libraries,
        remark: Callable[[str], None],
    ) -> None:
        """`argument` names the project on the command line. `remark` tells the user something."""
        self._libraries = libraries
        self._remark = remark
        self._published_project = libraries.published(argument)
        path = Path(os.path.realpath(os.path.expanduser(argument)))
        self._folder = path if path.is_dir() else path.parent

        # Both are by distribution. What is not in `judged` is judged as it is installed.
        self.judged = {release.name: release for release in libraries.shelf.releases}
        self.chosen: dict[str, Baseline] = {}
        self.without_baseline: list[Release] = []  # Those of --release for which none was found.
        # For those, a release that is no older and that the project is on, in words.
        self.already_on: dict[str, str] = {}
        self.skipped: list[str] = []  # The files and pins that were not read or compared, in words.

        for wanted in map(require_exact, parse_ranges(options.baseline)):
            self.chosen[wanted.name] = self._baseline(wanted, "as --baseline says", is_needed=True)
        if options.since is not None:
            self._follow_changed_pins(options.since)
        for wanted in libraries.release_ranges:
            if wanted.name not in self.chosen:
                self._look_for_baseline(self.judged[wanted.name])

    def _look_for_baseline(self, judged: Release) -> None:
        """Take the first candidate that is older than the judged release, and can be read."""
        for candidate in self._candidates(judged.name):
            if candidate.version >= judged.version:
                words = f"{judged.name} {candidate.version}, {candidate.why}"
                self.already_on.setdefault(judged.name, words)
                continue
            wanted = _exactly(judged.name, candidate.version)
            try:
                self.chosen[judged.name] = self._baseline(wanted, candidate.why, is_needed=False)
                return
            except RewriteError as error:
                self._skip(f"{wanted}, {candidate.why}, cannot be the baseline: {error}")
        self.without_baseline.append(judged)

    def _candidates(self, name: str) -> Iterator[_Candidate]:
        """The project's pin, and then the release that it is likely to have been run on."""
        pin = self._pins.pin(name)
        self._remark_on_disagreement(pin)
        if pin is not None and pin.version is not None:
            yield _Candidate(pin.version, f"which {pin.file} pins")
        if self._published_project is not None:
            yield from self._newest_before(self._published_project, name)
            return
        installed = self._installed_version(name)
        if installed is not None and self._pins.allows(name, installed):
            yield _Candidate(installed, "which is installed")

    def _newest_before(self, project: Release, name: str) -> Iterator[_Candidate]:
        """The newest release that a published project allows, of those uploaded before it."""
        index = self._libraries.index
        project_time = index.upload_times(project.name).get(project.version)
        if project_time is None:
            return
        times = index.upload_times(name)
        final = ReleaseRange(name, SpecifierSet()).select(index.releases(name, is_needed=False))
        for release in reversed(final):
            was_there = times.get(release.version, project_time) < project_time
            if was_there and self._pins.allows(name, release.version):
                why = f"the newest that {project} allows and that was uploaded before it"
                yield _Candidate(release.version, why)
                return

    def _follow_changed_pins(self, revision: str) -> None:
        if self._published_project is not None:
            problem = f"{self._published_project} is a published release, and no checkout"
            raise RewriteError(f"--since {revision} cannot be used: {problem}")
        old_files = GitRevision(self._folder, revision)
        if old_files.is_empty:
            self._remark(f"--since {revision}: the repository has no commit yet")
            return
        old, new = self._read(old_files), self._read(WorkingTree())
        markers = self._libraries.installed.markers
        changes = pin_changes(old, new, markers)
        for obstacle in Obstacle:
            if names := [change.name for change in changes if change.obstacle is obstacle]:
                # An added or removed pin has nothing to be compared with, so nothing goes unjudged.
                tell = self._skip if obstacle is Obstacle.NO_RELEASE else self._remark
                tell(f"skipped pins that {obstacle}: {listed(names, _MOST_PINS_LISTED)}")
        for overruled in overruled_changes(old, new, markers):
            # Where flags name both releases, no pin has a say.
            if not (overruled.name in self.chosen and self._is_named(overruled.name)):
                self._skip(f"skipped {overruled}")
        for change in changes:
            try:
                self._follow(change)
            except RewriteError as error:
                self._skip(f"skipped the new pin of {change.name}: {error}")

    def _follow(self, change: PinChange) -> None:
        """Judge a changed pin against the old one, if both name a release."""
        name, old, new = change.name, change.old, change.new
        if old is None or new is None or old.version is None or new.version is None:
            return
        self._remark_on_disagreement(old)
        self._remark_on_disagreement(new)
        baseline = self.chosen.get(name)
        if baseline is None:
            why = f"which {old.file} pins"
            baseline = self._baseline(_exactly(name, old.version), why, is_needed=True)
        wanted = _exactly(name, new.version)
        if not self._is_named(name) and not self._is_installed(wanted):
            self.judged[name] = self._fetch(wanted, is_needed=True)
        self.chosen[name] = baseline

    def _is_named(self, name: str) -> bool:
        """Whether --release names a distribution."""
        return any(wanted.name == name for wanted in self._libraries.release_ranges)

    def _baseline(self, wanted: ReleaseRange, why: str, *, is_needed: bool) -> Baseline:
        """An installed release needs no index. It raises if the release cannot be had."""
        if self._is_installed(wanted):
            version = str(self._installed_version(wanted.name))
            return Baseline(ReleaseId(wanted.name, version), why, published=None)
        release = self._fetch(wanted, is_needed=is_needed)
        return Baseline(ReleaseId(release.name, str(release.version)), why, release)

    def _fetch(self, wanted: ReleaseRange, *, is_needed: bool) -> Release:
        """A build such as 1.2+cpu that no index offers has the Python source of 1.2."""
        public, _, build = str(wanted.specifier).partition("+")
        if build:
            with suppress(RewriteError):
                return self._libraries.fetch(wanted, is_needed=is_needed)
            wanted = ReleaseRange(wanted.name, SpecifierSet(public))
        return self._libraries.fetch(wanted, is_needed=is_needed)

    def _is_installed(self, wanted: ReleaseRange) -> bool:
        installed = self._installed_version(wanted.name)
        return installed is not None and wanted.specifier.contains(installed, prereleases=True)

    def _installed_version(self, name: str) -> Version | None:
        with suppress(InvalidVersion):
            return Version(self._libraries.installed.installed_version(name) or "")
        return None

    @functools.cached_property
    def _pins(self) -> ProjectPins:
        """The project's pins as they are now."""
        if self._published_project is None:
            return ProjectPins(self._read(WorkingTree()).demands, self._libraries.installed.markers)
        requirements = self._libraries.archive(self._published_project).requirements
        demands = published_demands(requirements, file=str(self._published_project))
        return ProjectPins(demands, self._libraries.installed.markers)

    def _read(self, files: ProjectFiles) -> PinFiles:
        found = PinFiles(files, self._folder)
        for problem in found.problems:
            self._skip(problem)
        return found

    def _remark_on_disagreement(self, pin: Pin | None) -> None:
        if pin is not None and pin.disagreement is not None:
            self._remark(pin.disagreement)

    def _skip(self, message: str) -> None:
        self.skipped.append(message)
        self._remark(message)


def _exactly(name: str, version: Version) -> ReleaseRange:
    return ReleaseRange(name, SpecifierSet(f"=={version}"))
