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
_VARIABLE_ENTRY = re.compile(r"(?:([\w.-]+)=)?(\S+)")  # "URL" or "name=URL".


@dataclass(frozen=True)
class UvSettings:
    """The indexes that uv is configured with, by the role that each has."""

    # Asked one by one, before the default index.
    ahead: list[IndexLocation]
    # What stands in place of the usual index: one location, or none. None if that one stays.
    default: list[IndexLocation] | None
    # The only indexes of the distributions that `[tool.uv.sources]` ties to some.
    pinned: dict[str, list[IndexLocation]]

    @classmethod
    def read(cls) -> Self:
        """The settings that uv would have in the working directory."""
        path, tools = next(projects(), (Path(), {}))
        try:
            table = tools.get("uv", {})
            in_project = [_declared_index(entry, path.parent) for entry in table.get("index", [])]
            indexes = [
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
    """One `[[tool.uv.index]]`, or one entry of a variable."""

    name: str | None
    location: IndexLocation
    is_default: bool
    is_explicit: bool  # It serves only the distributions that are pinned to it.

    @property
    def is_asked_ahead(self) -> bool:
        return not self.is_default and not self.is_explicit


def _declared_index(entry: _Table, folder: Path) -> _DeclaredIndex:
    """The index that a `[[tool.uv.index]]` declares. A relative path starts at `folder`."""
    url = entry["url"]
    if "://" not in url:
        url = str(folder / url)
    location = IndexLocation.parse(
        _with_login(url, entry.get("name", "")),
        is_flat=entry.get("format") == "flat",
        # Behind a private index that refuses, a stranger's package of the same name would be read.
        is_extra=False,
    )
    return _DeclaredIndex(
        name=entry.get("name"),
        location=location,
        is_default=bool(entry.get("default")),
        is_explicit=bool(entry.get("explicit")),
    )


def _indexes_in_variable(variable: str, *, is_default: bool) -> list[_DeclaredIndex]:
    entries = _VARIABLE_ENTRY.findall(os.environ.get(variable, ""))
    return [
        _declared_index({"name": name, "url": url, "default": is_default}, Path())
        for name, url in entries
    ]


def _with_login(url: str, index_name: str) -> str:
    """The URL with the login of UV_INDEX_<NAME>_USERNAME and _PASSWORD, if either is set."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index_name).upper()
    username = quote(os.environ.get(f"{prefix}_USERNAME", ""), safe="")
    password = quote(os.environ.get(f"{prefix}_PASSWORD", ""), safe="")
    if not username and not password:
        return url
    login = f"{username}:{password}" if password else username
    return re.sub(r"^(https?://)([^/]*@)?", rf"\g<1>{login}@", url)


def _default_locations(indexes: list[_DeclaredIndex]) -> list[IndexLocation] | None:
    """What the first default index puts in place of the usual one. None if there is no default."""
    for index in indexes:
        if index.is_default:
            # An explicit default only takes the usual one away.
            return [] if index.is_explicit else [index.location]
    return None


def _pinned_locations(
    sources: _Table, indexes: list[_DeclaredIndex]
) -> dict[str, list[IndexLocation]]:
    """The indexes that `[tool.uv.sources]` names for each distribution, on this platform."""
    pinned: dict[str, list[IndexLocation]] = {}
    for distribution, given in sources.items():
        alternatives = given if isinstance(given, list) else [given]
        for source in alternatives:
            if "index" in source and _marker_holds(source):
                named = [index.location for index in indexes if index.name == source["index"]]
                pinned.setdefault(canonicalize_name(distribution), []).extend(named)
    return pinned


def _marker_holds(source: _Table) -> bool:
    return "marker" not in source or Marker(source["marker"]).evaluate()
