"""The address of one package index, or of one of pip's find-links entries."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from unearth import Link

from rewriter.errors import RewriteError


@dataclass(frozen=True, repr=False)
class IndexLocation:
    """A place that lists the files of distributions.

    `url` may hold a password or a token, so messages use `str(location)`, which hides both.
    """

    url: str
    # A flat location is one page or folder for all files, as find-links is. Any other has a page
    # for each distribution.
    is_flat: bool
    # True for pip's extra-index-url and find-links. If such a location rejects the login, the
    # user gets a notice. From any other, that is an error.
    is_extra: bool

    @classmethod
    def parse(cls, setting: str, *, is_flat: bool = False, is_extra: bool = True) -> Self:
        """Make a location from a setting's value, which is a URL or a local path.

        A path becomes a `file:` URL. A malformed URL raises `RewriteError`.
        """
        if "://" in setting or setting.startswith("file:"):
            url = setting
        else:
            url = Path(os.path.abspath(os.path.expanduser(setting))).as_uri()
        location = cls(url, is_flat=is_flat, is_extra=is_extra)
        try:
            _ = urlsplit(url).port  # urlsplit checks the port only when it is read.
        except ValueError:
            raise RewriteError(f"the configured index {location} is not a URL") from None
        return location

    def __repr__(self) -> str:
        """The URL without its login and its query."""
        # Greedy, since people leave `@`, `/` and `#` in a password unescaped.
        without_login = re.sub(r"//.*(@|%40)", "//****@", self.url)
        without_query, _, _ = without_login.partition("?")
        return without_query

    @property
    def is_missing(self) -> bool:
        """Whether it is a local path that does not exist."""
        link = Link(self.url)
        return link.is_file and not link.file_path.exists()

    def page(self, distribution: str) -> Link:
        """The page or folder that lists a distribution's files."""
        parts = urlsplit(self.url)
        if not self.is_flat:
            parts = parts._replace(path=f"{parts.path.rstrip('/')}/{distribution}/")
        return Link(parts.geturl())
