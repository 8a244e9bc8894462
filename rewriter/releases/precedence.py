"""Which indexes are asked for a distribution, and in what order, by pip's and uv's settings."""

from rewriter.releases.location import IndexLocation
from rewriter.releases.pip_settings import PipSettings
from rewriter.releases.uv_settings import UvSettings

# Locations that are asked together. The first group that has a distribution gives all its releases.
Group = list[IndexLocation]


class Precedence:
    """Arranges the configured locations into groups, in the order in which they are asked.

    uv asks its indexes one at a time, so each is a group of its own, and these groups come first.
    pip merges the answers of all its locations, so they form one group, the last.
    """

    def __init__(self, pip: PipSettings, uv: UvSettings) -> None:
        find_links = [IndexLocation.parse(url, is_flat=True) for url in pip.find_links]
        if uv.default is None:
            main = [IndexLocation.parse(pip.index_url, is_extra=False)]
        else:  # uv's settings replace pip's main index, or remove it with an empty list.
            main = uv.default
        extras = [IndexLocation.parse(url) for url in pip.extra_index_urls]
        groups = [[location] for location in uv.ahead]
        groups.append([*find_links, *main, *extras])

        # Every location in the settings, even those that no-index rules out. The session takes its
        # logins from their URLs, since a find-links page may lie on the same host.
        self.configured = [
            location for group in (*groups, *uv.pinned.values()) for location in group
        ]
        # With no-index, pip asks only its find-links.
        self._groups = [find_links] if pip.no_index else groups
        self._pinned = {} if pip.no_index else uv.pinned

    def groups(self, distribution: str) -> list[Group]:
        """The groups to ask for a distribution, in order."""
        if distribution in self._pinned:
            return [self._pinned[distribution]]
        return self._groups

    def describe(self, distribution: str) -> str:
        """The locations that are asked, in words that can follow "was not found in"."""
        shown = [str(location) for group in self.groups(distribution) for location in group]
        if shown:
            return ", ".join(shown)
        return (
            "any index, since pip's no-index or uv's settings leave none: "
            "an index named in [tool.uv.sources] must be declared in the same file"
        )
