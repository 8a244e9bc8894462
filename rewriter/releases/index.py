"""The releases that pip's and uv's indexes offer, and their files."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

from packaging.version import Version

from rewriter.errors import RewriteError
from rewriter.releases.archive import Archive
from rewriter.releases.downloads import Downloads, is_local
from rewriter.releases.inventory import Inventory
from rewriter.releases.limits import UnavailableError
from rewriter.releases.offers import OfferedFile, best_wheel
from rewriter.releases.partial_downloads import PartialDownloads
from rewriter.releases.patience import Patience
from rewriter.releases.pip_settings import PipSettings
from rewriter.releases.precedence import Precedence
from rewriter.releases.published import Published
from rewriter.releases.release import Release
from rewriter.releases.session import IndexSession
from rewriter.releases.source_archive import SOURCE_SUFFIXES, SourceArchive
from rewriter.releases.store import Store, Suffix, suffix_for
from rewriter.releases.uv_settings import UvSettings
from rewriter.releases.wheel import Wheel


class Index:
    """All of the user's package indexes, as one.

    A library, an archive and the path of a fetched file are valid until the `with` block ends:

        with Index() as index:
            newest = index.releases("lib")[-1]
            source = index.library(newest).source("lib.train")
    """

    def __init__(self, patience: Patience = Patience.FULL) -> None:
        pip = PipSettings.read()
        self._precedence = Precedence(pip, UvSettings.read())
        urls = [location.url for location in self._precedence.configured]
        self._session = IndexSession(self._precedence.connection, urls, patience)
        self._store = Store()
        self._inventory = Inventory(self._precedence, self._session, self._store)
        self._downloads = Downloads(self._session, self._store)
        self._partial_downloads = PartialDownloads(self._session, self._store, self._downloads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._store.close()
        self._session.close()

    @property
    def notices(self) -> list[str]:
        """Warnings for the user, such as that an index was down and its saved answer was used."""
        return [*self._precedence.notices, *self._inventory.notices]

    def releases(self, name: str) -> list[Release]:
        """Every release of a distribution, the oldest first."""
        files = self._inventory.files(name)
        return [_make_release(name, version, files[version]) for version in sorted(files)]

    def is_outdated(self, name: str) -> bool:
        """Whether `releases` had to use a saved list, since an index gave no answer."""
        return name in self._inventory.outdated

    @property
    def has_outdated_lists(self) -> bool:
        return bool(self._inventory.outdated)

    def forget(self, name: str) -> None:
        """Let `releases` ask for a distribution anew."""
        self._inventory.forget(name)

    def set_patience(self, patience: Patience) -> None:
        self._session.set_patience(patience)

    def upload_times(self, name: str) -> dict[Version, float]:
        """When each release's first file was uploaded, as far as the indexes say."""
        stated = {
            version: [file.uploaded for file in files if file.uploaded is not None]
            for version, files in self._inventory.files(name).items()
        }
        return {version: min(times) for version, times in stated.items() if times}

    def fetch(self, release: Release, limit: int | None = None) -> Path:
        """The path of a release's whole file, which is downloaded unless the store has it already.

        The file is named by its SHA-256. A release without a file raises `UnavailableError`.
        """
        stored_path = self._store.find(release.sha256, suffix_for(_filename(release)))
        if stored_path is not None:
            return stored_path
        return self._downloads.fetch(self._offered_file(release), release.sha256, limit)

    def library(self, release: Release) -> Published:
        """A release as a `Library`, whose modules are fetched as they are read."""
        return Published.of_one_release(release, self.open(release))

    def open(self, release: Release) -> Archive:
        """A release, ready to be read. Of a wheel, only the files that are read may be fetched."""
        return self._open(release, None, lambda: self._open_whole_wheel(release))

    def open_dispensable(self, release: Release, whole_limit: int | None) -> Archive:
        """Like `open`, but a later read raises `UnavailableError` if the index has gone down.

        A whole file of more than `whole_limit` bytes is not downloaded, and is unavailable too.
        """

        def open_whole_wheel() -> Wheel:
            try:
                return self._open_whole_wheel(release, whole_limit)
            except RewriteError as error:
                raise UnavailableError(str(error)) from None

        return self._open(release, whole_limit, open_whole_wheel)

    def open_whole(self, release: Release, limit: int | None = None) -> Archive:
        """A release, read from its whole file, whose hashes have been checked."""
        filename = _filename(release)
        if filename.endswith(".whl"):
            return self._open_whole_wheel(release, limit)
        path = self.fetch(release, limit)
        return SourceArchive(path, filename, identity=path.stem, distribution=release.name)

    def _open(
        self, release: Release, whole_limit: int | None, open_whole_wheel: Callable[[], Wheel]
    ) -> Archive:
        filename = _filename(release)
        is_source_archive = not filename.endswith(".whl")
        if is_source_archive:
            return self.open_whole(release, whole_limit)
        stored_path = self._store.find(release.sha256, Suffix.WHEEL)
        if stored_path is not None:
            return self._partial_downloads.open_stored(stored_path, filename)
        wheel = self._offered_file(release)
        if self._is_read_whole(wheel):
            return self._open_whole_wheel(release, whole_limit)
        return self._partial_downloads.open(wheel, open_whole_wheel, whole_limit)

    def _is_read_whole(self, wheel: OfferedFile) -> bool:
        """Whether range requests are not to be tried for a wheel."""
        if wheel.url in self._inventory.pinned_urls:
            return True  # The user has pinned its hash, which only the whole file can be held to.
        is_downloaded_already = self._downloads.find_unhashed(wheel) is not None
        return is_local(wheel) or is_downloaded_already

    def _open_whole_wheel(self, release: Release, limit: int | None = None) -> Wheel:
        path = self.fetch(release, limit)
        return Wheel(path, _filename(release), identity=path.stem)

    def _offered_file(self, release: Release) -> OfferedFile:
        """Find the index's link to a release's file, by the file's name.

        Several indexes may offer a file of that name. The one with the release's hash is preferred.
        Otherwise the first is taken, and the download checks its hash.
        """
        files = self._inventory.files(release.name).get(release.version, [])
        namesakes = [file for file in files if file.filename == release.filename]
        if not namesakes:
            indexes_asked = self._precedence.describe(release.name)
            raise RewriteError(f"{release.filename} is not offered by {indexes_asked}")
        for file in namesakes:
            if file.sha256 == release.sha256:
                return file
        return namesakes[0]


def _filename(release: Release) -> str:
    """The name of a release's file. This raises `UnavailableError` if it has none."""
    if release.filename is None:
        raise UnavailableError(f"the release has no wheel, {' or '.join(SOURCE_SUFFIXES)}")
    return release.filename


def _make_release(name: str, version: Version, files: list[OfferedFile]) -> Release:
    """Make a `Release` from the files of one version: with a wheel, or else a source archive.

    The release counts as yanked if all its files are. Only then can a yanked file be chosen.
    """
    is_yanked = all(file.yanked for file in files)
    candidates = files if is_yanked else [file for file in files if not file.yanked]
    chosen = best_wheel(candidates) or _best_source_archive(candidates)
    if chosen is None:
        return Release(name, version, yanked=is_yanked)
    return Release(name, version, filename=chosen.filename, sha256=chosen.sha256, yanked=is_yanked)


def _best_source_archive(files: list[OfferedFile]) -> OfferedFile | None:
    """A .tar.gz, or else a .zip, or else None."""
    for suffix in SOURCE_SUFFIXES:
        for file in files:
            if file.filename.endswith(suffix):
                return file
    return None
