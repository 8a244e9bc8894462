"""The releases that pip's and uv's indexes offer, and their wheels."""

from pathlib import Path
from typing import Self

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases.downloads import Downloads
from rewriter.releases.inventory import Inventory
from rewriter.releases.offers import OfferedFile, best_wheel
from rewriter.releases.pip_settings import PipSettings
from rewriter.releases.precedence import Precedence
from rewriter.releases.release import Release
from rewriter.releases.session import IndexSession
from rewriter.releases.store import Store
from rewriter.releases.uv_settings import UvSettings
from rewriter.releases.wheel import UnavailableError, Wheel


class Index:
    """All of the user's package indexes, as one.

    A path that it gives is valid until the block ends:

        with Index() as index:
            newest = index.releases("lib")[-1]
            path = index.fetch(newest)
    """

    def __init__(self) -> None:
        pip = PipSettings.read()
        self._precedence = Precedence(pip, UvSettings.read())
        urls = [location.url for location in self._precedence.configured]
        self._session = IndexSession(pip, urls)
        self._store = Store()
        self._inventory = Inventory(self._precedence, self._session, self._store)
        self._downloads = Downloads(self._session, self._store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()
        self._session.close()

    @property
    def notices(self) -> list[str]:
        """What the user should know of the answers so far, such as that one came from the cache."""
        return self._inventory.notices

    def releases(self, name: str) -> list[Release]:
        """Every release of a distribution, the oldest first."""
        files = self._inventory.files(name)
        return [_release(name, version, files[version]) for version in sorted(files)]

    def fetch(self, release: Release) -> Path:
        """A release's wheel, verified, in a file that is named by its SHA-256."""
        if release.wheel is None:
            raise UnavailableError("the release has no wheel")
        if kept := self._store.find_wheel(release.sha256):
            return kept
        return self._downloads.fetch(self._offered_wheel(release), release.sha256)

    def open(self, release: Release) -> Wheel:
        """A release's wheel, fetched and ready to be read."""
        return Wheel(self.fetch(release), release.wheel or "")

    def _offered_wheel(self, release: Release) -> OfferedFile:
        """Where to get a release's wheel. Of several with its name, one with its hash is best."""
        files = self._inventory.files(release.name).get(release.version, [])
        named = [file for file in files if file.filename == release.wheel]
        if not named:
            asked = self._precedence.describe(release.name)
            raise RewriteError(f"{release.wheel} is not offered by {asked}")
        for file in named:
            if file.sha256 == release.sha256:
                return file
        return named[0]


def _release(name: str, version: Version, files: list[OfferedFile]) -> Release:
    """The release that some files make up. It is yanked only if all of them are."""
    not_yanked = [file for file in files if not file.yanked]
    is_yanked = not not_yanked
    wheel = best_wheel(files if is_yanked else not_yanked)
    if wheel is None:
        return Release(name, version, yanked=is_yanked)
    return Release(name, version, wheel=wheel.filename, sha256=wheel.sha256, yanked=is_yanked)
