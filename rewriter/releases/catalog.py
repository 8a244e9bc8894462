"""The releases and wheels that one survey works with."""

import functools
from contextlib import suppress

from packaging.specifiers import SpecifierSet

from rewriter.releases.index import Index
from rewriter.releases.release import Release, ReleaseRange
from rewriter.releases.wheel import UnavailableError, Wheel

_OPEN_WHEELS = 8


class Catalog:
    """An index, narrowed to the user's ranges. It fetches nothing twice."""

    def __init__(self, index: Index, ranges: list[ReleaseRange]) -> None:
        self._releases = functools.cache(index.releases)
        self._fetch = functools.cache(index.fetch)
        # `wheel(release)` gives the open wheel, or raises `UnavailableError`.
        self.wheel = functools.lru_cache(_OPEN_WHEELS)(self._open)
        # The releases in range, of each distribution that the user has named.
        self.named = {
            wanted.name: wanted.select_or_raise(self._releases(wanted.name)) for wanted in ranges
        }

    def candidates(self, distribution: str) -> list[Release]:
        """The releases to choose from, the oldest first: those in range, or else all final ones."""
        if distribution in self.named:
            return self.named[distribution]
        unlimited = ReleaseRange(distribution, SpecifierSet())
        return unlimited.select(self._releases(distribution))

    def prefetch(self, release: Release) -> None:
        """Download a wheel ahead of its use. If it is unavailable, opening it will say so."""
        with suppress(UnavailableError):
            self._fetch(release)

    def _open(self, release: Release) -> Wheel:
        """Fetch and open a wheel. If that is unavailable, the error names the distribution."""
        try:
            return Wheel(self._fetch(release), release.wheel or "")
        except UnavailableError as error:
            raise UnavailableError(f"{release.name}: {error}") from None
