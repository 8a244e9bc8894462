"""Where and how pip would look for packages, by its files and variables. pip is not needed."""

import configparser
import os
import ssl
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import httpx2
import platformdirs
from unearth import PackageFinder

from rewriter.errors import RewriteError
from rewriter.releases.requirements_files import read_index_options

_SECTIONS = ("global", "download", "install")  # A later one overrides an earlier one.
_DEFAULTS = {"timeout": "15", "retries": "5"}
# Other spellings that pip accepts for an option.
_SYNONYMS = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE_WORDS = ("1", "y", "yes", "t", "true", "on")
_KEYRING_PROVIDERS = ("import", "subprocess")  # The values by which a user asks for a keyring.
_LONGEST_TIMEOUT_SECONDS = 1e9  # A socket raises OverflowError for a huge timeout, such as "inf".
_BAD_NUMBER_MESSAGE = "pip's timeout must be a positive number, and its retries a count"


@dataclass(frozen=True, repr=False)  # The URLs may hold passwords.
class PipSettings:
    """Those of pip's options that choose the indexes, and say how to reach them."""

    no_index: bool
    index_url: str
    extra_index_urls: list[str]
    find_links: list[str]
    trusted_hosts: list[str]
    cert: str  # A file or folder of the authorities to trust. Empty for the usual ones.
    client_cert: str  # Empty if there is none.
    proxy: str | None
    timeout: float  # In seconds.
    retries: int
    uses_keyring: bool
    has_remote_file: bool = False  # A requirements file is on a server, and has not been read.

    @classmethod
    def read(cls) -> Self:
        """The settings that pip would have in this process."""
        options = _read_options()
        # pip takes its certificate authorities from these variables if `cert` is not set.
        ca_bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE", "")
        settings = cls(
            no_index=is_true(options.get("no-index", "")),
            index_url=options.get("index-url") or _public_index_url(),
            extra_index_urls=options.get("extra-index-url", "").split(),
            find_links=options.get("find-links", "").split(),
            trusted_hosts=options.get("trusted-host", "").split(),
            cert=os.path.expanduser(options.get("cert", ca_bundle)),
            client_cert=os.path.expanduser(options.get("client-cert", "")),
            proxy=_proxy_url(options.get("proxy")),
            timeout=_parse_timeout(options["timeout"]),
            retries=_parse_retries(options["retries"]),
            uses_keyring=options.get("keyring-provider") in _KEYRING_PROVIDERS,
        )
        files = [*options.get("constraint", "").split(), *options.get("requirement", "").split()]
        return settings._with_options_in(files)

    def _with_options_in(self, requirements_files: list[str]) -> Self:
        """These settings, changed by the index options in some requirements files."""
        in_files = read_index_options(requirements_files, Path())
        # In pip, a file's `--index-url` replaces the configured extra indexes too.
        kept_extras = self.extra_index_urls if in_files.index_url is None else []
        return replace(
            self,
            no_index=self.no_index or in_files.no_index,
            index_url=in_files.index_url or self.index_url,
            extra_index_urls=[*kept_extras, *in_files.extra_index_urls],
            find_links=[*self.find_links, *in_files.find_links],
            trusted_hosts=[*self.trusted_hosts, *in_files.trusted_hosts],
            has_remote_file=in_files.has_remote_file,
        )

    def tls_context(self, *, verify: bool) -> ssl.SSLContext:
        """Build the TLS context for requests, with pip's client certificate if one is set.

        With `verify`, the server's certificate is checked against the authorities in `cert`, or
        against the usual ones if `cert` is empty. Without `verify`, any server is accepted.
        """
        try:
            uses_own_authorities = verify and bool(self.cert)
            if not uses_own_authorities:
                context = httpx2.create_ssl_context(verify)
            elif os.path.isdir(self.cert):
                context = ssl.create_default_context(capath=self.cert)
            else:
                context = ssl.create_default_context(cafile=self.cert)
            if self.client_cert:
                # Without a password, OpenSSL would prompt for one.
                context.load_cert_chain(self.client_cert, password="")
        except OSError as error:
            raise RewriteError(f"cannot load pip's cert or client-cert: {error}") from None
        return context


def is_true(text: str) -> bool:
    """Whether a setting's text means "yes", to pip and to uv."""
    return text.lower() in _TRUE_WORDS


def _public_index_url() -> str:
    """The URL of the index to use when none is configured. It is unearth's default source."""
    return PackageFinder().sources[0]["url"]


def _proxy_url(proxy: str | None) -> str | None:
    """The proxy's URL with a scheme, which pip lets users leave out and httpx needs."""
    if proxy and "://" not in proxy:
        return f"http://{proxy}"
    return proxy


def _parse_timeout(text: str) -> float:
    with suppress(ValueError):
        seconds = float(text)
        if 0 < seconds < _LONGEST_TIMEOUT_SECONDS:
            return seconds
    raise RewriteError(_BAD_NUMBER_MESSAGE)


def _parse_retries(text: str) -> int:
    with suppress(ValueError):
        retries = int(text)
        if retries >= 0:
            return retries
    raise RewriteError(_BAD_NUMBER_MESSAGE)


def _read_options() -> dict[str, str]:
    """The value of each of pip's options, by a name such as "index-url".

    A later source wins: the defaults, each section of the files, and then the PIP_* variables. A
    blank value is skipped, so that the value from an earlier one of those sources stays.
    """
    options = dict(_DEFAULTS)
    for overrides in (*_options_by_section().values(), _options_in_variables()):
        for name, value in overrides.items():
            if value.strip():
                options[name] = value.strip()
    return options


def _options_by_section() -> dict[str, dict[str, str]]:
    """For each of `_SECTIONS`, its options from all configuration files. A later file wins."""
    sections: dict[str, dict[str, str]] = {section: {} for section in _SECTIONS}
    for path in _configuration_files():
        parser = _parse_file(path)
        for section, options in sections.items():
            if parser.has_section(section):
                for key, value in parser.items(section):
                    options[_option_name(key)] = value
    return sections


def _parse_file(path: Path) -> configparser.RawConfigParser:
    """The content of a configuration file, which is empty if there is no such file."""
    parser = configparser.RawConfigParser()
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        # The parser would quote the line, and with it any password.
        raise RewriteError(f"pip's configuration file {path} is malformed") from None
    return parser


def _options_in_variables() -> dict[str, str]:
    return {
        _option_name(variable.removeprefix("PIP_")): value
        for variable, value in os.environ.items()
        if variable.startswith("PIP_")
    }


def _option_name(key: str) -> str:
    """Normalize an option's name: "INDEX_URL", "--index-url" and "pypi-url" give "index-url"."""
    name = key.lower().replace("_", "-").removeprefix("--")
    return _SYNONYMS.get(name, name)


def _configuration_files() -> list[Path]:
    """The paths at which pip looks for configuration files. A later file overrides an earlier one.

    In order, they are the system's files, the user's, the virtual environment's, and the file that
    PIP_CONFIG_FILE names. If that last file exists, the user's files are left out.
    """
    explicit_file = os.environ.get("PIP_CONFIG_FILE")
    if explicit_file == os.devnull:  # pip's way to turn off all configuration files.
        return []
    pip_folders = platformdirs.PlatformDirs("pip", appauthor=False, roaming=True, multipath=True)
    folders = [*pip_folders.site_config_dir.split(os.pathsep), "/etc"]
    explicit_file_exists = bool(explicit_file and os.path.exists(explicit_file))
    if not explicit_file_exists:
        folders += _user_folders(pip_folders.user_config_dir)
    folders.append(sys.prefix)
    name = "pip.ini" if os.name == "nt" else "pip.conf"
    files = [Path(os.path.expanduser(folder), name) for folder in folders]
    if explicit_file:
        files.append(Path(explicit_file))
    return files


def _user_folders(usual: str) -> list[str]:
    """Where pip looks for the user's own file, given the platform's usual folder for it."""
    legacy = "~/pip" if os.name == "nt" else "~/.pip"
    folders = [legacy, usual]
    if sys.platform == "darwin" and not os.path.isdir(usual):
        folders.append("~/.config/pip")
    return folders
