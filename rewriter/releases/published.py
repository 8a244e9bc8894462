"""Published releases as a `Library`, with one release of each distribution."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

from rewriter.locate import Library, ReleaseId, Source
from rewriter.releases.release import Release
from rewriter.releases.wheel import Wheel


@dataclass(frozen=True)
class Published(Library):
    """A library whose modules are read from wheels.

    A module is found in three lookups: from its top-level package to a distribution, from there to
    a release, and from there to a wheel. Each lookup is a function, so that nothing is chosen or
    downloaded until a transform needs it. The public methods are those of `Library`.
    """

    distribution_of: Callable[[str], str | None]  # Given a top-level package.
    release_of: Callable[[str], Release | None]  # Given a distribution.
    wheel_of: Callable[[Release], Wheel]

    def source(self, module: str) -> Source | None:
        wheel = self._wheel_with(module)
        return wheel.source(module) if wheel else None

    # A list of targets may name the same hundreds of modules again and again.
    @functools.lru_cache(maxsize=1)  # noqa: B019
    def sources(self, glob: str) -> list[Source]:
        return list(super().sources(glob))

    def children(self, package: str) -> list[str]:
        wheel = self._wheel_with(package)
        return wheel.children(package) if wheel else []

    def version(self, distribution: str, module: str) -> str | None:
        # `module` is not needed: all modules meet the same release of a distribution here.
        release = self.release_of(distribution)
        return str(release.version) if release else None

    def release(self, module: str) -> ReleaseId | None:
        release = self._release_with(module)
        return ReleaseId(release.name, str(release.version)) if release else None

    def requires_python(self, module: str) -> str | None:
        wheel = self._wheel_with(module)
        return wheel.requires_python if wheel else None

    def identity(self, package: str) -> str | None:
        wheel = self._wheel_with(package)
        return wheel.sha256 if wheel else None

    def _release_with(self, module: str) -> Release | None:
        package, _, _ = module.partition(".")
        distribution = self.distribution_of(package)
        return self.release_of(distribution) if distribution else None

    def _wheel_with(self, module: str) -> Wheel | None:
        release = self._release_with(module)
        return self.wheel_of(release) if release else None
