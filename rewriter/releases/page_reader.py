"""Fetches an index's pages for unearth, and keeps the file names that unearth drops.

unearth takes a file's name from the end of its URL. An index may serve a file from a URL such as
`/download/1234`, and state the name only in the JSON key `filename` or in a link's text.
"""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote, urljoin

import httpx2
from unearth import Link
from unearth.collector import IndexHTMLParser

from rewriter.releases.session import IndexSession

_ANY_ORIGIN = ("*", "*", "*")  # A scheme, a host and a port.


class PageReader:
    """Stands between unearth and the session, as unearth's `Fetcher`, for one location."""

    def __init__(self, session: IndexSession, *, allows_plain_http: bool) -> None:
        self._session = session
        self._allows_plain_http = allows_plain_http
        # Both are keyed by the file's absolute URL.
        self._json_names: dict[str, str] = {}
        self._link_texts: dict[str, str] = {}

    def iter_secure_origins(self) -> Iterable[tuple[str, str, str]]:
        """The origins that unearth may ask."""
        return [_ANY_ORIGIN] if self._allows_plain_http else self._session.iter_secure_origins()

    def head(self, url: str, **options: Any) -> httpx2.Response:
        return self._session.head(url, **options)

    def get(self, url: str, **options: Any) -> httpx2.Response:
        """Fetch a page, and remember the name that it states for each file."""
        page = self._session.get(url, **options)
        if "json" in page.headers["Content-Type"]:
            self._json_names |= _json_names(page)
        else:
            self._link_texts |= _link_texts(page)
        return page

    def possible_names(self, link: Link) -> list[str]:
        """What a linked file may be called, the most reliable name first.

        JSON's `filename` is binding. A link's text comes after the end of its URL, since pip and uv
        go by the URL, and a web server's listing may shorten the text.
        """
        paths = [
            self._json_names.get(link.url),
            unquote(link.parsed.path),
            self._link_texts.get(link.url),
        ]
        return [path.rpartition("/")[-1] for path in paths if path]


def _json_names(page: httpx2.Response) -> dict[str, str]:
    """The `filename` of each file on a JSON page, by the file's absolute URL."""
    page_url = str(page.url)
    return {
        urljoin(page_url, file["url"]): file["filename"]
        for file in page.json().get("files", [])
        if file.get("url") and isinstance(file.get("filename"), str)
    }


def _link_texts(page: httpx2.Response) -> dict[str, str]:
    """The text of each link on an HTML page, by the link's absolute URL."""
    parser = _LinkTextParser()
    parser.feed(page.text)
    base_url = parser.base_url or str(page.url)
    return {urljoin(base_url, href): text.strip() for href, text in parser.texts.items()}


class _LinkTextParser(IndexHTMLParser):
    """Collects the text between `<a>` and `</a>`. Of links with one `href`, the last counts."""

    def __init__(self) -> None:
        super().__init__()
        self.texts: dict[str, str] = {}  # By `href`.
        self._open_href: str | None = None  # None outside a link.

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        super().handle_starttag(tag, attrs)
        if tag == "a":
            self._open_href = dict(attrs).get("href")
            if self._open_href is not None:
                self.texts[self._open_href] = ""

    def handle_endtag(self, tag: str) -> None:
        if tag == "a":
            self._open_href = None

    def handle_data(self, data: str) -> None:
        if self._open_href is not None:
            self.texts[self._open_href] += data
