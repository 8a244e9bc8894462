"""A request that fails: whether and when to try it again, and how to word it without secrets."""

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx2

from rewriter.errors import RewriteError

# All that making a request and reading its answer can raise.
REQUEST_FAULTS = (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError)

# The bounds of the pause before a retry.
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60


class FetchError(RewriteError):
    """A page or a file could not be fetched. The message has no URL, which may hold a password."""

    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status  # The HTTP status that says why, if there is one.


def as_fetch_error(fault: Exception, timeout: float) -> FetchError:
    """Turn one of `REQUEST_FAULTS` into a `FetchError` that is safe to show.

    httpx's messages may quote a URL with its password, so most are replaced by fixed words. Only
    the message of a failed connection or an `OSError` is kept. `timeout` is the configured one, in
    seconds, and is used only in the message.
    """
    if isinstance(fault, httpx2.HTTPStatusError):
        status = fault.response.status_code
        phrase = httpx2.codes.get_reason_phrase(status)
        return FetchError(f"it answers {status} {phrase}".strip(), status)
    if isinstance(fault, httpx2.TimeoutException):
        return FetchError(f"it stalled for {timeout:g} s")
    if isinstance(fault, httpx2.ConnectError):
        return FetchError(f"no connection: {fault}".strip())
    if isinstance(fault, httpx2.NetworkError | httpx2.RemoteProtocolError):
        return FetchError("the answer was truncated")
    if isinstance(fault, OSError):
        return FetchError(str(fault).strip())
    return FetchError(f"the request failed ({type(fault).__name__})")


def is_transient(fault: Exception) -> bool:
    """Whether another try may succeed: the connection has failed, or the server is busy."""
    if isinstance(fault, httpx2.HTTPStatusError):
        status = fault.response.status_code
        return status == HTTPStatus.TOO_MANY_REQUESTS or httpx2.codes.is_server_error(status)
    return isinstance(fault, httpx2.TransportError)


def pause_after(fault: Exception, retries_made: int) -> float:
    """The seconds to wait before the next try: 0.25, then 0.5, then 1, and so on.

    If the server's Retry-After header asks for longer, that wins, up to a limit of a minute.
    """
    seconds = _FIRST_PAUSE_SECONDS * 2.0**retries_made
    if isinstance(fault, httpx2.HTTPStatusError):
        seconds = max(seconds, _seconds_asked(fault.response.headers.get("Retry-After", "")))
    return min(seconds, _LONGEST_PAUSE_SECONDS)


def _seconds_asked(retry_after: str) -> float:
    """The wait that a Retry-After header asks for, as a number or as a date. 0 if it is neither."""
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
