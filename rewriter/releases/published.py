"""Published releases as a `Library`, with one release of each distribution."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from rewriter.locate import Library, ReleaseId, Source
from rewriter.releases.archive import Archive
from rewriter.releases.release import Release


@dataclass(frozen=True)
class Published(Library):
    """A library whose modules are read from wheels and source archives.

    A module is found in three lookups: from its top-level package to a distribution, from there to
    a release, and from there to its archive. Each lookup is a function, so that nothing is chosen
    or downloaded until a transform needs it. `prefetch` is added to `Library`'s methods.
    """

    distribution_of: Callable[[str], str | None]  # Given a top-level package.
    release_of: Callable[[str], Release | None]  # Given a distribution.
    archive_of: Callable[[Release], Archive]

    @classmethod
    def of_one_release(cls, release: Release, archive: Archive) -> Self:
        """A library that has the packages in one release's archive, and no others."""
        return cls(
            distribution_of=lambda package: release.name if archive.holds(package) else None,
            release_of=lambda distribution: release if distribution == release.name else None,
            archive_of=lambda _: archive,
        )

    def has(self, module: str) -> bool:
        # The list of files tells, so no module is fetched. It also shows compiled modules.
        archive = self._archive_with(module)
        return archive is not None and archive.has(module)

    def source(self, module: str) -> Source | None:
        archive = self._archive_with(module)
        return archive.source(module) if archive else None

    # A list of targets may name the same hundreds of modules again and again.
    @functools.lru_cache(maxsize=1)  # noqa: B019
    def sources(self, glob: str) -> list[Source]:
        self.prefetch(glob)
        return list(super().sources(glob))

    def walk(self, package: str) -> Iterator[Source]:
        modules = list(self._package_and_descendants(package))
        if archive := self._archive_with(package):
            archive.prefetch(modules)
        for module in modules:
            if source := self.source(module):
                yield source

    def prefetch(self, glob: str) -> None:
        """Fetch the modules that fit a glob together, in fewer requests than one by one."""
        if archive := self._archive_with(glob):
            archive.prefetch(self.modules(glob))

    def children(self, package: str) -> list[str]:
        archive = self._archive_with(package)
        return archive.children(package) if archive else []

    def version(self, distribution: str, module: str) -> str | None:
        # `module` is not needed: all modules meet the same release of a distribution here.
        release = self.release_of(distribution)
        return str(release.version) if release else None

    def release(self, module: str) -> ReleaseId | None:
        release = self._release_with(module)
        return ReleaseId(release.name, str(release.version)) if release else None

    def requires_python(self, module: str) -> str | None:
        archive = self._archive_with(module)
        return archive.requires_python if archive else None

    def identity(self, package: str) -> str | None:
        archive = self._archive_with(package)
        return archive.identity if archive else None

    def _package_and_descendants(self, package: str) -> Iterator[str]:
        yield package
        for child in self.children(package):
            yield from self._package_and_descendants(child)

    def _release_with(self, module: str) -> Release | None:
        package, _, _ = module.partition(".")
        distribution = self.distribution_of(package)
        return self.release_of(distribution) if distribution else None

    def _archive_with(self, module: str) -> Archive | None:
        release = self._release_with(module)
        return self.archive_of(release) if release else None
