"""An index or a find-links entry, with its credentials kept apart from all that is shown."""

import os
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from rewriter.errors import RewriteError


class Location:
    def __init__(self, given: str, is_index: bool) -> None:
        self.is_index = is_index
        if "://" not in given and not given.startswith("file:"):
            given = Path(os.path.abspath(os.path.expanduser(given))).as_uri()
        # Greedy, since people leave `@`, `/` and `#` in a password unescaped.
        self._shown = re.sub(r"//.*(@|%40)", "//****@", given).partition("?")[0]
        try:
            parts = urlsplit(given)
            self._origin = _origin(given)
        except ValueError:
            raise RewriteError(f"pip is configured with {self}, which is not a URL") from None
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        self._credentials = None
        if parts.username is not None:
            self._credentials = unquote(parts.username), unquote(parts.password or "")

    def __repr__(self) -> str:
        return self._shown

    def credentials_for(self, url: str) -> tuple[str, str] | None:
        """An index may link to files on other hosts, which must not be sent its password."""
        return self._credentials if _origin(url) == self._origin else None


def local_path(url: str) -> Path | None:
    parts = urlsplit(url)
    return Path(url2pathname(parts.path)) if parts.scheme == "file" else None


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or {"http": 80, "https": 443}.get(parts.scheme)
