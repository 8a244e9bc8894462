"""The libraries and projects that `audit` and `derive` are asked to read.

The reader of projects is slow to import, so it is imported where it is first needed.
"""

import argparse
import functools
import os
from contextlib import ExitStack, closing, suppress
from typing import TYPE_CHECKING

from rewriter.audit.informant import Informant
from rewriter.audit.installation import Installation, OtherPython, ThisPython
from rewriter.audit.shelf import Shelf
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.releases.archive import Archive
from rewriter.releases.index_access import IndexAccess
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release, ReleaseRange, parse_ranges

if TYPE_CHECKING:
    from rewriter.audit.project import Project

_OPEN_ARCHIVES = 16  # How many of the most recently used archives are kept open.


def add_libraries(parser: argparse.ArgumentParser, use_of_history: str) -> None:
    """Declare --release, --history, --python and --offline, which `Libraries` reads.

    `use_of_history` is the end of the help text of --history: what this command uses it for.
    """
    parser.add_argument(
        "--release",
        action="append",
        default=[],
        metavar="PKG[==VERSION]",
        help="a published release, by default the newest, in place of what is installed",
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
    parser.add_argument(
        "--offline", action="store_true", help="ask no index, and read releases from the cache"
    )


class Libraries:
    """What --release, --history, --python and --offline stand for.

    The package index is opened only if something is asked of it, and is closed with `stack`.
    """

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.release_ranges = parse_ranges(options.release)
        for wanted in self.release_ranges:
            if wanted.specifier:
                require_exact(wanted)
        self._history_ranges = parse_ranges(options.history)
        self.installed: Installation = ThisPython()
        if options.python:
            self.installed = OtherPython(stack.enter_context(closing(Informant(options.python))))
        self.index = IndexAccess(stack, is_offline=options.offline)
        self._fetched: dict[Release, Archive] = {}  # Those that the whole command works with.
        self._open_earlier = functools.lru_cache(_OPEN_ARCHIVES)(self.index.open)
        self._open_dispensable = functools.lru_cache(_OPEN_ARCHIVES)(self.index.open_dispensable)
        stack.callback(self._print_notices)

    def project(self, path_or_pin: str) -> "Project":
        """The project at a path, or in a published release that is given as "name==1.2"."""
        from rewriter.audit import project

        release = self.published(path_or_pin)
        if release is None:
            return project.from_path(path_or_pin)
        return project.from_archive(self.archive(release))

    def published(self, path_or_pin: str) -> Release | None:
        """The release that a project's argument names. None if the argument is a path."""
        if "==" not in path_or_pin or os.path.exists(path_or_pin):
            return None
        (wanted,) = parse_ranges([path_or_pin])
        return self.fetch(require_exact(wanted))

    @functools.cached_property
    def history(self) -> dict[str, list[Release]]:
        """The releases of each distribution in --history, the oldest first."""
        return {
            wanted.name: wanted.select_or_raise(self.index.releases(wanted.name, is_needed=True))
            for wanted in self._history_ranges
        }

    @functools.cached_property
    def shelf(self) -> Shelf:
        """The libraries to judge against: the releases of --release, and else what is installed.

        If a distribution is in --history, but neither in --release nor installed, the newest of its
        history's releases that can be read is used.
        """
        releases = [self.fetch(wanted) for wanted in self.release_ranges]
        named = {release.name for release in releases}
        for name, history in self.history.items():
            if name not in named and not self.installed.installed_version(name):
                releases.append(self._newest_readable(history))
        return self.shelf_of(releases)

    def shelf_with(self, release: Release) -> Shelf:
        """Like `shelf`, but with one distribution at the given release, such as an earlier one."""
        others = [other for other in self.shelf.releases if other.name != release.name]
        return self.shelf_of([release, *others])

    def shelf_of(self, releases: list[Release]) -> Shelf:
        return Shelf(releases, self.archive, self.installed)

    def fetch(self, wanted: ReleaseRange, *, is_needed: bool = True) -> Release:
        """Find the newest release in a range, and open it. It is an error if that fails.

        A release that the command can do without, is not worth a long wait for an index.
        """
        for release in self._fetched:
            if release.name == wanted.name and wanted.is_exact and wanted.select([release]):
                return release
        release, archive = self.index.opened(wanted, is_needed=is_needed)
        self._fetched[release] = archive
        return release

    def archive(self, release: Release) -> Archive:
        return self._fetched.get(release) or self._open_earlier(release)

    def dispensable_archive(self, release: Release, whole_limit: int | None) -> Archive:
        """See `IndexAccess.open_dispensable`."""
        return self._fetched.get(release) or self._open_dispensable(release, whole_limit)

    def _newest_readable(self, releases: list[Release]) -> Release:
        """The newest release that can be opened, or the newest of all if none can."""
        for release in reversed(releases):
            with suppress(UnavailableError):
                self.archive(release)
                return release
        return releases[-1]

    def _print_notices(self) -> None:
        for notice in self.index.notices:
            output.remark(notice)


def require_exact(wanted: ReleaseRange) -> ReleaseRange:
    if not wanted.is_exact:
        raise RewriteError(f"give one release, as in {wanted.name}==1.2.3, not {wanted}")
    return wanted
