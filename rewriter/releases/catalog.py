"""The releases and archives that one survey works with."""

import functools

from packaging.specifiers import SpecifierSet

from rewriter.releases.archive import Archive
from rewriter.releases.index import Index
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release, ReleaseRange

LOOK_AHEAD = 8  # How many releases a survey may open before their turn.
# How many of the most recently used archives are kept open. An archive that is opened ahead must
# outlast the opening of later ones, and the use of earlier ones and their companions.
_OPEN_ARCHIVES = 2 * LOOK_AHEAD + 4


class Catalog:
    """A cache over an index, which also knows the releases in the user's ranges.

    A distribution is *named* if the user has given a range for it, such as "lib>=1.2".
    """

    def __init__(self, index: Index, ranges: list[ReleaseRange]) -> None:
        self._list_releases = functools.cache(index.releases)
        self._index = index
        self._why_unavailable: dict[Release, str] = {}
        # `open_archive(release)` returns an `Archive`, or raises `UnavailableError`.
        self.open_archive = functools.lru_cache(_OPEN_ARCHIVES)(self._open)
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

    def _open(self, release: Release) -> Archive:
        """Fetch and open a release. If it is unavailable, the error names the distribution."""
        if release not in self._why_unavailable:
            try:
                return self._index.open(release)
            except UnavailableError as error:
                self._why_unavailable[release] = f"{release.name}: {error}"
        raise UnavailableError(self._why_unavailable[release])
