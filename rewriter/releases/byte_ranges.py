"""HTTP requests for a range of a file's bytes, and the checks of their answers.

Only plain ranges such as "bytes=100-199" are asked for. Some servers refuse HEAD, and PyPI's CDN
refuses a suffix range ("bytes=-100"), so a file's size is learned by asking for its first byte.
Every request goes to the listed URL, since a signed URL that it redirects to may soon expire.
"""

import io
import re
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import IO

import httpx2

from rewriter.releases.faults import REQUEST_FAULTS, FetchError
from rewriter.releases.session import IndexSession

# What servers answer to a `Range` header that they do not like.
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.METHOD_NOT_ALLOWED,
    HTTPStatus.NOT_ACCEPTABLE,
    HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.NOT_IMPLEMENTED,
)


class RangeError(Exception):
    """A part of a file cannot be had, or is not right. Users never see it: the whole is fetched."""


@dataclass(frozen=True, order=True)
class Span:
    """The bytes of a file from `start` up to, and not including, `stop`."""

    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start


_FIRST_BYTE = Span(0, 1)


def measure_or_download(session: IndexSession, url: str, sink: IO[bytes], limit: int) -> int | None:
    """Ask for a file's first byte, to learn its size. Call this inside `session.attempt`.

    A server that takes ranges gives the size, which is returned. One that ignores them sends the
    whole file: that is written to `sink`, within `limit` bytes, and the result is None. One that
    refuses them, or answers wrongly, raises `RangeError`.
    """
    with session.stream("GET", url, headers=_headers(_FIRST_BYTE)) as response:
        if response.status_code in _REFUSALS:
            raise RangeError("the server refuses ranges")
        has_ignored_the_range = response.status_code != HTTPStatus.PARTIAL_CONTENT
        if has_ignored_the_range:
            session.receive(response, sink, limit)
            bytes_received = sink.tell()
            if bytes_received == _FIRST_BYTE.length:  # No wheel is that short.
                raise RangeError("the server has sent the range as if it were the whole file")
            return None
        size = _stated_size(response, _FIRST_BYTE)
        # The byte is not needed, but the connection is reused only after it has been read.
        with suppress(FetchError, *REQUEST_FAULTS):
            session.receive(response, io.BytesIO(), _FIRST_BYTE.length)
        return size


def read_span(session: IndexSession, url: str, span: Span, file_size: int) -> bytes:
    """Fetch a span of a file that must still have `file_size` bytes, or raise `RangeError`."""

    def read_once() -> bytes:
        body = io.BytesIO()
        with session.stream("GET", url, headers=_headers(span)) as response:
            response.raise_for_status()  # So that `attempt` waits for a busy server.
            if _stated_size(response, span) != file_size:
                raise RangeError("the file has changed its size")
            session.receive(response, body, span.length)
        return body.getvalue()

    try:
        content = session.attempt(read_once)
    except FetchError as error:
        raise RangeError(str(error)) from None
    if len(content) != span.length:
        raise RangeError("the answer is too short")
    return content


def _headers(span: Span) -> dict[str, str]:
    """The headers that ask for a span. HTTP names the last byte, so `Span(0, 10)` is "0-9"."""
    # If the server compressed the file, the range would count the compressed bytes.
    return {"Range": f"bytes={span.start}-{span.stop - 1}", "Accept-Encoding": "identity"}


def _stated_size(response: httpx2.Response, span: Span) -> int:
    """The whole file's size, from an answer's headers. `RangeError` unless they describe `span`.

    For `Span(0, 10)`, the header "Content-Range: bytes 0-9/5000" gives 5000.
    """
    is_partial = response.status_code == HTTPStatus.PARTIAL_CONTENT
    is_plain = response.headers.get("Content-Encoding", "identity") == "identity"
    expected = f"bytes {span.start}-{span.stop - 1}/" + r"(?P<size>[0-9]{1,18})"
    stated = re.fullmatch(expected, response.headers.get("Content-Range", ""))
    if not (is_partial and is_plain and stated):
        raise RangeError("the answer is not the range that was asked for")
    return int(stated["size"])
