"""An index or a find-links entry. It is shown without its credentials and its query."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

from unearth import Link

from rewriter.errors import RewriteError


class Location:
    def __init__(self, given: str, *, is_flat: bool = False, is_extra: bool = True) -> None:
        """An extra one is among several that are asked together, and may refuse."""
        self.is_flat, self.is_extra = is_flat, is_extra
        is_url = "://" in given or given.startswith("file:")
        self.url = given if is_url else Path(os.path.abspath(os.path.expanduser(given))).as_uri()
        try:
            self._parts = urlsplit(self.url)
            _ = self._parts.port  # urlsplit checks the port only when it is read.
        except ValueError:
            raise RewriteError(f"the configured index {self} is not a URL") from None

    def __repr__(self) -> str:
        # Greedy, since people leave `@`, `/` and `#` in a password unescaped.
        return re.sub(r"//.*(@|%40)", "//****@", self.url).partition("?")[0]

    @property
    def is_missing(self) -> bool:
        return (link := Link(self.url)).is_file and not link.file_path.exists()

    def page(self, name: str) -> Link:
        path = self._parts.path if self.is_flat else f"{self._parts.path.rstrip('/')}/{name}/"
        return Link(self._parts._replace(path=path).geturl())
