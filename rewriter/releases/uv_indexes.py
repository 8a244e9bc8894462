"""The indexes that uv's options declare, each with its login and its rules for errors."""

import netrc
import os
import re
from dataclasses import dataclass, replace
from http import HTTPStatus
from urllib.parse import quote, urlsplit

from rewriter.releases.location import REFUSAL_STATUSES, IndexLocation
from rewriter.releases.settings_table import SettingsTable
from rewriter.releases.uv_options import UvOptions

_FIRST_INDEX = "first-index"
_STRATEGIES = (_FIRST_INDEX, "unsafe-first-match", "unsafe-best-match")
_PYTORCH_DOMAIN = ".pytorch.org"


@dataclass(frozen=True)
class DeclaredIndex:
    """One `[[index]]`, or one URL in an option such as `extra-index-url`."""

    name: str  # Empty if it has none.
    location: IndexLocation
    is_default: bool
    is_explicit: bool  # It serves only the distributions that are pinned to it.
    is_from_variable: bool


def declared_indexes(options: UvOptions) -> list[DeclaredIndex]:
    """All of uv's indexes in its order: each `index`, each `extra-index-url`, then `index-url`.

    An index is left out if an earlier one has the same name.
    """
    indexes: list[DeclaredIndex] = []
    for declaration in (*_index_tables(options), *_tables_for_url_options(options)):
        index = read_index(declaration, options)
        is_hidden = index.name != "" and any(earlier.name == index.name for earlier in indexes)
        if not is_hidden:
            indexes.append(index)
    return indexes


def _index_tables(options: UvOptions) -> list[SettingsTable]:
    """The `[[index]]` tables of all of uv's variables and files, in order of priority."""
    declarations = [index for table in options.tables for index in table.tables("index")]
    return [_resolve_name(declaration, declarations) for declaration in declarations]


def _tables_for_url_options(options: UvOptions) -> list[SettingsTable]:
    """Each `extra-index-url`, and then `index-url`, written as the `[[index]]` table that it means.

    `index-url = "URL"` gives `{url = "URL", default = true}`. Only one `index-url` counts.
    """
    declarations = []
    for table in options.tables:
        for extra_url in table.array("extra-index-url", str):
            declarations.append(table.nested({"url": extra_url}))
    table_with_url = options.table_that_sets("index-url")
    if table_with_url is not None:
        url = table_with_url.get("index-url", str)
        declarations.append(table_with_url.nested({"url": url, "default": True}))
    return declarations


def find_links(options: UvOptions) -> list[IndexLocation]:
    """The pages and folders in uv's `find-links`."""
    return [
        read_index(table.nested({"url": url, "format": "flat"}), options).location
        for table in options.tables
        for url in table.array("find-links", str)
    ]


def asks_every_index(options: UvOptions) -> bool:
    """Whether `index-strategy` makes uv go on after the first index that has a distribution."""
    table = options.table_that_sets("index-strategy")
    if table is None:
        return False
    return table.choice("index-strategy", _STRATEGIES) != _FIRST_INDEX


def read_index(declaration: SettingsTable, options: UvOptions) -> DeclaredIndex:
    """The index that an `[[index]]` table declares, with its login and its rules for errors.

    A setting that rewriter cannot follow is no error yet. It becomes the location's `obstacle`, and
    is raised only if a search reaches this index.
    """
    name = declaration.get("name", str) or ""
    url = declaration.get("url", str)
    if url is None:
        raise declaration.invalid("url", "given")
    location = IndexLocation.parse(
        _with_login(url, name),
        folder=declaration.folder,
        is_flat=declaration.choice("format", ("simple", "flat")) == "flat",
    )
    if name:
        location = replace(location, login_variables=_login_variables(name))
    location = replace(
        location,
        follows_uv=True,
        tolerated_statuses=_tolerated_statuses(declaration, location, options),
        uses_keyring=options.get("keyring-provider", str) == "subprocess",
        obstacle=_login_obstacle(declaration, location) or _proxy_obstacle(name, options),
    )
    return DeclaredIndex(
        name=name,
        location=location,
        is_default=bool(declaration.get("default", bool)),
        is_explicit=bool(declaration.get("explicit", bool)),
        is_from_variable=declaration.is_from_variable,
    )


def _proxy_obstacle(index_name: str, options: UvOptions) -> str | None:
    """Words for an error if uv would ask a proxy in place of the named index, and else None.

    uv does so where a `[[proxy-index]]` table has `proxy-for = "<that name>"`.
    """
    for table in options.tables:
        for proxy in table.tables("proxy-index"):
            if _proxied_name(proxy) == index_name:
                return f"uv's proxy-index in {table.origin} replaces it, which is not supported"
    return None


def _proxied_name(proxy: SettingsTable) -> str | None:
    """The name of the index that a `[[proxy-index]]` stands in for. A variable may override it."""
    proxy_name = proxy.get("name", str) or ""
    variable = f"UV_PROXY_INDEX_{_as_in_variable(proxy_name)}_PROXY_FOR"
    return os.environ.get(variable) or proxy.get("proxy-for", str)


def _as_in_variable(index_name: str) -> str:
    """An index's name as uv's environment variables spell it: "my-index" gives "MY_INDEX"."""
    return re.sub(r"\W", "_", index_name).upper()


def _resolve_name(declaration: SettingsTable, declarations: list[SettingsTable]) -> SettingsTable:
    """Follow a variable that gives an index's name where a URL would stand.

    UV_INDEX=private is read as `{url = "private"}`. If one of `declarations` has the name
    "private", a copy of that one is returned. In all other cases `declaration` is returned.
    """
    url_or_name = declaration.get("url", str)
    if not declaration.is_from_variable or not url_or_name:
        return declaration
    if os.path.exists(declaration.folder / url_or_name):  # A local index wins over a name.
        return declaration
    for named in declarations:
        if named.get("name", str) == url_or_name:
            # The variable decides the role: the index serves every distribution, and it is the
            # default index only if the variable was UV_DEFAULT_INDEX.
            role = {"explicit": False, "default": declaration.get("default", bool)}
            return named.nested(named.values | role)
    return declaration


def _tolerated_statuses(
    declaration: SettingsTable, location: IndexLocation, options: UvOptions
) -> frozenset[int]:
    """The error statuses after which uv goes on to the next index, besides 404."""
    statuses = set(declaration.array("ignore-error-codes", int))
    host = urlsplit(location.url).hostname or ""
    is_pytorch = f".{host}".endswith(_PYTORCH_DOMAIN)  # The domain itself, or a host in it.
    has_own_codes = "ignore-error-codes" in declaration.values
    if is_pytorch and not has_own_codes:
        statuses.add(HTTPStatus.FORBIDDEN)  # PyTorch's index answers so for what it lacks.
    if asks_every_index(options):  # Under an `unsafe-` strategy, uv passes over 401 and 403.
        statuses |= REFUSAL_STATUSES
    return frozenset(statuses)


def _login_obstacle(declaration: SettingsTable, location: IndexLocation) -> str | None:
    """Why an index cannot be asked, if it has `authenticate = "always"` and no login is at hand.

    Such an index may forward a request without a login to the public index, as GitLab does.
    """
    url = urlsplit(location.url)
    policy = declaration.choice("authenticate", ("auto", "always", "never"))
    needs_login = policy == "always" and url.scheme != "file"
    if not needs_login:
        return None
    if url.username or url.password or _is_in_netrc(url.hostname or ""):
        return None
    return (
        f'it has authenticate = "always" in {declaration.origin}, and no login is in '
        f"{location.login_places}; a keyring and `uv auth` are not asked"
    )


def _is_in_netrc(host: str) -> bool:
    """Whether .netrc has a login for a host. unearth's reader would log a malformed line."""
    path = os.path.expanduser(os.environ.get("NETRC") or "~/.netrc")
    try:
        return netrc.netrc(path).authenticators(host) is not None
    except (OSError, ValueError, netrc.NetrcParseError):
        return False


def _login_variables(index_name: str) -> tuple[str, str]:
    """The variables for the user's name and for the password."""
    prefix = f"UV_INDEX_{_as_in_variable(index_name)}"
    return f"{prefix}_USERNAME", f"{prefix}_PASSWORD"


def _with_login(url: str, index_name: str) -> str:
    """Put into an index's URL the login that uv's environment variables give it, if any.

    For "my-index" the variables are UV_INDEX_MY_INDEX_USERNAME and UV_INDEX_MY_INDEX_PASSWORD. If
    either is set, any login already in the URL is replaced. Only an HTTP or HTTPS URL is changed.

    `index_name` is "" for an index without a name. Its variables, such as UV_INDEX__USERNAME, are
    not normally set, so its URL stays as it is.
    """
    username_variable, password_variable = _login_variables(index_name)
    username = quote(os.environ.get(username_variable, ""), safe="")
    password = quote(os.environ.get(password_variable, ""), safe="")
    if not username and not password:
        return url
    login = f"{username}:{password}" if password else username
    # The first group is the scheme, which is kept. The second is the old login, if there is one.
    return re.sub(r"^(https?://)([^/]*@)?", rf"\g<1>{login}@", url)
