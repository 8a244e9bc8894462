"""The releases and wheels that one survey works with."""

import functools
from contextlib import suppress

from packaging.specifiers import SpecifierSet

from rewriter.releases.index import Index
from rewriter.releases.release import Release, ReleaseRange
from rewriter.releases.wheel import UnavailableError, Wheel

_OPEN_WHEELS = 8  # How many of the most recently used wheels are kept open.


class Catalog:
    """A cache over an index, which also knows the releases in the user's ranges.

    A distribution is *named* if the user has given a range for it, such as "lib>=1.2".
    """

    def __init__(self, index: Index, ranges: list[ReleaseRange]) -> None:
        self._list_releases = functools.cache(index.releases)
        self._fetch_wheel = functools.cache(index.fetch)
        # `open_wheel(release)` returns a `Wheel`, or raises `UnavailableError`.
        self.open_wheel = functools.lru_cache(_OPEN_WHEELS)(self._open)
        # For each named distribution, its releases in range, the oldest first.
        self.named = {
            wanted.name: wanted.select_or_raise(self._list_releases(wanted.name))
            for wanted in ranges
        }

    def candidates(self, distribution: str) -> list[Release]:
        """The releases of a distribution that a survey may use, the oldest first.

        For a named distribution they are the releases in its range. For any other they are all
        releases except pre-releases and yanked ones.
        """
        if distribution in self.named:
            return self.named[distribution]
        unlimited = ReleaseRange(distribution, SpecifierSet())
        return unlimited.select(self._list_releases(distribution))

    def prefetch(self, release: Release) -> None:
        """Download a wheel ahead of its use. If it is unavailable, opening it will say so."""
        with suppress(UnavailableError):
            self._fetch_wheel(release)

    def _open(self, release: Release) -> Wheel:
        """Fetch and open a wheel. If that is unavailable, the error names the distribution."""
        try:
            return Wheel(self._fetch_wheel(release), release.wheel or "")
        except UnavailableError as error:
            raise UnavailableError(f"{release.name}: {error}") from None
