"""Published releases as a library, with one release of each distribution."""

import functools
from collections.abc import Callable

from rewriter.locate import Library, ReleaseId, Source
from rewriter.model import Value
from rewriter.releases.release import Release
from rewriter.releases.wheel import Wheel


class Published(Library, Value):
    """A release is chosen, and its wheel opened, only when a transform consults it."""

    owner: Callable[[str], str | None]  # The distribution of a top-level package.
    choose: Callable[[str], Release | None]
    open: Callable[[Release], Wheel]

    def source(self, module: str) -> Source | None:
        return wheel.source(module) if (wheel := self._wheel(module)) else None

    @functools.lru_cache(maxsize=1)  # noqa: B019
    def sources(self, glob: str) -> list[Source]:
        """A list of targets may name the same hundreds of modules again and again."""
        return list(super().sources(glob))

    def children(self, package: str) -> list[str]:
        return wheel.children(package) if (wheel := self._wheel(package)) else []

    def version(self, distribution: str, module: str) -> str | None:
        release = self.choose(distribution)
        return str(release.version) if release else None

    def release(self, module: str) -> ReleaseId | None:
        release = self._release(module)
        return ReleaseId(release.name, str(release.version)) if release else None

    def identity(self, package: str) -> str | None:
        wheel = self._wheel(package)
        return wheel.sha256 if wheel else None

    def _release(self, module: str) -> Release | None:
        distribution = self.owner(module.partition(".")[0])
        return self.choose(distribution) if distribution else None

    def _wheel(self, module: str) -> Wheel | None:
        release = self._release(module)
        return self.open(release) if release else None
