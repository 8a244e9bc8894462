"""Downloads of wheels into the store, each within a limit and checked against its hashes."""

import zipfile
from dataclasses import astuple
from http import HTTPStatus
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.releases.faults import FetchError
from rewriter.releases.offers import OfferedFile
from rewriter.releases.session import IndexSession
from rewriter.releases.store import Store, file_digest
from rewriter.releases.wheel import UnavailableError

MAX_DOWNLOAD_BYTES = 2 * 2**30


class Downloads:
    """Downloads wheels into the store. Several threads may use one of these at once."""

    def __init__(self, session: IndexSession, store: Store) -> None:
        self._session = session
        self._store = store

    def fetch(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """The path of a wheel in the store.

        With `sha256`, the wheel is downloaded and must have that hash: `Index.fetch` has looked in
        the store already. Without, the hash of an earlier download may still find it there.
        """
        if sha256:
            return self._download(wheel, sha256)
        shown = wheel.without_secrets()
        store_key = astuple(shown)
        path = None
        if not shown.url.startswith("file:"):  # A local file may be built anew under its old name.
            earlier_sha256 = self._store.read_json(store_key)
            path = self._store.find_wheel(earlier_sha256)
        if path is None:
            path = self._download(wheel, sha256=None)
        self._store.write_json(store_key, path.stem)  # The store names a wheel by its SHA-256.
        return path

    def _download(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Download with retries. A wheel that is too large is unavailable, which is no failure."""
        try:
            return self._session.attempt(lambda: self._download_once(wheel, sha256))
        except FetchError as error:
            # `IndexSession.download` gives this status to what is over the limit.
            if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise UnavailableError(f"the wheel was not fetched: {error}") from None
            url = wheel.without_secrets().url
            raise RewriteError(f"cannot fetch {wheel.filename} from {url!r}: {error}") from None

    def _download_once(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Download to a scratch file, and move that into the store if it passes the checks."""
        path = self._store.scratch_path()
        with path.open("xb") as sink:
            self._session.download(wheel.url, sink, MAX_DOWNLOAD_BYTES)
        if not zipfile.is_zipfile(path):
            raise FetchError("it is truncated, or no wheel")
        expected = dict(wheel.hashes)
        if sha256:
            expected["sha256"] = sha256
        return self._store.keep_wheel(path, _verified_sha256(path, expected))


def _verified_sha256(path: Path, expected: dict[str, str]) -> str:
    """The SHA-256 of a file, which must have the digest that is expected for each algorithm."""
    found = {algorithm: file_digest(path, algorithm) for algorithm in {*expected, "sha256"}}
    if any(found[algorithm] != digest for algorithm, digest in expected.items()):
        raise FetchError(f"it has the wrong hash: {found}, where {expected} was expected")
    return found["sha256"]
