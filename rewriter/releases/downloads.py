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
    """Downloads wheels into the store. Several threads may share an instance."""

    def __init__(self, session: IndexSession, store: Store) -> None:
        self._session = session
        self._store = store

    def fetch(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Get a wheel into the store, and return its path there.

        `sha256` is the hash that the wheel must have. If it is given, the wheel is always
        downloaded, since the caller has already looked for that hash in the store. If it is None,
        the hash of each download is saved, so that a later run can find the wheel in the store.
        """
        if sha256:
            return self._download(wheel, sha256)
        without_secrets = wheel.without_secrets()
        store_key = astuple(without_secrets)
        path = None
        is_remote = not without_secrets.url.startswith("file:")
        # Only a remote wheel is reused. A local one may have been rebuilt under the same name.
        if is_remote:
            earlier_sha256 = self._store.read_json(store_key)
            path = self._store.find_wheel(earlier_sha256)
        if path is None:
            path = self._download(wheel, sha256=None)
        self._store.write_json(store_key, path.stem)  # The store names a wheel by its SHA-256.
        return path

    def _download(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Download a wheel into the store, with retries, and return its path.

        A wheel over the size limit raises `UnavailableError`, which callers can report as one
        release's outcome. Any other failure of the download raises a plain `RewriteError`.
        """
        try:
            return self._session.attempt(lambda: self._download_once(wheel, sha256))
        except FetchError as error:
            # `IndexSession.download` gives this status to what is over the limit.
            if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise UnavailableError(f"the wheel was not fetched: {error}") from None
            url = wheel.without_secrets().url
            raise RewriteError(f"cannot fetch {wheel.filename} from {url!r}: {error}") from None

    def _download_once(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Download to a scratch file, and move that into the store if it passes the checks.

        The file must be a zip archive, and have the hashes that the index states. `sha256`, if
        given, takes the place of the index's SHA-256.
        """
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
    """Check a file's hashes, and return its SHA-256. A wrong hash raises `FetchError`.

    `expected` maps an algorithm's name to the hex digest that the file must have.
    """
    found = {algorithm: file_digest(path, algorithm) for algorithm in {*expected, "sha256"}}
    if any(found[algorithm] != digest for algorithm, digest in expected.items()):
        raise FetchError(f"it has the wrong hash: {found}, where {expected} was expected")
    return found["sha256"]
