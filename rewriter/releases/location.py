"""The address of one package index, or of one of pip's find-links entries."""

import os
import re
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from unearth import Link

from rewriter.errors import RewriteError

# The statuses by which an index refuses a login, or the lack of one.
REFUSAL_STATUSES: frozenset[int] = frozenset({HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN})


@dataclass(frozen=True, repr=False)
class IndexLocation:
    """A place that lists the files of distributions.

    `url` may hold a password or a token, so messages use `str(location)`, which hides both.
    """

    url: str
    # A flat location is one page or folder for all files, as find-links is. Any other has a page
    # for each distribution.
    is_flat: bool
    # True if it is from uv's settings. Unlike pip, uv asks over plain HTTP, takes only a 404 for
    # "no such distribution", and stops at an index that has a page for it, even an empty one.
    follows_uv: bool = False
    # The error statuses after which the search goes on, with a notice.
    tolerated_statuses: frozenset[int] = frozenset()
    # Whether pip or uv is set to ask a keyring for the login, which rewriter never does.
    uses_keyring: bool = False
    # For an index of uv's that has a name, the variables that may hold its login.
    login_variables: tuple[str, ...] = ()
    # If a setting for this location cannot be followed, words that name it. Reaching the location
    # in a search is then an error.
    obstacle: str | None = None

    @classmethod
    def parse(cls, setting: str, *, is_flat: bool = False, folder: Path = Path()) -> Self:
        """Make a location from a setting's value, which is a URL or a local path.

        A path is counted from `folder`, and becomes a `file:` URL. A malformed URL raises
        `RewriteError`.
        """
        if "://" in setting or setting.startswith("file:"):
            url = setting
        else:
            url = Path(os.path.abspath(folder / os.path.expanduser(setting))).as_uri()
        location = cls(url, is_flat=is_flat)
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

    @property
    def login_places(self) -> str:
        """Where its login is looked for, in words."""
        if self.login_variables:
            return f"{' and '.join(self.login_variables)}, its URL or .netrc"
        return "its URL or .netrc"

    def explain(self, fault: str, status: int | None) -> str:
        """The words for a failed request, with a hint if the status shows that a login failed."""
        if status in REFUSAL_STATUSES and self.uses_keyring:
            return (
                f"{fault} (keyring-provider is set, but rewriter asks no keyring: "
                f"a login is read from {self.login_places})"
            )
        if status in REFUSAL_STATUSES:
            return f"{fault} (a login is read from {self.login_places})"
        return fault

    def means_not_found(self, status: int | None) -> bool:
        """Whether an error status from this location says that it lacks a distribution."""
        if self.is_flat:
            return False  # Its one page is for all distributions, so the address must be wrong.
        if status == HTTPStatus.GONE:
            return not self.follows_uv
        return status == HTTPStatus.NOT_FOUND

    def has_page(self, distribution: str) -> bool:
        """For a location that answered without an error, whether it has the distribution's page.

        A flat location has no page for one distribution, and a local folder may lack it.
        """
        page = self.page(distribution)
        is_missing_locally = page.is_file and not page.file_path.exists()
        return not self.is_flat and not is_missing_locally

    def page(self, distribution: str) -> Link:
        """The page or folder that lists a distribution's files."""
        parts = urlsplit(self.url)
        if not self.is_flat:
            parts = parts._replace(path=f"{parts.path.rstrip('/')}/{distribution}/")
        return Link(parts.geturl())
