"""The requirements in pyproject.toml and setup.cfg. A bad file raises `ValueError`."""

import configparser
from dataclasses import replace

from packaging.utils import canonicalize_name

from rewriter.releases.pinning.demand import Demand
from rewriter.releases.pinning.poetry_dependencies import demands_of_poetry
from rewriter.releases.pinning.requirement_lines import RequirementLines, read_requirement_lines
from rewriter.releases.pinning.toml_document import Table, items_at, parse_toml, value_at

_REQUIRED_LISTS = ("project.dependencies", "tool.uv.constraint-dependencies")
_TABLES_OF_OPTIONAL_LISTS = ("project.optional-dependencies", "dependency-groups")
_UV_SOURCES_WITHOUT_INDEX = ("git", "url", "path", "workspace")


def read_pyproject(content: bytes, file: str) -> RequirementLines:
    document = parse_toml(content)
    required = [text for key in _REQUIRED_LISTS for text in items_at(document, key, str)]
    optional = list(items_at(document, "tool.uv.dev-dependencies", str))
    for key in _TABLES_OF_OPTIONAL_LISTS:
        for group in value_at(document, key, dict).values():
            # A table in a group's list includes another group, which is read anyway.
            optional += [item for item in _as_list(group) if isinstance(item, str)]
    demands = [_demand(text, file, is_optional=False) for text in required]
    demands += [_demand(text, file, is_optional=True) for text in optional]
    demands += demands_of_poetry(value_at(document, "tool.poetry", dict), file)

    origins = _uv_origins(document)
    demands = [replace(each, origin=origins.get(each.name, each.origin)) for each in demands]
    dynamic = value_at(document, "tool.setuptools.dynamic.dependencies", dict)
    return RequirementLines(demands, includes=list(map(str, _as_list(dynamic.get("file", [])))))


def read_setup_cfg(content: bytes, file: str) -> RequirementLines:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(content.decode("utf-8-sig", errors="replace"), "setup.cfg")
    except configparser.Error as error:
        raise ValueError(f"it is malformed ({type(error).__name__})") from None
    found = RequirementLines()
    for key in ("install_requires", "install-requires"):
        _add_setting(found, parser.get("options", key, fallback=""), file, is_optional=False)
    if parser.has_section("options.extras_require"):
        for setting in parser["options.extras_require"].values():
            _add_setting(found, setting, file, is_optional=True)
    return found


def _add_setting(found: RequirementLines, setting: str, file: str, *, is_optional: bool) -> None:
    """Add a list of setup.cfg: a requirement a line, or "file:" and paths with commas between."""
    if setting.strip().startswith("file:"):
        paths = setting.strip().removeprefix("file:").split(",")
        found.includes += [path.strip() for path in paths]
        return
    lines = read_requirement_lines(setting.encode(), file)
    if lines.bad_lines and "\n" not in setting:  # On one line, semicolons may part requirements.
        lines = read_requirement_lines(setting.replace(";", "\n").encode(), file)
    found.demands += [replace(demand, is_optional=is_optional) for demand in lines.demands]


def _demand(text: str, file: str, *, is_optional: bool) -> Demand:
    try:
        return Demand.parse(text, file, is_optional=is_optional)
    except ValueError:
        shown = "a URL" if "://" in text else repr(text)  # A URL may hold a password.
        raise ValueError(f"{shown} is no requirement") from None


def _uv_origins(document: Table) -> dict[str, str]:
    """The distributions that `[tool.uv.sources]` takes from elsewhere than an index."""
    origins: dict[str, str] = {}
    for name, stated in value_at(document, "tool.uv.sources", dict).items():
        sources = [source for source in _as_list(stated) if isinstance(source, dict)]
        if any(key in source for source in sources for key in _UV_SOURCES_WITHOUT_INDEX):
            origins[canonicalize_name(name)] = repr(stated)
    return origins


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
