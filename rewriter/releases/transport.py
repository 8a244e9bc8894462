"""Reading a URL as pip would, with every failure in one line that holds no credentials."""

import os
import ssl
import time
from typing import IO, NamedTuple

import httpx2
from unearth import Link
from unearth.collector import is_secure_origin
from unearth.fetchers import PyPIClient
from unearth.utils import get_netrc_auth

from rewriter.errors import RewriteError
from rewriter.releases.location import Location
from rewriter.releases.pip_settings import Settings

_MOST_RETRIES = 2
_LEAST_BYTES_A_SECOND = 1024
_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1, */*;q=0.01"


class TransportError(RewriteError):
    def __init__(self, problem: str, status: int | None = None, passing: bool = False) -> None:
        super().__init__(problem)
        self.status = status
        self.passing = passing  # Whether another try may succeed.


class TooLargeError(TransportError):
    pass


class Answer(NamedTuple):
    url: str  # After redirections.
    content_type: str


class Transport:
    """Several threads may use it at once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        proxy = settings.proxy
        try:
            self._client = PyPIClient(
                trusted_hosts=settings.trusted_hosts,
                verify=_tls(settings),
                proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
                timeout=settings.timeout,
                follow_redirects=True,
                headers={"Accept": _ACCEPT},
            )
        except OSError as error:
            raise RewriteError(f"cannot load pip's cert or client-cert: {error}") from None
        except (ValueError, ImportError, httpx2.InvalidURL):
            raise RewriteError("cannot use the proxy that pip is configured with") from None

    def close(self) -> None:
        self._client.close()

    def trusts(self, location: Location) -> bool:
        return is_secure_origin(self._client, Link(location.url))  # type: ignore[arg-type]

    def copy(self, url: str, location: Location, sink: IO[bytes], limit: int) -> Answer:
        """Write what is at `url`, to which `location` led, into `sink`."""
        for attempt in range(min(self._settings.retries, _MOST_RETRIES)):
            try:
                return self._copy(url, location, sink, limit)
            except TransportError as error:
                if not error.passing:
                    raise
                time.sleep(0.25 * 2**attempt)
        return self._copy(url, location, sink, limit)

    def _copy(self, url: str, location: Location, sink: IO[bytes], limit: int) -> Answer:
        sink.seek(0)
        sink.truncate()
        try:
            auth = location.credentials_for(url) or get_netrc_auth(url)
            with self._client.stream("GET", url, auth=auth) as response:
                if not response.is_success:
                    status = response.status_code
                    said = f"it answers {status} {httpx2.codes.get_reason_phrase(status)}"
                    raise TransportError(said.strip(), status, status == 429 or status >= 500)
                self._drain(response, sink, limit)
                return Answer(str(response.url), response.headers.get("Content-Type", ""))
        except httpx2.TimeoutException:
            raise TransportError(f"it stalled for {self._settings.timeout:g} s") from None
        except httpx2.ConnectError as error:
            raise TransportError(f"no connection: {error}", passing=True) from None
        except (httpx2.NetworkError, httpx2.RemoteProtocolError):
            raise TransportError("the answer was truncated", passing=True) from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            # The message may quote a URL.
            raise TransportError(f"the request failed ({type(error).__name__})") from None

    def _drain(self, response: httpx2.Response, sink: IO[bytes], limit: int) -> None:
        size, deadline = 0, time.monotonic() + self._settings.timeout
        announced = int(response.headers.get("Content-Length", 0))
        for chunk in response.iter_bytes():
            size += len(chunk)
            if max(size, announced) > limit:
                raise TooLargeError(f"it is larger than the limit of {limit // 2**20} MiB")
            # A trickle would outlast any timeout on single reads.
            now = time.monotonic()
            deadline += len(chunk) / _LEAST_BYTES_A_SECOND
            deadline = min(deadline, now + self._settings.timeout)
            if now > deadline:
                raise TransportError("it stalled, at less than 1 KiB a second")
            sink.write(chunk)


def _tls(settings: Settings) -> ssl.SSLContext:
    variables = map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))
    bundle = os.path.expanduser(next(filter(None, (settings.cert, *variables)), ""))
    if os.path.isdir(bundle):
        context = ssl.create_default_context(capath=bundle)
    else:
        context = (
            ssl.create_default_context(cafile=bundle) if bundle else httpx2.create_ssl_context()
        )
    if settings.client_cert:
        context.load_cert_chain(os.path.expanduser(settings.client_cert))
    return context
