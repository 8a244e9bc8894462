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

    The path of a fetched wheel is valid until the `with` block ends:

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
        """Warnings for the user, such as that an index was down and its saved answer was used."""
        return self._inventory.notices

    def releases(self, name: str) -> list[Release]:
        """Every release of a distribution, the oldest first."""
        files = self._inventory.files(name)
        return [_make_release(name, version, files[version]) for version in sorted(files)]

    def fetch(self, release: Release) -> Path:
        """The path of a release's wheel, which is downloaded unless the store has it already.

        The file is named by its SHA-256. A release without a wheel raises `UnavailableError`.
        """
        if release.wheel is None:
            raise UnavailableError("the release has no wheel")
        stored_path = self._store.find_wheel(release.sha256)
        if stored_path is not None:
            return stored_path
        return self._downloads.fetch(self._offered_wheel(release), release.sha256)

    def open(self, release: Release) -> Wheel:
        """A release's wheel, fetched and ready to be read."""
        return Wheel(self.fetch(release), release.wheel or "")

    def _offered_wheel(self, release: Release) -> OfferedFile:
        """Find the index's link to a release's wheel, by the wheel's file name.

        Several indexes may offer a file of that name. The one with the release's hash is preferred.
        Otherwise the first is taken, and the download checks its hash.
        """
        files = self._inventory.files(release.name).get(release.version, [])
        namesakes = [file for file in files if file.filename == release.wheel]
        if not namesakes:
            indexes_asked = self._precedence.describe(release.name)
            raise RewriteError(f"{release.wheel} is not offered by {indexes_asked}")
        for file in namesakes:
            if file.sha256 == release.sha256:
                return file
        return namesakes[0]


def _make_release(name: str, version: Version, files: list[OfferedFile]) -> Release:
    """Make a `Release` from the files of one version, and choose its wheel.

    The release counts as yanked if all its files are. Only then can a yanked wheel be chosen.
    """
    is_yanked = all(file.yanked for file in files)
    candidates = files if is_yanked else [file for file in files if not file.yanked]
    wheel = best_wheel(candidates)
    if wheel is None:
        return Release(name, version, yanked=is_yanked)
    return Release(name, version, wheel=wheel.filename, sha256=wheel.sha256, yanked=is_yanked)
