"""unearth's HTTP client, with what it lacks: retries, limits, and logs that hold no secrets."""

import io
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import IO, Any, TypeVar

import httpx2
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers import PyPIClient
from unearth.utils import get_netrc_auth

from rewriter.errors import RewriteError
from rewriter.releases import faults
from rewriter.releases.faults import FetchError
from rewriter.releases.pip_settings import PipSettings

T = TypeVar("T")

_MIB = 2**20
_MOST_RETRIES = 2
_LEAST_BYTES_A_SECOND = 1024
_MAX_PAGE_BYTES = 64 * _MIB
_JSON_PAGE = "application/vnd.pypi.simple.v1+json"

# These quote URLs, headers and .netrc. They are silenced only during our own requests, so that
# other users of the libraries are still logged.
_QUOTING_LOGGERS = (
    "httpx2",
    "httpcore2.http11",
    "unearth.auth",
    "unearth.collector",
    "unearth.evaluator",
    "unearth.utils",
)
_is_logged = ContextVar("is_logged", default=True)
for _logger in _QUOTING_LOGGERS:
    logging.getLogger(_logger).addFilter(lambda record: _is_logged.get())


@contextmanager
def _unlogged() -> Iterator[None]:
    """Silence the loggers that may quote a secret, in this thread alone."""
    token = _is_logged.set(False)
    try:
        yield
    finally:
        _is_logged.reset(token)


class _TrustedHostTransport(httpx2.Client, httpx2.BaseTransport):
    """A client that carries another client's requests to the hosts that pip trusts.

    unearth's own transport for those would use neither the proxy nor the client's certificate.
    """

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self.send(request, stream=True)


class _Deadline:
    """Ends a download that trickles, which would outlast any timeout on single reads.

    Each chunk earns time by its size, but no more than one timeout can be saved up.
    """

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._end = time.monotonic() + timeout

    def extend_or_raise(self, bytes_received: int) -> None:
        """Move the deadline by the time that a chunk has earned, and raise if it has passed."""
        now = time.monotonic()
        earned = bytes_received / _LEAST_BYTES_A_SECOND
        self._end = min(self._end + earned, now + self._timeout)
        if self._end < now:
            raise httpx2.ReadTimeout("a trickle")


class IndexSession(PyPIClient):
    """The connections to all indexes. Every request is to be made inside `attempt`."""

    def __init__(self, pip: PipSettings, index_urls: list[str]) -> None:
        """`index_urls` is read only for logins, as in "https://user:password@host/simple"."""
        self._pip = pip
        self._urls_with_login = [url for url in index_urls if "@" in url]
        try:
            # pip does not check the certificate of a trusted host.
            trusting = _TrustedHostTransport(verify=pip.tls_context(verify=False), proxy=pip.proxy)
            super().__init__(
                trusted_hosts=pip.trusted_hosts,
                mounts={f"all://{host}": trusting for host in pip.trusted_hosts},
                verify=pip.tls_context(verify=True),
                proxy=pip.proxy,
                auth=self._authorize,
                timeout=pip.timeout,
                follow_redirects=True,
            )
        except (ValueError, ImportError, httpx2.InvalidURL):
            # The error itself would quote the proxy's URL.
            raise RewriteError("cannot use pip's proxy or trusted-host") from None

    def attempt(self, action: Callable[[], T]) -> T:
        """Run a function that makes requests, and run it again after a fault that may pass.

        Nothing of it is logged, and a fault that stays is raised as a `FetchError`.
        """
        retries_allowed = min(self._pip.retries, _MOST_RETRIES)
        retries_made = 0
        while True:
            try:
                with _unlogged():
                    return action()
            except faults.REQUEST_FAULTS as fault:
                if retries_made >= retries_allowed or not faults.is_transient(fault):
                    raise faults.as_fetch_error(fault, self._pip.timeout) from None
                time.sleep(faults.pause_after(fault, retries_made))
                retries_made += 1

    def download(self, url: str, sink: IO[bytes], limit: int, **options: Any) -> httpx2.Response:
        """Write the body of an answer to `sink`, unless it is too slow or over `limit` bytes.

        The `options` are httpx's for a request, such as `headers`. The response that is returned
        is closed, and serves only for its headers and its request.
        """
        with self.stream("GET", url, **options) as response:
            response.raise_for_status()
            deadline = _Deadline(self._pip.timeout)
            for chunk in response.iter_bytes():
                sink.write(chunk)
                announced = int(response.headers.get("Content-Length", 0))
                if sink.tell() > limit or announced > limit:
                    problem = f"it is larger than the limit of {limit // _MIB} MiB"
                    raise FetchError(problem, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
                deadline.extend_or_raise(len(chunk))
        return response

    def get(self, url: Any, **options: Any) -> httpx2.Response:
        """Fetch an index's page. unearth calls this.

        unearth would only log a bad status or an unknown content type. So the first is raised
        here, and every page that is not JSON is handed over as HTML.
        """
        body = io.BytesIO()
        answer = self.download(url, body, _MAX_PAGE_BYTES, **options)
        text = body.getvalue().decode(errors="replace")
        if "json" in answer.headers.get("Content-Type", ""):
            content_type = _JSON_PAGE
        else:
            content_type = "text/html"
            # unearth overlooks a `data-yanked` without a value.
            text = re.sub(r"data-yanked(?!\s*=)", 'data-yanked=""', text)
        headers = {"Content-Type": content_type}
        return httpx2.Response(HTTPStatus.OK, headers=headers, text=text, request=answer.request)

    def _authorize(self, request: httpx2.Request) -> httpx2.Request:
        """Give a request the login that an index's URL or .netrc has for its host."""
        # Only URLs of the request's scheme: unearth would send an HTTPS index's password over HTTP.
        urls = [url for url in self._urls_with_login if url.startswith(f"{request.url.scheme}:")]
        if not get_netrc_auth(str(request.url)):
            # unearth would not send a lone token at all, so it gets an empty password:
            # "//token@host" becomes "//token:@host". A login in .netrc wins over a lone token.
            urls = [re.sub(r"//([^:/]*)@", r"//\1:@", url) for url in urls]
        # `auth_flow` is a generator that first yields the request with its login. It is not
        # resumed, since after a 401 it would ask a keyring or the user.
        return next(MultiDomainBasicAuth(index_urls=urls).auth_flow(request))
