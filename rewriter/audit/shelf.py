"""The libraries that a project is judged against: some releases, and else what is installed."""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress

from rewriter.locate import Library, ReleaseId, Source
from rewriter.locate.distributions import canonical
from rewriter.releases.archive import Archive
from rewriter.releases.release import Release

_SOURCES_KEPT = 256
_WALKS_KEPT = 4  # Each holds a whole package's text.


class Shelf(Library):
    """It remembers its answers, since nothing changes during one command."""

    def __init__(
        self, releases: list[Release], archive: Callable[[Release], Archive], rest: Library
    ) -> None:
        """`archive` opens a release. `rest` has the packages that are in none of the releases."""
        self.releases = releases
        self.rest = rest
        self.packages_asked: set[str] = set()  # Top-level ones, whether they are there or not.
        self.archive = functools.cache(archive)
        self.holder = functools.cache(self._find_holder)
        self._walk = functools.lru_cache(_WALKS_KEPT)(self._read_package)
        self._source = functools.lru_cache(_SOURCES_KEPT)(self._read)
        self._has = functools.cache(self._is_there)
        self._identity = functools.cache(self._identify)
        self._installed_release = functools.cache(rest.release)
        self._installed_version = functools.cache(rest.version)

    def source(self, module: str) -> Source | None:
        return self._source(module)

    def has(self, module: str) -> bool:
        return self._has(module)

    def children(self, package: str) -> list[str]:
        holder = self.holder(package)
        if holder is None:
            return self.rest.children(package)
        if not self._is_namespace(holder, package):
            return self.archive(holder).children(package)
        sharers: list[Archive | Library] = [*map(self.archive, self.releases), self.rest]
        return sorted({child for sharer in sharers for child in sharer.children(package)})

    def version(self, distribution: str, module: str) -> str | None:
        for release in self.releases:
            if release.name == distribution:
                return str(release.version)
        return self._installed_version(distribution, module)

    def release(self, module: str) -> ReleaseId | None:
        if holder := self.holder(module):
            return ReleaseId(holder.name, str(holder.version))
        return self._installed_release(module.partition(".")[0])

    def requires_python(self, module: str) -> str | None:
        holder = self.holder(module)
        return self.archive(holder).requires_python if holder else self.rest.requires_python(module)

    def walk(self, package: str) -> list[Source]:
        return self._walk(package)

    def identity(self, package: str) -> str | None:
        return self._identity(package)

    def _identify(self, package: str) -> str | None:
        holder = self.holder(package)
        if holder is None:
            return self.rest.identity(package)
        if not self._is_namespace(holder, package):
            return self.archive(holder).identity
        installed = self.rest.identity(package)
        if installed is None:
            return None
        return " ".join([installed, *(self.archive(each).identity for each in self.releases)])

    def _find_holder(self, module: str) -> Release | None:
        """The release from which a module is read, or None if it is read from what is installed.

        A package belongs to one release with all that is in it. But several distributions may share
        a namespace package: `zope.interface` can be a release's while `zope.event` is installed.
        """
        package, _, _ = module.rpartition(".")
        if not package:
            self.packages_asked.add(module)
            # The release of that name comes first, so that no other has to be opened.
            ordered = sorted(self.releases, key=lambda each: each.name != canonical(module))
            holders = (each for each in ordered if self.archive(each).holds(module))
            return next(holders, None) or self._release_that_dropped(module)
        holder = self.holder(package)
        if holder is None or not self._is_namespace(holder, package):
            return holder
        sharers = (each for each in (holder, *self.releases) if self.archive(each).has(module))
        return next(sharers, None)

    def _release_that_dropped(self, package: str) -> Release | None:
        """A release that lacks a package, which the installed release of its distribution has."""
        installed = self._installed_release(package) if self.releases else None
        namesakes = (each for each in self.releases if installed and each.name == installed.name)
        return next(namesakes, None)

    def _is_namespace(self, release: Release, package: str) -> bool:
        """Whether a release has this package as a folder without an `__init__.py`."""
        archive = self.archive(release)
        initializer = f"{package.replace('.', '/')}/__init__.py"
        return initializer not in archive.python_members and bool(archive.children(package))

    def _read(self, module: str) -> Source | None:
        if holder := self.holder(module):
            return self.archive(holder).source(module)
        with suppress(ImportError, ValueError):  # A name that no finder can take.
            return self.rest.source(module)
        return None

    def _is_there(self, module: str) -> bool:
        if holder := self.holder(module):
            return self.archive(holder).has(module)
        with suppress(ImportError, ValueError):
            return self.rest.has(module)
        return False

    def _read_package(self, package: str) -> list[Source]:
        if holder := self.holder(package):
            sources = list(self.archive(holder).sources(package))  # These are fetched together.
            if self._is_namespace(holder, package):
                others = [child for child in self.children(package) if self.holder(child) != holder]
                sources += [source for child in others for source in self.walk(child)]
            return sources
        if package in sys.stdlib_module_names:
            source = self.source(package)
            return [source] if source else []
        return list(self.rest.walk(package))
