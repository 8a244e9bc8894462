"""Downloads of whole wheels and source archives, within a limit and checked by their hashes."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.releases.byte_ranges import RangeError, measure_or_download
from rewriter.releases.faults import FetchError
from rewriter.releases.limits import UnavailableError
from rewriter.releases.offers import OfferedFile
from rewriter.releases.session import IndexSession
from rewriter.releases.store import Store, file_digest, suffix_for

MAX_DOWNLOAD_BYTES = 2 * 2**30


class Downloads:
    """Downloads whole files into the store. Several threads may share an instance."""

    def __init__(self, session: IndexSession, store: Store) -> None:
        self._session = session
        self._store = store

    def fetch(self, file: OfferedFile, sha256: str | None, limit: int | None = None) -> Path:
        """Get a file into the store, and return its path there.

        `sha256` is the hash that the file must have, and callers have already looked for it in the
        store. If no hash is known, an earlier download from the same URL is used if there is one.
        `limit` is a lower one than the usual, in bytes.
        """
        if sha256 is None:
            earlier_download = self.find_unhashed(file)
            if earlier_download is not None:
                return earlier_download
        download = self._store.scratch_path()
        with _failures_reworded(file):
            self._session.attempt(lambda: self._download_to(download, file, limit))
            return self._check_and_keep(download, file, sha256)

    def measure_or_fetch(self, wheel: OfferedFile, limit: int | None) -> int | None:
        """A wheel's size if its server takes ranges, and else None.

        This asks for the wheel's first byte. A server that ignores ranges answers with the whole
        wheel. That is put into the store, so that the caller need not download it again.
        """
        download = self._store.scratch_path()

        def ask() -> int | None:
            with download.open("wb") as sink:
                return measure_or_download(
                    self._session, wheel.url, sink, limit or MAX_DOWNLOAD_BYTES
                )

        with _failures_reworded(wheel):
            try:
                size = self._session.attempt(ask)
            except RangeError:  # The server has refused the range, and has sent no wheel.
                return None
            has_sent_whole_wheel = size is None
            if has_sent_whole_wheel:
                self._check_and_keep(download, wheel, wheel.sha256)
            return size

    def find_unhashed(self, file: OfferedFile) -> Path | None:
        """The path of an earlier download of a file whose SHA-256 the index does not state.

        The store finds files by their hash. So each such download has saved its hash under its URL.
        """
        if is_local(file):  # It may have been rebuilt under the same name.
            return None
        earlier_sha256 = self._store.read_json(store_key(file))
        return self._store.find(earlier_sha256, suffix_for(file.filename))

    def _download_to(self, path: Path, file: OfferedFile, limit: int | None) -> None:
        with path.open("wb") as sink:
            self._session.download(file.url, sink, limit or MAX_DOWNLOAD_BYTES)

    def _check_and_keep(self, download: Path, file: OfferedFile, sha256: str | None) -> Path:
        """Move a download into the store and return its path there, or raise `FetchError`.

        It must have the hashes that the index states, and a wheel must be a zip file. `sha256` is
        the hash that was known beforehand, as from a pin, and takes the place of the index's.
        """
        if file.is_wheel and not zipfile.is_zipfile(download):
            raise FetchError("it is truncated, or no wheel")
        expected = dict(file.hashes)
        if sha256:
            expected["sha256"] = sha256
        actual_sha256 = _verified_sha256(download, expected)
        path = self._store.keep(download, actual_sha256, suffix_for(file.filename))
        if not sha256:  # The next run will not know the hash either, and looks it up by the URL.
            self._store.write_json(store_key(file), actual_sha256)
        return path


def is_local(file: OfferedFile) -> bool:
    return file.url.startswith("file:")


def store_key(file: OfferedFile) -> tuple[object, ...]:
    """What identifies an offered file from one run to the next. It has no password or token."""
    public = file.without_secrets()
    return (public.url, public.filename, public.version, public.hashes, public.yanked)


@contextmanager
def _failures_reworded(file: OfferedFile) -> Iterator[None]:
    """Turn the failure of a download into the error that the user sees.

    A file over the size limit raises `UnavailableError`, which callers can report as one release's
    outcome. Any other failure raises a plain `RewriteError`.
    """
    try:
        yield
    except (FetchError, OSError) as error:
        # `IndexSession.download` gives this status to what is over the limit.
        if isinstance(error, FetchError) and error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            noun = "wheel" if file.is_wheel else "source archive"
            raise UnavailableError(f"the {noun} was not fetched: {error}") from None
        url = file.without_secrets().url
        raise RewriteError(f"cannot fetch {file.filename} from {url!r}: {error}") from None


def _verified_sha256(path: Path, expected: dict[str, str]) -> str:
    """Check a file's hashes, and return its SHA-256. A wrong hash raises `FetchError`.

    `expected` maps an algorithm's name to the hex digest that the file must have.
    """
    found = {algorithm: file_digest(path, algorithm) for algorithm in {*expected, "sha256"}}
    if any(found[algorithm] != digest for algorithm, digest in expected.items()):
        raise FetchError(f"it has the wrong hash: {found}, where {expected} was expected")
    return found["sha256"]
