"""A file on a server, which zipfile can read as if it lay on disk.

Why not remotezip or zipwire? Both ask the server anew for each member, so a glob over 400 modules
would take 400 requests where one span covers them. And neither has the retries, limits and
silenced logs of `session.py`, so the requests would still be ours. That leaves them only this class
to replace, since zipfile reads the format.
"""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rewriter.releases.byte_ranges import RangeError, Span
from rewriter.releases.limits import MIB

MAX_SPAN_BYTES = 128 * MIB  # Spans are held in memory, so more than this is not asked for.


class RemoteFile(io.BufferedIOBase):
    """A read-only, seekable file that fetches what is read from it, unless it has that already."""

    def __init__(self, size: int, fetch: Callable[[Span, int], bytes]) -> None:
        """`fetch(span, size)` requests a span from the server, or raises `RangeError`."""
        self.size = size
        self.fetched: dict[Span, bytes] = {}  # `PartialDownloads` saves and restores these.
        self._fetch = fetch
        self._position = 0

    def load(self, span: Span) -> bytes:
        """The bytes of a span. They cost one request, unless they lie within a fetched span.

        If 100-200 has been fetched, then 120-150 is the slice [20:50] of its content.
        """
        for known, content in self.fetched.items():
            if known.start <= span.start and span.stop <= known.stop:
                offset = span.start - known.start
                return content[offset : offset + span.length]
        if span.length > MAX_SPAN_BYTES:
            raise RangeError("the span is too long")
        self.fetched[span] = self._fetch(span, self.size)
        return self.fetched[span]

    @contextmanager
    def holding(self, spans: list[Span]) -> Iterator[None]:
        """Fetch the spans, and keep them in memory only until the `with` block ends."""
        fetched_before = dict(self.fetched)
        try:
            for span in spans:
                self.load(span)
            yield
        finally:
            self.fetched = fetched_before

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or size < 0:  # As for any file, that asks for all the rest.
            size = self.size
        stop = min(self._position + size, self.size)
        if stop <= self._position:
            return b""
        content = self.load(Span(self._position, stop))
        self._position = stop
        return content

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}
        position = origins[whence] + offset
        if position < 0:
            raise OSError(errno.EINVAL, "a position before the start of the file")
        self._position = position
        return position

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position
