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
from rewriter.releases.patience import Patience
from rewriter.releases.pip_settings import PipSettings

T = TypeVar("T")

_MIB = 2**20
_MOST_RETRIES = 2  # Even if pip's `retries` setting is higher.
_BRIEF_TIMEOUT_SECONDS = 3.0  # For `Patience.BRIEF`, unless pip's is shorter.
_LEAST_BYTES_A_SECOND = 1024  # A download that stays slower than this is ended.
_MAX_PAGE_BYTES = 64 * _MIB
_JSON_CONTENT_TYPE = "application/vnd.pypi.simple.v1+json"

# These loggers quote URLs, headers and .netrc. They are silenced only during our own requests, so
# that other users of the libraries are still logged.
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
    """An httpx client that serves `IndexSession` as its transport to pip's trusted hosts.

    unearth's own transport for such hosts would use neither the proxy nor the client's certificate.
    """

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return self.send(request, stream=True)


class _Deadline:
    """Ends a download that trickles, which would outlast any timeout on single reads.

    The deadline starts one timeout from now. Each KiB received moves it a second later, but never
    to more than one timeout from the present moment.
    """

    def __init__(self, request: httpx2.Request, timeout: float) -> None:
        self._request = request
        self._timeout = timeout
        self._end = time.monotonic() + timeout

    def extend_or_raise(self, bytes_received: int) -> None:
        """Extend the deadline for a chunk that has arrived, and raise if it has passed even so."""
        now = time.monotonic()
        extra_seconds = bytes_received / _LEAST_BYTES_A_SECOND
        self._end = min(self._end + extra_seconds, now + self._timeout)
        if self._end < now:
            raise httpx2.ReadTimeout("a trickle", request=self._request)


class IndexSession(PyPIClient):
    """The connections to all indexes. Every request is to be made inside `attempt`."""

    def __init__(self, pip: PipSettings, index_urls: list[str], patience: Patience) -> None:
        """Configure the client with pip's proxy, certificates, trusted hosts and timeout.

        `index_urls` is read only for logins, as in "https://user:password@host/simple".
        """
        self._pip = pip
        self._why_given_up: dict[bytes, str] = {}  # By host and port.
        self._urls_with_login = [url for url in index_urls if "@" in url]
        try:
            # pip does not check the certificate of a trusted host.
            unverified = _TrustedHostTransport(
                verify=pip.tls_context(verify=False), proxy=pip.proxy
            )
            super().__init__(
                trusted_hosts=pip.trusted_hosts,
                mounts={f"all://{host}": unverified for host in pip.trusted_hosts},
                verify=pip.tls_context(verify=True),
                proxy=pip.proxy,
                auth=self._authorize,
                event_hooks={"request": [self._refuse_if_out_of_patience]},
                follow_redirects=True,
            )
        except (ValueError, ImportError, httpx2.InvalidURL):
            # The error itself would quote the proxy's URL.
            raise RewriteError("cannot use pip's proxy or trusted-host") from None
        self.set_patience(patience)

    def set_patience(self, patience: Patience) -> None:
        """Choose the timeout and the retries of the requests from now on."""
        self._patience = patience
        if patience is Patience.FULL:
            self._timeout_seconds = self._pip.timeout
            self._retries_allowed = min(self._pip.retries, _MOST_RETRIES)
        else:
            self._timeout_seconds = min(self._pip.timeout, _BRIEF_TIMEOUT_SECONDS)
            self._retries_allowed = 0
        self.timeout = self._timeout_seconds

    def attempt(self, action: Callable[[], T]) -> T:
        """Call `action`, which makes requests, and return its result. Retry transient faults.

        The HTTP libraries' loggers are silenced meanwhile. A fault that is not transient, or that
        outlasts the retries, is raised as a `FetchError`.
        """
        retries_made = 0
        while True:
            try:
                with _unlogged():
                    return action()
            except faults.REQUEST_FAULTS as fault:
                if retries_made >= self._retries_allowed or not faults.is_transient(fault):
                    error = faults.as_fetch_error(fault, self._timeout_seconds)
                    self._note_unreachable_host(fault, str(error))
                    raise error from None
                time.sleep(faults.pause_after(fault, retries_made))
                retries_made += 1

    def download(self, url: str, sink: IO[bytes], limit: int, **options: Any) -> httpx2.Response:
        """Stream a URL's body into `sink`, an empty file or buffer.

        This raises for an error status, for a body that arrives too slowly, and for one of more
        than `limit` bytes. `options` go to httpx, as `headers=` does. The returned response is
        closed, so only its headers and its request can be used.
        """
        with self.stream("GET", url, **options) as response:
            self.receive(response, sink, limit)
        return response

    def receive(self, response: httpx2.Response, sink: IO[bytes], limit: int) -> None:
        """Write the body of a streamed response into `sink`. It raises as `download` does."""
        response.raise_for_status()
        deadline = _Deadline(response.request, self._timeout_seconds)
        for chunk in response.iter_bytes():
            sink.write(chunk)
            announced_size = int(response.headers.get("Content-Length", 0))
            if sink.tell() > limit or announced_size > limit:
                problem = f"it is larger than the limit of {limit // _MIB} MiB"
                # The server has not sent this status. It lets callers recognize the case.
                raise FetchError(problem, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            deadline.extend_or_raise(len(chunk))

    def get(self, url: Any, **options: Any) -> httpx2.Response:
        """Fetch an index's page for unearth, which calls this in place of httpx's `get`.

        unearth would only log an error status or an unknown content type, and find no files. So
        `download` raises for the status, and every page that is not JSON is labelled as HTML.
        """
        body = io.BytesIO()
        answer = self.download(url, body, _MAX_PAGE_BYTES, **options)
        text = body.getvalue().decode(errors="replace")
        if "json" in answer.headers.get("Content-Type", ""):
            content_type = _JSON_CONTENT_TYPE
        else:
            content_type = "text/html"
            # unearth overlooks a `data-yanked` attribute without a value, so it gets an empty one.
            text = re.sub(r"data-yanked(?!\s*=)", 'data-yanked=""', text)
        headers = {"Content-Type": content_type}
        return httpx2.Response(HTTPStatus.OK, headers=headers, text=text, request=answer.request)

    def _note_unreachable_host(self, fault: Exception, problem: str) -> None:
        """Note a host that has stalled or has taken no connection. `Patience.BRIEF` gives it up."""
        if isinstance(fault, httpx2.TimeoutException | httpx2.ConnectError):
            self._why_given_up[fault.request.url.netloc] = problem

    def _refuse_if_out_of_patience(self, request: httpx2.Request) -> None:
        """Raise `FetchError` if we are offline, or have given up the request's host.

        httpx calls this before it sends each request, also one that follows a redirect.
        """
        if request.url.scheme == "file":
            return
        if self._patience is Patience.OFFLINE:
            raise FetchError("rewriter is offline")
        if self._patience is Patience.FULL:
            self._why_given_up.pop(request.url.netloc, None)  # It gets another chance.
        elif request.url.netloc in self._why_given_up:
            raise FetchError(self._why_given_up[request.url.netloc])

    def _authorize(self, request: httpx2.Request) -> httpx2.Request:
        """Add to a request the login that an index's URL or .netrc has for its host, if any.

        httpx calls this for each request, as the client's `auth`.
        """
        logins = MultiDomainBasicAuth(index_urls=self._login_urls_for(request))
        # `auth_flow` is a generator that first yields the request with its login. It is not
        # resumed, since after a 401 it would ask a keyring or the user.
        return next(logins.auth_flow(request))

    def _login_urls_for(self, request: httpx2.Request) -> list[str]:
        """The indexes' URLs from which unearth may take a login. It picks by the request's host."""
        # Only URLs of the request's scheme: unearth would send an HTTPS index's password over HTTP.
        urls = [url for url in self._urls_with_login if url.startswith(f"{request.url.scheme}:")]
        # unearth ignores a login that has no password, as in "https://token@host". If .netrc has a
        # login for the host, that is as it should be. Otherwise the token gets an empty password.
        has_netrc_login = bool(get_netrc_auth(str(request.url)))
        if has_netrc_login:
            return urls
        return [re.sub(r"//([^:/]*)@", r"//\1:@", url) for url in urls]
