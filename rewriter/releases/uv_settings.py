"""Where uv would look for packages, by its variables and the nearest pyproject.toml."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from rewriter.errors import RewriteError
from rewriter.loading.configuration import projects
from rewriter.releases.location import IndexLocation

_Table = dict[str, Any]  # As it was read from TOML, and so of any shape.
_NAME_AND_URL = re.compile(r"(?:([\w.-]+)=)?(\S+)")  # "URL" or "name=URL".


@dataclass(frozen=True)
class UvSettings:
    """The indexes that uv is configured with, by the role that each has."""

    # Asked one by one, before the default index.
    ahead: list[IndexLocation]
    # What replaces pip's main index. None leaves that in place, [location] replaces it, and []
    # removes it.
    default: list[IndexLocation] | None
    # The only indexes of the distributions that `[tool.uv.sources]` ties to some.
    pinned: dict[str, list[IndexLocation]]

    @classmethod
    def read(cls) -> Self:
        """Read the indexes from UV_INDEX, UV_DEFAULT_INDEX and the nearest pyproject.toml."""
        # `projects` yields the path and the `[tool]` table of each pyproject.toml, nearest first.
        path, tool_table = next(projects(), (Path(), {}))
        try:
            uv_table = tool_table.get("uv", {})
            in_project = [
                _declared_index(declaration, path.parent)
                for declaration in uv_table.get("index", [])
            ]
            indexes = [  # In uv's order: the variables win over the project.
                *_indexes_in_variable("UV_INDEX", is_default=False),
                *_indexes_in_variable("UV_DEFAULT_INDEX", is_default=True),
                *in_project,
            ]
            return cls(
                ahead=[index.location for index in indexes if index.is_asked_ahead],
                default=_default_locations(indexes),
                pinned=_pinned_locations(uv_table.get("sources", {}), in_project),
            )
        except (ValueError, KeyError, TypeError, AttributeError):
            # The error itself might quote a value, and with it a password.
            raise RewriteError(
                f"cannot read uv's indexes from {path}: each is a [[tool.uv.index]] with a url"
            ) from None


@dataclass(frozen=True)
class _DeclaredIndex:
    """One `[[tool.uv.index]]`, or one URL in UV_INDEX or UV_DEFAULT_INDEX."""

    name: str | None
    location: IndexLocation
    is_default: bool
    is_explicit: bool  # It serves only the distributions that are pinned to it.

    @property
    def is_asked_ahead(self) -> bool:
        return not self.is_default and not self.is_explicit


def _declared_index(declaration: _Table, folder: Path) -> _DeclaredIndex:
    """The index that a `[[tool.uv.index]]` declares. A relative path starts at `folder`."""
    url = declaration["url"]
    if "://" not in url:
        url = str(folder / url)
    location = IndexLocation.parse(
        _with_login(url, declaration.get("name", "")),
        is_flat=declaration.get("format") == "flat",
        # A rejected login must be an error. Going on to the next index could find a stranger's
        # package with the name of a private one.
        is_extra=False,
    )
    return _DeclaredIndex(
        name=declaration.get("name"),
        location=location,
        is_default=bool(declaration.get("default")),
        is_explicit=bool(declaration.get("explicit")),
    )


def _indexes_in_variable(variable: str, *, is_default: bool) -> list[_DeclaredIndex]:
    """Parse an environment variable that lists indexes, as in "URL name=URL".

    An index without a name gets the name "". `is_default` marks each as uv's default index.
    """
    names_and_urls = _NAME_AND_URL.findall(os.environ.get(variable, ""))
    return [
        _declared_index({"name": name, "url": url, "default": is_default}, Path())
        for name, url in names_and_urls
    ]


def _with_login(url: str, index_name: str) -> str:
    """Put into an index's URL the login that uv's environment variables give it, if any.

    For "my-index" the variables are UV_INDEX_MY_INDEX_USERNAME and UV_INDEX_MY_INDEX_PASSWORD. If
    either is set, any login already in the URL is replaced. Only an HTTP or HTTPS URL is changed.

    `index_name` is "" for an index without a name. Its variables, such as UV_INDEX__USERNAME, are
    not normally set, so its URL stays as it is.
    """
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index_name).upper()
    username = quote(os.environ.get(f"{prefix}_USERNAME", ""), safe="")
    password = quote(os.environ.get(f"{prefix}_PASSWORD", ""), safe="")
    if not username and not password:
        return url
    login = f"{username}:{password}" if password else username
    # The first group is the scheme, which is kept. The second is the old login, if there is one.
    return re.sub(r"^(https?://)([^/]*@)?", rf"\g<1>{login}@", url)


def _default_locations(indexes: list[_DeclaredIndex]) -> list[IndexLocation] | None:
    """What replaces pip's main index, by the first of uv's indexes that is marked as default.

    The result is `[location]` to replace it, `[]` to remove it, or None to leave it in place.
    """
    for index in indexes:
        if index.is_default:
            # An explicit index serves only what is pinned to it, so no main index is left.
            return [] if index.is_explicit else [index.location]
    return None


def _pinned_locations(
    sources: _Table, indexes: list[_DeclaredIndex]
) -> dict[str, list[IndexLocation]]:
    """For each distribution that `[tool.uv.sources]` ties to indexes, their locations.

    An entry of `sources` is a table such as `{ index = "name", marker = "..." }`, or a list of such
    tables. A table whose marker is false on this platform is skipped. An index name that is not in
    `indexes` adds no location, but still pins the distribution, so that no other index is asked.
    """
    pinned: dict[str, list[IndexLocation]] = {}
    for distribution, one_or_several in sources.items():
        alternatives = one_or_several if isinstance(one_or_several, list) else [one_or_several]
        for source in alternatives:
            if "index" in source and _marker_holds(source):
                named = [index.location for index in indexes if index.name == source["index"]]
                pinned.setdefault(canonicalize_name(distribution), []).extend(named)
    return pinned


def _marker_holds(source: _Table) -> bool:
    return "marker" not in source or Marker(source["marker"]).evaluate()
