"""unearth's client, with what it lacks: retries, limits, and failures that hold no secrets."""

import io
import logging
import re
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import IO, Any, TypeVar

import httpx2
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient
from unearth.utils import get_netrc_auth

from rewriter.errors import RewriteError
from rewriter.releases.pip_settings import Settings

T = TypeVar("T")

_MOST_RETRIES = 2
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 60
_LEAST_BYTES_A_SECOND = 1024
_MAX_PAGE_BYTES = 64 * 2**20
_JSON = "application/vnd.pypi.simple.v1+json"
_FAULTS = {  # The first that fits is shown. The libraries' own messages may quote a URL.
    httpx2.HTTPStatusError: "it answers {error.response.status_code} {phrase}",
    httpx2.TimeoutException: "it stalled for {timeout:g} s",
    httpx2.ConnectError: "no connection: {error}",
    httpx2.NetworkError: "the answer was truncated",
    httpx2.RemoteProtocolError: "the answer was truncated",
    OSError: "{error}",
    Exception: "the request failed ({error.__class__.__name__})",
}

# These loggers quote URLs, headers and .netrc. Other users of the libraries are still logged.
_QUOTING = "httpx2 httpcore2.http11 unearth.auth unearth.collector unearth.evaluator unearth.utils"
_logged = ContextVar("logged", default=True)
for _name in _QUOTING.split():
    logging.getLogger(_name).addFilter(lambda record: _logged.get())


class TransportError(RewriteError):
    def __init__(self, problem: str, status: int | None = None) -> None:
        super().__init__(problem)
        self.status = status


class _Relay(httpx2.Client, httpx2.BaseTransport):
    """For trusted hosts, which unearth would reach without a proxy or a client certificate."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self.send(request, stream=True)


class Session(PyPIClient):
    def __init__(self, pip: Settings, urls: list[str]) -> None:
        self._pip, self._logins = pip, [url for url in urls if "@" in url]
        try:
            relay = _Relay(verify=pip.tls(verify=False), proxy=pip.proxy)
            super().__init__(
                trusted_hosts=pip.trusted_hosts,
                mounts={f"all://{host}": relay for host in pip.trusted_hosts},
                verify=pip.tls(verify=True),
                proxy=pip.proxy,
                auth=self._authorize,
                timeout=pip.timeout,
                follow_redirects=True,
            )
        except (ValueError, ImportError, httpx2.InvalidURL):
            raise RewriteError("cannot use pip's proxy or trusted-host") from None

    def attempt(self, action: Callable[[], T], tried: int = 0) -> T:
        """Do something that makes requests, unlogged, and again after a fault that may pass."""
        token = _logged.set(False)
        try:
            return action()
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
            answer = error.response if isinstance(error, httpx2.HTTPStatusError) else None
            status = answer.status_code if answer else 0
            busy = status == HTTPStatus.TOO_MANY_REQUESTS or httpx2.codes.is_server_error(status)
            may_pass = busy or isinstance(error, httpx2.TransportError)
            if may_pass and tried < min(self._pip.retries, _MOST_RETRIES):
                time.sleep(_pause(tried, answer.headers.get("Retry-After", "") if answer else ""))
                return self.attempt(action, tried + 1)
            text = next(text for kind, text in _FAULTS.items() if isinstance(error, kind))
            phrase = httpx2.codes.get_reason_phrase(status)
            text = text.format(error=error, phrase=phrase, timeout=self._pip.timeout)
            raise TransportError(text.strip(), status) from None
        finally:
            _logged.reset(token)

    def copy(self, url: str, sink: IO[bytes], limit: int, **options: Any) -> httpx2.Response:
        with self.stream("GET", url, **options) as response:
            deadline = time.monotonic() + self._pip.timeout
            for chunk in response.raise_for_status().iter_bytes():
                sink.write(chunk)
                if max(sink.tell(), int(response.headers.get("Content-Length", 0))) > limit:
                    problem = f"it is larger than the limit of {limit // 2**20} MiB"
                    raise TransportError(problem, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
                # A trickle would outlast any timeout on single reads.
                now, earned = time.monotonic(), len(chunk) / _LEAST_BYTES_A_SECOND
                if (deadline := min(deadline + earned, now + self._pip.timeout)) < now:
                    raise httpx2.ReadTimeout("a trickle")
        return response

    def get(self, url: Any, **options: Any) -> httpx2.Response:
        """A page for unearth, which would only log a bad status or an unknown content type."""
        answer = self.copy(url, page := io.BytesIO(), _MAX_PAGE_BYTES, **options)
        kind = _JSON if "json" in answer.headers.get("Content-Type", "") else "text/html"
        text, headers = page.getvalue().decode(errors="replace"), {"Content-Type": kind}
        if kind != _JSON:  # unearth overlooks a `data-yanked` without a value.
            text = re.sub(r"data-yanked(?!\s*=)", 'data-yanked=""', text)
        return httpx2.Response(HTTPStatus.OK, headers=headers, text=text, request=answer.request)

    def _authorize(self, request: httpx2.Request) -> httpx2.Request:
        # unearth would send the password of an HTTPS index over HTTP, and a lone token not at all.
        urls = [url for url in self._logins if url.startswith(f"{request.url.scheme}:")]
        if not get_netrc_auth(str(request.url)):
            urls = [re.sub(r"//([^:/]*)@", r"//\1:@", url) for url in urls]
        # Only the first step: the next would ask a keyring or the user.
        return next(MultiDomainBasicAuth(index_urls=urls).auth_flow(request))


def _pause(tried: int, retry_after: str) -> float:
    asked = float(retry_after) if retry_after.isdecimal() else 0
    with suppress(ValueError, OverflowError):
        asked = parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(max(asked, _FIRST_PAUSE_SECONDS * (1 << tried)), _LONGEST_PAUSE_SECONDS)
