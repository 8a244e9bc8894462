"""Where pip would look for packages, from its files and variables. pip itself is not needed."""

import configparser
import os
import ssl
import sys
from pathlib import Path

import httpx2
import platformdirs
from unearth import PackageFinder

from rewriter.errors import RewriteError

_SECTIONS = ("global", "download", "install")  # The last one wins.
_DEFAULTS = {"timeout": "15", "retries": "5"}
_LONGEST_TIMEOUT_SECONDS = 1e9
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = ("1", "y", "yes", "t", "true", "on")


class Settings:
    def __init__(self) -> None:
        values = _values()
        self.no_index = values.get("no-index", "").lower() in _TRUE
        self.indexes = [values.get("index-url") or PackageFinder().sources[0]["url"]]
        self.indexes += values.get("extra-index-url", "").split()
        self.find_links = values.get("find-links", "").split()
        self.trusted_hosts = values.get("trusted-host", "").split()
        bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE", "")
        self.cert = os.path.expanduser(values.get("cert", bundle))
        self.client_cert = os.path.expanduser(values.get("client-cert", ""))
        proxy = values.get("proxy")
        self.proxy = f"http://{proxy}" if proxy and "://" not in proxy else proxy
        try:
            self.timeout, self.retries = float(values["timeout"]), int(values["retries"])
        except ValueError:
            self.timeout = self.retries = -1
        if not 0 < self.timeout < _LONGEST_TIMEOUT_SECONDS or self.retries < 0:
            raise RewriteError("pip's timeout must be a positive number, and its retries a count")

    def tls(self, verify: bool) -> ssl.SSLContext:
        cafile, capath = (None, self.cert) if os.path.isdir(self.cert) else (self.cert, None)
        try:
            if verify and self.cert:
                context = ssl.create_default_context(cafile=cafile, capath=capath)
            else:
                context = httpx2.create_ssl_context(verify)
            if self.client_cert:
                context.load_cert_chain(self.client_cert, password="")  # Else OpenSSL prompts.
        except OSError as error:
            raise RewriteError(f"cannot load pip's cert or client-cert: {error}") from None
        return context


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
    layers = (_DEFAULTS, *sections.values(), variables)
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
