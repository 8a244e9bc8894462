"""The packages in uv.lock, poetry.lock and pylock.toml. A bad file raises `ValueError`."""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rewriter.releases.pinning.demand import Demand
from rewriter.releases.pinning.toml_document import Table, items_at, value_at

_POETRY_SOURCES_WITHOUT_INDEX = ("git", "url", "file", "directory")
_PYLOCK_SOURCES_WITHOUT_INDEX = ("vcs", "archive", "directory")


def demands_in_uv_lock(lock: Table, file: str) -> Iterator[Demand]:
    """A package with several versions says in `resolution-markers` where each holds."""
    for package in items_at(lock, "package", dict):
        source = value_at(package, "source", dict)
        origin = repr(source) if source and "registry" not in source else None
        yield _locked(package, file, items_at(package, "resolution-markers", str), origin)


def demands_in_poetry_lock(lock: Table, file: str) -> Iterator[Demand]:
    """A package's `markers` is one marker, or a table with one for some of its `groups`."""
    for package in items_at(lock, "package", dict):
        source = value_at(package, "source", dict)
        origin = repr(source) if source.get("type") in _POETRY_SOURCES_WITHOUT_INDEX else None
        stated = package.get("markers", {})
        if not isinstance(stated, dict):
            markers = [str(stated)]
        elif set(items_at(package, "groups", str)) <= set(stated):
            markers = [str(marker) for marker in stated.values()]
        else:
            markers = []  # Some group needs it everywhere.
        yield _locked(package, file, markers, origin)


def demands_in_pylock(lock: Table, file: str) -> Iterator[Demand]:
    """The format of PEP 751."""
    for package in items_at(lock, "packages", dict):
        sources = [package[key] for key in _PYLOCK_SOURCES_WITHOUT_INDEX if key in package]
        marker = value_at(package, "marker", str)
        yield _locked(package, file, [marker] if marker else [], repr(sources) if sources else None)


def _locked(package: Table, file: str, markers: list[str], origin: str | None) -> Demand:
    name = value_at(package, "name", str)
    if not name:
        raise ValueError("a package has no name")
    version = value_at(package, "version", str)  # A folder may have none.
    specifier = SpecifierSet(f"==={version}" if version else "")  # "===" takes odd versions too.
    return Demand(
        canonicalize_name(name), specifier, file, tuple(markers), is_locked=True, origin=origin
    )
