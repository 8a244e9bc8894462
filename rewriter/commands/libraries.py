"""The libraries and projects that `audit` and `derive` are asked to read."""

import argparse
import functools
import os
from contextlib import ExitStack
from typing import TYPE_CHECKING

from rewriter.audit.shelf import Elsewhere, Shelf
from rewriter.commands import output
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.locate.syntax import seldom_collecting
from rewriter.releases.release import Range, Release, parse_ranges
from rewriter.releases.wheel import UnavailableError, Wheel

if TYPE_CHECKING:
    from rewriter.audit.project import Project
    from rewriter.releases.index import Index


def add_libraries(parser: argparse.ArgumentParser, use_of_history: str) -> None:
    summary = "a published release in place of what is installed; one for each package"
    parser.add_argument(
        "--release", action="append", default=[], metavar="PKG==VERSION", help=summary
    )
    summary = f"earlier releases such as 'name>=1.2', {use_of_history}"
    parser.add_argument(
        "--history", action="append", default=[], metavar="REQUIREMENT", help=summary
    )
    summary = "the Python or virtual environment whose packages count as installed"
    parser.add_argument("--python", metavar="PATH", help=summary)


class Libraries:
    """The package index is opened only if something is asked of it."""

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self._named, self._ranges = parse_ranges(options.release), parse_ranges(options.history)
        self._installed = Elsewhere(options.python) if options.python else Installed()
        self._stack = stack
        self._wheel = functools.lru_cache(maxsize=16)(self._open)
        stack.enter_context(seldom_collecting())

    def project(self, given: str) -> "Project":
        from rewriter.audit import project

        if "==" not in given or os.path.exists(given):
            return project.from_path(given)
        return project.from_wheel(self._wheel(self._exactly(parse_ranges([given])[0])))

    @functools.cached_property
    def history(self) -> dict[str, list[Release]]:
        return {each.name: self._within(each) for each in self._ranges}

    @functools.cached_property
    def shelf(self) -> Shelf:
        """For a package that is neither named nor installed, it has the newest of the history."""
        releases = list(map(self._exactly, self._named))
        for name in self.history.keys() - {each.name for each in releases}:
            if not self._installed.version(name, name.replace("-", "_")):
                newest_first = self.history[name][::-1]
                releases.append(next((r for r in newest_first if r.wheel), newest_first[0]))
        return Shelf(releases, self._wheel, self._installed)

    def earlier(self, release: Release) -> Shelf:
        """The shelf with one release of the history in place of the one that it has."""
        others = (each for each in self.shelf.releases if each.name != release.name)
        return Shelf([release, *others], self._wheel, self._installed)

    @functools.cached_property
    def _index(self) -> "Index":
        from rewriter.releases.index import Index

        index = self._stack.enter_context(Index())
        self._stack.callback(lambda: list(map(output.remark, index.notices)))
        return index

    def _within(self, wanted: Range) -> list[Release]:
        return wanted.some_of(self._index.releases(wanted.name))

    def _exactly(self, wanted: Range) -> Release:
        if not wanted.is_exact:
            raise RewriteError(f"give one release, as in {wanted.name}==1.2.3, not {wanted}")
        release = self._within(wanted)[-1]
        try:
            self._wheel(release)
        except UnavailableError as error:
            raise RewriteError(f"{release} cannot be read: {error}") from None
        return release

    def _open(self, release: Release) -> Wheel:
        return Wheel(self._index.fetch(release), release.wheel or "")
