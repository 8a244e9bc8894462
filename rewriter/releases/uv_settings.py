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
        """The settings that uv would have in the working directory."""
        # The nearest pyproject.toml and its `[tool]` table, or no settings if there is none.
        path, tools = next(projects(), (Path(), {}))
        try:
            table = tools.get("uv", {})
            in_project = [
                _declared_index(declaration, path.parent) for declaration in table.get("index", [])
            ]
            indexes = [  # In uv's order: the variables win over the project.
                *_indexes_in_variable("UV_INDEX", is_default=False),
                *_indexes_in_variable("UV_DEFAULT_INDEX", is_default=True),
                *in_project,
            ]
            return cls(
                ahead=[index.location for index in indexes if index.is_asked_ahead],
                default=_default_locations(indexes),
                pinned=_pinned_locations(table.get("sources", {}), in_project),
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
    """The indexes in a variable such as "URL name=URL". One without a name gets the name ""."""
    names_and_urls = _NAME_AND_URL.findall(os.environ.get(variable, ""))
    return [
        _declared_index({"name": name, "url": url, "default": is_default}, Path())
        for name, url in names_and_urls
    ]


def _with_login(url: str, index_name: str) -> str:
    """The URL with the login that uv's environment variables give the index, if they give one.

    For "my-index" they are UV_INDEX_MY_INDEX_USERNAME and UV_INDEX_MY_INDEX_PASSWORD. If either is
    set, they replace the whole of any login in the URL. Only an HTTP or HTTPS URL is changed.

    An index without a name comes as "". That looks up UV_INDEX__USERNAME and UV_INDEX__PASSWORD,
    which are not normally set, so its URL stays as it is.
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
    """The value of `UvSettings.default`, which the first default index decides."""
    for index in indexes:
        if index.is_default:
            # An explicit index serves only what is pinned to it, so no main index is left.
            return [] if index.is_explicit else [index.location]
    return None


def _pinned_locations(
    sources: _Table, indexes: list[_DeclaredIndex]
) -> dict[str, list[IndexLocation]]:
    """The indexes that `[tool.uv.sources]` names for each distribution, on this platform.

    A source is a table such as `{ index = "name", marker = "..." }`, or a list of them. If its
    index is not declared, the distribution gets an empty list, so that no other index is asked.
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
