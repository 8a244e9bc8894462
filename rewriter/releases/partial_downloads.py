"""Opening a wheel without downloading all of it, where its server and its size allow that."""

import functools
from collections.abc import Callable
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.releases import downloads
from rewriter.releases.byte_ranges import RangeError, Span, read_span
from rewriter.releases.downloads import Downloads, store_key
from rewriter.releases.offers import OfferedFile
from rewriter.releases.remote_file import RemoteFile
from rewriter.releases.remote_wheel import RemoteWheel, identity_key
from rewriter.releases.session import IndexSession
from rewriter.releases.store import Store
from rewriter.releases.wheel import Wheel

_SMALL_WHEEL_BYTES = 256 * 2**10  # Up to this size, one download is quicker than several ranges.
# A wheel's *tail* has its RECORD and its table of contents. In a wheel of Python files, those take
# about 3% of it. So that much is asked for first, within these bounds.
_TAIL_SHARE = 0.03
_LEAST_TAIL_BYTES = 16 * 2**10
_MOST_TAIL_BYTES = 512 * 2**10


class PartialDownloads:
    """Opens wheels by range requests, and saves what that takes, so that a later run needs none."""

    def __init__(self, session: IndexSession, store: Store, whole_downloads: Downloads) -> None:
        self._session = session
        self._store = store
        self._whole_downloads = whole_downloads

    def open(
        self, wheel: OfferedFile, open_whole: Callable[[], Wheel], whole_limit: int | None
    ) -> Wheel:
        """Open a wheel on a server: in parts if possible, and else by calling `open_whole`.

        Opening reads the wheel's *tail*: its last bytes, which list its files. What that has
        fetched is saved, so that a later run opens the same wheel without a request.
        """
        saved_file = self._saved_file(wheel)
        file = saved_file or self._file_with_tail(wheel, whole_limit)
        if file is None:
            return open_whole()
        try:
            remote_wheel = RemoteWheel(file, wheel.filename, self._store, open_whole)
        except (RangeError, RewriteError):
            # The ranges may be at fault. If the wheel itself is, `open_whole` raises the error.
            return open_whole()
        if saved_file is None:
            self._save_file(wheel, file)
        return remote_wheel

    def open_stored(self, path: Path, filename: str) -> Wheel:
        """Open a wheel that the store has whole, under a path that is named by its SHA-256.

        Results are cached by a wheel's identity. So if an earlier run began to read this wheel in
        parts, it keeps the identity that it had then.
        """
        sha256 = path.stem
        earlier_identity = self._store.read_json(identity_key(sha256))
        return Wheel(path, filename, identity=earlier_identity or sha256)

    def _file_with_tail(self, wheel: OfferedFile, whole_limit: int | None) -> RemoteFile | None:
        """Ask the server for a wheel's size and its tail. None if it is to be taken whole."""
        size = self._whole_downloads.measure_or_fetch(wheel, whole_limit)
        if size is None:  # The server takes no ranges.
            return None
        if size <= _SMALL_WHEEL_BYTES:
            return None
        if size > downloads.MAX_DOWNLOAD_BYTES:  # The download will refuse it, and say why.
            return None
        file = self._empty_file(wheel, size)
        try:
            file.load(_likely_tail(size))
        except RangeError:
            return None
        return file

    def _empty_file(self, wheel: OfferedFile, size: int) -> RemoteFile:
        """A `RemoteFile` for the wheel's URL, of which nothing has been fetched yet."""
        return RemoteFile(size, functools.partial(read_span, self._session, wheel.url))

    def _save_file(self, wheel: OfferedFile, file: RemoteFile) -> None:
        """Save a file's size and its fetched spans, as `[size, [[start, stop, sha256], ...]]`.

        Each span's bytes become a piece in the store, which is found again by that SHA-256.
        """
        rows = []
        for span, content in file.fetched.items():
            sha256 = self._store.keep_piece(content)
            rows.append([span.start, span.stop, sha256])
        self._store.write_json(_spans_key(wheel), [file.size, rows])

    def _saved_file(self, wheel: OfferedFile) -> RemoteFile | None:
        """A `RemoteFile` with the spans that an earlier run has fetched and saved.

        None if no run has opened this wheel in parts, or if one of the spans has been evicted.
        """
        saved = self._store.read_json(_spans_key(wheel))
        if saved is None:
            return None
        size, rows = saved
        file = self._empty_file(wheel, size)
        for start, stop, sha256 in rows:
            content = self._store.read_piece(sha256)
            if content is None:
                return None
            file.fetched[Span(start, stop)] = content
        return file


def _spans_key(wheel: OfferedFile) -> tuple[object, ...]:
    """The key under which the store has a wheel's size and its saved spans."""
    # It has the URL and not only the stated hash, which another index could claim for its own file.
    return ("spans", *store_key(wheel))


def _likely_tail(file_size: int) -> Span:
    """The last bytes of a wheel that probably hold its RECORD and its table of contents."""
    estimate = int(file_size * _TAIL_SHARE)
    length = max(_LEAST_TAIL_BYTES, min(estimate, _MOST_TAIL_BYTES))
    return Span(file_size - length, file_size)
