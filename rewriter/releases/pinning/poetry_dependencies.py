"""The dependencies under `[tool.poetry]`, which have a syntax of their own."""

import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from rewriter.releases.pinning.demand import Demand
from rewriter.releases.pinning.toml_document import Table, value_at

_CLAUSE = re.compile(r"(?P<operator>[<>=!~^]*)\s*(?P<version>[\w.*+!-]+)")
_SOURCES_WITHOUT_INDEX = ("git", "url", "path", "file")


def demands_of_poetry(poetry: Table, file: str) -> Iterator[Demand]:
    """Those in the table `[tool.poetry]`. A bad one raises `ValueError`."""
    yield from _in_table(value_at(poetry, "dependencies", dict), file, is_optional=False)
    yield from _in_table(value_at(poetry, "dev-dependencies", dict), file, is_optional=True)
    for group in value_at(poetry, "group", dict).values():
        if isinstance(group, dict):
            yield from _in_table(value_at(group, "dependencies", dict), file, is_optional=True)


def _in_table(dependencies: Table, file: str, *, is_optional: bool) -> Iterator[Demand]:
    """A dependency is a constraint, a table that has one as its `version`, or a list of tables."""
    for name, stated in dependencies.items():
        if name == "python":
            continue
        for entry in stated if isinstance(stated, list) else [stated]:
            table = entry if isinstance(entry, dict) else {"version": entry}
            has_origin = any(key in table for key in _SOURCES_WITHOUT_INDEX)
            choices = _choices(value_at(table, "version", str))
            for specifier in choices:
                yield Demand(
                    canonicalize_name(name),
                    specifier,
                    file,
                    markers=_markers(table),
                    is_optional=is_optional or len(choices) > 1,
                    origin=repr(table) if has_origin else None,
                )


def _markers(dependency: Table) -> tuple[str, ...]:
    """What the keys `markers`, `platform` and `python` say: a marker for each range of Pythons."""
    shared = []
    if marker := value_at(dependency, "markers", str):
        shared.append(f"({marker})")
    if platform := value_at(dependency, "platform", str):
        shared.append(f"sys_platform == '{platform}'")
    markers = []
    for pythons in _choices(value_at(dependency, "python", str)):
        bounds = [_python_marker(clause.operator, clause.version) for clause in pythons]
        markers.append(" and ".join([*shared, *bounds]))
    return tuple(filter(None, markers))


def _python_marker(operator: str, version: str) -> str:
    """`python = "3.11"` means every 3.11, and `python = ">=3.11.4"` needs the third number."""
    variable = "python_full_version" if version.count(".") > 1 else "python_version"
    return f"{variable} {operator} '{version}'"


def _choices(constraint: str) -> list[SpecifierSet]:
    """A constraint in the standard's syntax: "^1.2 || 3.0" gives ">=1.2,<2" and "==3.0"."""
    return [
        SpecifierSet(",".join(_standard(*clause) for clause in _CLAUSE.findall(choice)))
        for choice in re.split(r"\|\|?", constraint)
    ]


def _standard(operator: str, version: str) -> str:
    if version == "*":
        return ""
    if operator in ("", "="):
        return f"=={version}"
    if operator not in ("^", "~"):
        return f"{operator}{version}"
    numbers = Version(version).release
    last = len(numbers) - 1
    if operator == "^":  # The first number that is not 0 must stay.
        kept = next((place for place, number in enumerate(numbers) if number), last)
    else:  # The minor version must stay, if one is given.
        kept = min(1, last)
    limit = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
    return f">={version},<{limit}"
