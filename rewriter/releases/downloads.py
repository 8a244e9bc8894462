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
    """Several threads may fetch through one of these at once."""

    def __init__(self, session: IndexSession, store: Store) -> None:
        self._session = session
        self._store = store

    def fetch(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """The path of a wheel in the store. If `sha256` is given, the wheel must have that hash."""
        if sha256:
            return self._download(wheel, sha256)
        # The store finds a wheel by its hash. Where none is stated, a note keeps it for next time.
        shown = wheel.without_secrets()
        note_key = astuple(shown)
        path = None
        if not shown.url.startswith("file:"):  # A local file may be built anew under its old name.
            path = self._store.find_wheel(self._store.read_note(note_key))
        if path is None:
            path = self._download(wheel, sha256=None)
        self._store.write_note(note_key, path.stem)
        return path

    def _download(self, wheel: OfferedFile, sha256: str | None) -> Path:
        """Download with retries. A wheel that is too large is unavailable, which is no failure."""
        try:
            return self._session.attempt(lambda: self._download_once(wheel, sha256))
        except FetchError as error:
            if error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                raise UnavailableError(f"the wheel was not fetched: {error}") from None
            url = wheel.without_secrets().url
            raise RewriteError(f"cannot fetch {wheel.filename} from {url!r}: {error}") from None

    def _download_once(self, wheel: OfferedFile, sha256: str | None) -> Path:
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
