"""Published releases as a library, with one release of each distribution."""

from collections.abc import Callable

from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.releases.release import Release
from rewriter.releases.wheel import Wheel


class Published(Library):
    """A release is chosen, and its wheel opened, only when a transform consults it."""

    def __init__(
        self,
        owner: Callable[[str], str | None],
        choose: Callable[[str], Release | None],
        wheel: Callable[[Release], Wheel],
    ) -> None:
        self._owner, self._choose, self._open = owner, choose, wheel
        self._chosen: dict[str, Release | None] = {}

    def source(self, module: str) -> Source | None:
        wheel = self._wheel(module)
        return wheel.source(module) if wheel else None

    def children(self, package: str) -> list[str]:
        wheel = self._wheel(package)
        return wheel.children(package) if wheel else []

    def version(self, distribution: str, module: str) -> str | None:
        release = self._release(distribution)
        return str(release.version) if release else None

    def release(self, package: str) -> tuple[str, str] | None:
        release = self._release(self._owner(package))
        return (release.name, str(release.version)) if release else None

    def identity(self, package: str) -> str | None:
        wheel = self._wheel(package)
        return wheel.sha256 if wheel else None

    def _release(self, distribution: str | None) -> Release | None:
        if distribution is None:
            return None
        if distribution not in self._chosen:
            self._chosen[distribution] = self._choose(distribution)
        return self._chosen[distribution]

    def _wheel(self, module: str) -> Wheel | None:
        release = self._release(self._owner(module.partition(".")[0]))
        return self._open(release) if release else None
