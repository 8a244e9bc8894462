"""The files of a project, as a page of an index lists them (PEP 503, 592 and 691)."""

import json
import posixpath
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urldefrag, urljoin, urlsplit

from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from unearth.collector import IndexHTMLParser

_HASHES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_SOURCE_ARCHIVES = (".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz")


class File(NamedTuple):
    url: str
    hashes: dict[str, str]
    yanked: bool

    @property
    def name(self) -> str:
        return posixpath.basename(unquote(urlsplit(self.url).path))

    def version(self, project: str) -> Version | None:
        """None unless this is a wheel or a source archive of that project."""
        name = self.name
        try:
            if name.endswith(".whl") and name.isprintable():
                owner, version, _, _ = parse_wheel_filename(name)
                return version if owner == project else None
            for suffix in filter(name.endswith, _SOURCE_ARCHIVES):
                start, _, end = name.removesuffix(suffix).rpartition("-")
                return Version(end) if canonicalize_name(start) == project else None
        except ValueError:
            pass
        return None


def parse(page: bytes, content_type: str, url: str) -> list[File]:
    """Raises `ValueError` for a page that is no listing."""
    if "json" in content_type:
        try:
            return [
                _file(urljoin(url, entry["url"]), entry.get("hashes") or {}, entry.get("yanked"))
                for entry in json.loads(page)["files"]
            ]
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError from error
    parser = IndexHTMLParser()
    parser.feed(page.decode(errors="replace"))
    base = urljoin(url, parser.base_url or "")
    return [
        _file(urljoin(base, anchor["href"]), {}, "data-yanked" in anchor)
        for anchor in parser.anchors
        if anchor.get("href")
    ]


def _file(link: str, hashes: dict[str, str], yanked: object) -> File:
    url, fragment = urldefrag(link)
    stated = dict(parse_qsl(fragment)) | hashes
    return File(url, {k: v.lower() for k, v in stated.items() if k in _HASHES}, bool(yanked))
