"""The libraries and projects that `audit` and `derive` are asked to read.

The index's client and the reader of projects are slow to import, so each is imported where it is
first needed.
"""

import argparse
import functools
import os
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from rewriter.audit.shelf import Elsewhere, Shelf
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.locate.syntax import seldom_collecting
from rewriter.releases.archive import Archive
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release, ReleaseRange, parse_ranges

if TYPE_CHECKING:
    from rewriter.audit.project import Project
    from rewriter.releases.index import Index

_OPEN_ARCHIVES = 16  # How many of the most recently used archives are kept open.


def add_libraries(parser: argparse.ArgumentParser, use_of_history: str) -> None:
    """Declare --release, --history and --python, which `Libraries` reads.

    `use_of_history` is the end of the help text of --history: what this command uses it for.
    """
    parser.add_argument(
        "--release",
        action="append",
        default=[],
        metavar="PKG==VERSION",
        help="a published release in place of what is installed; one for each package",
    )
    parser.add_argument(
        "--history",
        action="append",
        default=[],
        metavar="REQUIREMENT",
        help=f"earlier releases such as 'name>=1.2', {use_of_history}",
    )
    parser.add_argument(
        "--python",
        metavar="PATH",
        help="the Python or virtual environment whose packages count as installed",
    )


class Libraries:
    """What --release, --history and --python stand for.

    The package index is opened only if something is asked of it, and is closed with `stack`.
    """

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self._release_ranges = parse_ranges(options.release)
        self._history_ranges = parse_ranges(options.history)
        self._installed = Elsewhere(options.python) if options.python else Installed()
        self._stack = stack
        self._open_archive = functools.lru_cache(_OPEN_ARCHIVES)(self._open)
        stack.enter_context(seldom_collecting())  # Both commands parse much source from here on.

    def project(self, path_or_pin: str) -> "Project":
        """The project at a path, or in a published release that is given as "name==1.2"."""
        from rewriter.audit import project

        if "==" not in path_or_pin or os.path.exists(path_or_pin):
            return project.from_path(path_or_pin)
        (wanted,) = parse_ranges([path_or_pin])
        return project.from_archive(self._open_archive(self._fetch_exact_release(wanted)))

    @functools.cached_property
    def history(self) -> dict[str, list[Release]]:
        """The releases of each distribution in --history, the oldest first."""
        return {wanted.name: self._releases_in(wanted) for wanted in self._history_ranges}

    @functools.cached_property
    def shelf(self) -> Shelf:
        """The libraries to judge against: the releases of --release, and else what is installed.

        If a distribution is in --history, but neither in --release nor installed, the newest of its
        history's releases that can be read is used.
        """
        releases = [self._fetch_exact_release(wanted) for wanted in self._release_ranges]
        named = {release.name for release in releases}
        for name, history in self.history.items():
            if name not in named and not self._is_installed(name):
                releases.append(self._newest_readable(history))
        return Shelf(releases, self._open_archive, self._installed)

    def shelf_with(self, release: Release) -> Shelf:
        """Like `shelf`, but with one distribution at the given release, such as an earlier one."""
        others = [other for other in self.shelf.releases if other.name != release.name]
        return Shelf([release, *others], self._open_archive, self._installed)

    @functools.cached_property
    def _index(self) -> "Index":
        """The package index, which prints its notices when `stack` closes."""
        from rewriter.releases.index import Index

        index = self._stack.enter_context(Index())
        self._stack.callback(_print_notices, index)
        return index

    def _is_installed(self, distribution: str) -> bool:
        # `version` also wants a module of the distribution, whose name can only be guessed here.
        likely_package = distribution.replace("-", "_")
        return bool(self._installed.version(distribution, likely_package))

    def _newest_readable(self, releases: list[Release]) -> Release:
        """The newest release that can be opened, or the newest of all if none can."""
        for release in reversed(releases):
            with suppress(UnavailableError):
                self._open_archive(release)
                return release
        return releases[-1]

    def _releases_in(self, wanted: ReleaseRange) -> list[Release]:
        return wanted.select_or_raise(self._index.releases(wanted.name))

    def _fetch_exact_release(self, wanted: ReleaseRange) -> Release:
        """Find the one release that a range such as "lib==1.2" names, and open it.

        It is an error if the range is not exact, or if the release cannot be read.
        """
        if not wanted.is_exact:
            raise RewriteError(f"give one release, as in {wanted.name}==1.2.3, not {wanted}")
        # "==1.2" can also select local builds such as 1.2+cpu, of which the last is taken.
        release = self._releases_in(wanted)[-1]
        try:
            self._open_archive(release)  # Opened here only to fail early. It stays cached.
        except UnavailableError as error:
            raise RewriteError(f"{release} cannot be read: {error}") from None
        return release

    def _open(self, release: Release) -> Archive:
        """Open a release. `__init__` caches this, and not `_index.open`, to keep the index lazy."""
        return self._index.open(release)


def _print_notices(index: "Index") -> None:
    for notice in index.notices:
        output.remark(notice)
