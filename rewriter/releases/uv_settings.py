"""Where uv would look for packages, from its variables and the nearest pyproject.toml."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.markers import Marker
from packaging.utils import canonicalize_name

from rewriter.errors import RewriteError
from rewriter.loading.configuration import projects
from rewriter.releases.location import Location


class Settings:
    def __init__(self) -> None:
        path, tools = next(projects(), (Path(), {}))
        try:
            table = tools.get("uv", {})
            declared = [(i, _location(i, path.parent)) for i in table.get("index", [])]
            indexes = [*_given("UV_INDEX"), *_given("UV_DEFAULT_INDEX", default=True), *declared]
            self.ahead = [at for i, at in indexes if not (i.get("default") or i.get("explicit"))]
            # An explicit default only takes the usual one away.
            defaults = ([] if i.get("explicit") else [at] for i, at in indexes if i.get("default"))
            self.default = next(defaults, None)
            self.pinned: dict[str, list[Location]] = {}
            for name, pins in table.get("sources", {}).items():
                for pin in pins if isinstance(pins, list) else [pins]:
                    if "index" in pin and ("marker" not in pin or Marker(pin["marker"]).evaluate()):
                        named = [at for i, at in declared if i.get("name") == pin["index"]]
                        self.pinned.setdefault(canonicalize_name(name), []).extend(named)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise RewriteError(
                f"cannot read uv's indexes from {path}: each is a [[tool.uv.index]] with a url"
            ) from None


def _given(variable: str, default: bool = False) -> list[tuple[dict[str, Any], Location]]:
    entries = re.findall(r"(?:([\w.-]+)=)?(\S+)", os.environ.get(variable, ""))
    indexes = [{"name": name, "url": url, "default": default} for name, url in entries]
    return [(index, _location(index, Path())) for index in indexes]


def _location(index: dict[str, Any], folder: Path) -> Location:
    url = index["url"] if "://" in index["url"] else str(folder / index["url"])
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
    login = [quote(os.environ.get(f"{prefix}_{part}", ""), "") for part in ("USERNAME", "PASSWORD")]
    if any(login):
        url = re.sub(r"^(https?://)([^/]*@)?", rf"\g<1>{':'.join(login).rstrip(':')}@", url)
    # Behind a private index that refuses, a stranger's package of the same name would be checked.
    return Location(url, is_flat=index.get("format") == "flat", is_extra=False)
