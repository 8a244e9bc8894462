"""Where pip would look for packages, from its files and variables. pip itself is not needed."""

import configparser
import os
import sys
from pathlib import Path
from typing import NamedTuple

import platformdirs
from unearth import PackageFinder

from rewriter.errors import RewriteError

_SECTIONS = ("global", "download", "install")  # The last one wins.
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = ("1", "y", "yes", "t", "true", "on")


class Settings(NamedTuple):
    indexes: list[str]
    find_links: list[str]
    trusted_hosts: list[str]
    cert: str | None
    client_cert: str | None
    proxy: str | None
    timeout: float
    retries: int


def read() -> Settings:
    values = _values()
    indexes = [values.get("index-url") or PackageFinder().sources[0]["url"]]
    indexes += values.get("extra-index-url", "").split()
    try:
        timeout, retries = float(values.get("timeout", 15)), int(values.get("retries", 5))
    except ValueError:
        timeout = retries = -1
    if not 0 < timeout < 1e9 or retries < 0:
        raise RewriteError("pip's timeout must be a positive number, and its retries a count")
    return Settings(
        indexes=[] if values.get("no-index", "").lower() in _TRUE else indexes,
        find_links=values.get("find-links", "").split(),
        trusted_hosts=values.get("trusted-host", "").split(),
        cert=values.get("cert"),
        client_cert=values.get("client-cert"),
        proxy=values.get("proxy"),
        timeout=timeout,
        retries=retries,
    )


def _values() -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {name: {} for name in _SECTIONS}
    for path in _files():
        parser = configparser.RawConfigParser()
        try:
            parser.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            # The parser would quote the line, and with it any password.
            raise RewriteError(f"pip's configuration file {path} is malformed") from None
        for name in filter(parser.has_section, _SECTIONS):
            sections[name] |= {_option(key): value for key, value in parser.items(name)}
    variables = {_option(k[4:]): v for k, v in os.environ.items() if k.startswith("PIP_")}
    layers = (*sections.values(), variables)
    return {key: value.strip() for layer in layers for key, value in layer.items() if value.strip()}


def _option(key: str) -> str:
    name = key.lower().replace("_", "-").removeprefix("--")
    return _ALIASES.get(name, name)


def _files() -> list[Path]:
    """The last one wins."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    folders = platformdirs.PlatformDirs("pip", appauthor=False, roaming=True, multipath=True)
    machine = [*folders.site_config_dir.split(os.pathsep), "/etc"]
    user = ["~/pip" if os.name == "nt" else "~/.pip", folders.user_config_dir]
    if sys.platform == "darwin" and not os.path.isdir(folders.user_config_dir):
        user.append("~/.config/pip")
    if chosen and os.path.exists(chosen):
        user = []
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    files = [Path(os.path.expanduser(folder), name) for folder in (*machine, *user, sys.prefix)]
    return [*files, Path(chosen)] if chosen else files
