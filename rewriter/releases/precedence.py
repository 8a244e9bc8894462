"""Which indexes are asked for a distribution, and in what order, by pip's and uv's settings."""

from dataclasses import dataclass, field, replace
from http import HTTPStatus

from packaging.utils import canonicalize_name

from rewriter.releases.location import IndexLocation
from rewriter.releases.pip_settings import PipSettings
from rewriter.releases.uv_settings import UvSettings

# Locations that are asked together, and whose files are merged.
Group = list[IndexLocation]


@dataclass(frozen=True)
class SearchOrder:
    """Where to look for one distribution."""

    # Asked in order. The first group that has the distribution gives all its releases.
    groups: list[Group]
    # If True, the later groups are asked as well, and add the releases that the earlier ones lack.
    asks_every_group: bool = False
    # uv's find-links, whose files are added to whatever the groups give.
    additions: Group = field(default_factory=list)

    @property
    def locations(self) -> list[IndexLocation]:
        return [location for group in (self.additions, *self.groups) for location in group]


class Precedence:
    """Arranges the configured locations into groups, in the order in which they are asked.

    uv asks its indexes one at a time, so each is a group of its own, and these groups come first.
    pip merges the answers of all its locations, so they form one group, the last.
    """

    def __init__(self, pip: PipSettings, uv: UvSettings) -> None:
        """Work out the usual order. With uv's indexes a and b, and pip's extra index c, it is:

        [a], [b], [pip's find-links, the main index, c]
        """
        find_links = [_extra_location(url, pip, is_flat=True) for url in pip.find_links]
        extras = [_extra_location(url, pip, is_flat=False) for url in pip.extra_index_urls]
        # uv's settings may replace pip's main index, or remove it with an empty list.
        main = [_main_location(pip)] if uv.default is None else uv.default
        groups_of_uv = [[location] for location in uv.ahead]
        group_of_pip = [*find_links, *main, *extras]
        groups = [*groups_of_uv, group_of_pip]

        self._uv = uv
        self._usual_order = SearchOrder(groups, uv.asks_every_index, additions=uv.find_links)
        self._no_index = pip.no_index or uv.no_index
        self._order_without_indexes = SearchOrder([find_links], additions=uv.find_links)
        # Every location in the settings, even those that no-index rules out. The session takes its
        # logins from their URLs, since a find-links page may lie on the same host.
        self.configured = [*self._usual_order.locations, *uv.pinnable]
        # The settings for the session, which knows only pip's name for a host that is not verified.
        self.connection = replace(pip, trusted_hosts=[*pip.trusted_hosts, *uv.insecure_hosts])
        self.notices = _remote_file_notices(pip, uv)

    def search_order(self, distribution: str) -> SearchOrder:
        """Where to look for a distribution. This raises if uv would take it from elsewhere."""
        name = canonicalize_name(distribution)
        # The indexes that `[tool.uv.sources]` names for it. This raises for git or a path.
        pinned = self._uv.sources.pinned_locations(name)
        if self._no_index:
            return self._order_without_indexes
        if pinned:
            return SearchOrder([pinned])
        self._uv.refuse_torch_backend(name)
        return self._usual_order

    def describe(self, distribution: str) -> str:
        """The locations that may be asked, in words that can follow "was not found in"."""
        return describe_locations(self.search_order(distribution).locations)


def describe_locations(locations: list[IndexLocation]) -> str:
    """Words for some locations, which can follow "was not found in"."""
    if locations:
        return ", ".join(str(location) for location in locations)
    return "any index, since no-index or uv's settings leave none"


def _remote_file_notices(pip: PipSettings, uv: UvSettings) -> list[str]:
    """A warning for each tool that is set to read a requirements file from a server.

    Such a file may name an index. Most only pin versions, so this is no error.
    """
    settings = []
    if pip.has_remote_file:
        settings.append("pip's constraint or requirement")
    if uv.has_remote_file:
        settings.append("UV_CONSTRAINT or UV_OVERRIDE")
    return [
        f"{setting} leads to a file on a server, whose index options are not read"
        for setting in settings
    ]


def _main_location(pip: PipSettings) -> IndexLocation:
    """pip's `index-url`. A 403 is tolerated, as an object store answers so for what it lacks."""
    return replace(
        IndexLocation.parse(pip.index_url),
        tolerated_statuses=frozenset({HTTPStatus.FORBIDDEN}),
        uses_keyring=pip.uses_keyring,
    )


def _extra_location(url: str, pip: PipSettings, *, is_flat: bool) -> IndexLocation:
    """One of pip's `extra-index-url` or `find-links`, which pip passes over if it refuses.

    With a keyring, pip would answer a 401 by logging in, so a 401 is not tolerated then. pip also
    passes over a `find-links` page that does not exist.
    """
    tolerated = {HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE}
    if not pip.uses_keyring:
        tolerated.add(HTTPStatus.UNAUTHORIZED)
    location = IndexLocation.parse(url, is_flat=is_flat)
    return replace(location, tolerated_statuses=frozenset(tolerated), uses_keyring=pip.uses_keyring)
