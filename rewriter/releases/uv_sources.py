"""What a uv workspace says about the source of one distribution: an index, git, a path or a URL."""

import difflib
import re
from collections.abc import Sequence

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from rewriter.errors import RewriteError
from rewriter.releases.location import IndexLocation
from rewriter.releases.settings_table import SettingsTable
from rewriter.releases.uv_indexes import DeclaredIndex, read_index
from rewriter.releases.uv_options import UvOptions
from rewriter.releases.uv_workspace import tool_uv

# The arrays of requirements in `[tool.uv]` that apply to every installation.
_REQUIREMENT_KEYS = ("override-dependencies", "constraint-dependencies")
_OTHER_SOURCES = frozenset({"git", "path", "url", "workspace"})  # A source's keys besides `index`.
_INDEX_NAME = re.compile(r"[\w.-]+")


class UvSources:
    """Reads `[tool.uv.sources]`, and requirements of the form `name @ URL`.

    Only what concerns the distribution in question is read, so a source that rewriter cannot follow
    is no obstacle to other distributions.
    """

    def __init__(self, options: UvOptions, indexes: list[DeclaredIndex]) -> None:
        self._options = options
        self._indexes_in_variables = [index for index in indexes if index.is_from_variable]
        self._projects = options.workspace.projects()

    def pinnable_locations(self) -> list[IndexLocation]:
        """Every index that a source may name."""
        in_projects = [
            read_index(declaration, self._options)
            for project in self._projects
            for declaration in tool_uv(project).tables("index")
        ]
        return [index.location for index in (*self._indexes_in_variables, *in_projects)]

    def pinned_locations(self, distribution: str) -> list[IndexLocation]:
        """The indexes that a distribution is pinned to. Empty if it is not pinned.

        There are several if the index depends on an extra or a group. If the distribution does not
        come from an index at all, this raises, since an index's package of that name is another.
        """
        if self._ignores_sources_of(distribution):
            return []
        # The first pyproject.toml of the workspace that has a source for it decides.
        for project in self._projects:
            sources = _sources_that_apply(project, distribution)
            if sources:
                return [self._location_of(source, project, distribution) for source in sources]
        # Without a source, a requirement `name @ URL` may still take it from elsewhere.
        for project in self._projects:
            _refuse_url_requirements(project.table("project"), ["dependencies"], distribution)
            _refuse_url_requirements(tool_uv(project), _REQUIREMENT_KEYS, distribution)
        if not self._options.workspace.is_locked:  # `uv pip` reads these in a uv.toml too.
            for table in self._options.tables:
                _refuse_url_requirements(table, _REQUIREMENT_KEYS, distribution)
        return []

    def _ignores_sources_of(self, distribution: str) -> bool:
        """Whether uv is set to ignore `[tool.uv.sources]`, altogether or for this distribution."""
        exempt = [canonicalize_name(name) for name in self._options.strings("no-sources-package")]
        return bool(self._options.get("no-sources", bool)) or distribution in exempt

    def _location_of(
        self, source: SettingsTable, project: SettingsTable, distribution: str
    ) -> IndexLocation:
        """The index that a source in a project's `[tool.uv.sources]` names.

        The source is a table such as `{ index = "private" }`. uv looks for an index of that name in
        its variables, then in that project, then in the workspace's root.
        """
        name = source.get("index", str)
        if name is None and not _OTHER_SOURCES.isdisjoint(source.values):
            raise _not_from_an_index(distribution, f"[tool.uv.sources] in {source.origin}")
        if name is None or not _INDEX_NAME.fullmatch(name):  # A URL must not be quoted below.
            raise source.invalid("index", "the name of an index")
        other_names = []
        for index in self._indexes_in_variables:
            if index.name == name:
                return index.location
            other_names.append(index.name)
        for pyproject in (project, self._options.workspace.root):
            for declaration in tool_uv(pyproject).tables("index"):
                if declaration.get("name", str) == name:
                    return read_index(declaration, self._options).location
                other_names.append(declaration.get("name", str) or "")
        problem = (
            f"[tool.uv.sources] in {source.origin} pins {distribution} to the index `{name}`, "
            "which is declared neither in that file nor in the workspace's root"
        )
        if close := difflib.get_close_matches(name, other_names, n=1):
            problem += f"; did you mean `{close[0]}`?"
        raise RewriteError(problem)


def _sources_that_apply(project: SettingsTable, distribution: str) -> list[SettingsTable]:
    """A project's sources for a distribution, without those whose marker is false here.

    An entry of `[tool.uv.sources]` is a table such as `{ index = "name", marker = "..." }`, or an
    array of such tables.
    """
    entries = tool_uv(project).table("sources")
    sources = []
    for name, entry in entries.values.items():
        if canonicalize_name(name) != distribution:
            continue
        if isinstance(entry, list):
            sources += entries.tables(name)
        else:
            sources.append(entries.table(name))
    # A marker may test for an extra, and any of the project's extras may be installed.
    extras = list(project.table("project").table("optional-dependencies").values)
    return [source for source in sources if _marker_can_hold(source, extras)]


def _marker_can_hold(source: SettingsTable, extras: list[str]) -> bool:
    """Whether a source's marker is true on this platform, with no extra or with one of `extras`."""
    text = source.get("marker", str)
    if text is None:
        return True
    try:
        return any(Marker(text).evaluate({"extra": extra}) for extra in ("", *extras))
    except (ValueError, KeyError):
        raise source.invalid("marker", "an environment marker") from None


def _refuse_url_requirements(table: SettingsTable, keys: Sequence[str], distribution: str) -> None:
    """Raise if one of a table's arrays always requires the distribution as `name @ URL`."""
    for key in keys:
        requirements = table.get(key, list) or []
        if any(_gives_url(requirement, distribution) for requirement in requirements):
            raise _not_from_an_index(distribution, f"`{key}` in {table.origin}")


def _gives_url(text: object, distribution: str) -> bool:
    """Whether an item of an array of requirements takes the distribution from a URL.

    "shop @ https://host/shop.whl" does so for shop, unless it has a marker that is false here.
    """
    if not isinstance(text, str):
        return False
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        return False
    if requirement.url is None or canonicalize_name(requirement.name) != distribution:
        return False
    return requirement.marker is None or requirement.marker.evaluate()


def _not_from_an_index(distribution: str, setting: str) -> RewriteError:
    return RewriteError(
        f"{setting} takes {distribution} from git, a path, a URL or the workspace, so an index's "
        f"{distribution} may be another package; to read the index's all the same, set "
        f"UV_NO_SOURCES_PACKAGE={distribution}"
    )
