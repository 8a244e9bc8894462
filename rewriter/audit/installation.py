"""What counts as installed: the packages of this Python, or of the one that `--python` names."""

import functools
import hashlib
import os
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

from rewriter.audit.informant import Informant
from rewriter.locate import Installed, Library, ReleaseId, Source
from rewriter.locate.distributions import canonical

_MODULE_SUFFIXES = (".py", ".so", ".pyd")


class Installation(Library):
    """The packages of one Python. Its distributions are listed once, if at all."""

    def __init__(self, search_path: list[str], markers: Mapping[str, str]) -> None:
        self.markers = markers  # The values of the variables in a requirement's marker.
        self._search_path = search_path

    @abstractmethod
    def _version_with(self, distribution: str, package: str) -> str | None:
        """A distribution's version, if it is what an import of the package would give."""

    def release(self, module: str) -> ReleaseId | None:
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names:  # Some have a `__version__`, but no releases.
            return None
        for name in self._possible_owners(package):
            if version := self._version_with(name, package):
                return ReleaseId(name, version)
        return None

    def version(self, distribution: str, module: str) -> str | None:
        return self._version_with(distribution, module.partition(".")[0])

    def identity(self, package: str) -> str | None:
        """Like Python's own bytecode cache, it goes by the sizes and times of the files."""
        try:
            stamps = sorted(self._stamps(package))
        except OSError:  # As in a zip file.
            return None
        return hashlib.sha256(ascii((self.has(package), stamps)).encode()).hexdigest()

    def _stamps(self, module: str) -> Iterator[tuple[object, ...]]:
        source = self.source(module)
        if source is None:  # It is compiled or absent, or a package whose folders may lie apart.
            for child in self.children(module):
                yield (child,)
                yield from self._stamps(child)
        elif source.is_package:
            yield from _stamps_below(os.path.dirname(source.path))
        else:
            yield _stamp(source.path)

    def packages_of(self, distribution: str) -> set[str]:
        """The top-level packages that a distribution's metadata lists, or else its likeliest."""
        found = self._metadata(distribution)
        listed = _packages_listed(found) if found else set()
        return listed or {distribution.replace("-", "_")}

    def installed_version(self, distribution: str) -> str | None:
        return self.version(distribution, min(self.packages_of(distribution)))

    def is_from_an_index(self, distribution: str) -> bool:
        """If it is not, an index's package of that name may be a stranger's.

        An installer records a URL, a checkout or a file in `direct_url.json` (PEP 610). A checkout
        that is merely on the path has no METADATA.
        """
        found = self._metadata(distribution)
        if found is None or found.read_text("METADATA") is None:
            return False
        return found.read_text("direct_url.json") is None

    def _metadata(self, distribution: str) -> metadata.Distribution | None:
        return next(iter(metadata.distributions(name=distribution, path=self._search_path)), None)

    def _possible_owners(self, package: str) -> Iterator[str]:
        yield canonical(package)
        if self.has(package):
            for distribution in self._distributions_by_package.get(package, ()):
                if name := distribution.metadata["Name"]:
                    yield canonical(name)

    @functools.cached_property
    def _distributions_by_package(self) -> dict[str, list[metadata.Distribution]]:
        by_package: dict[str, list[metadata.Distribution]] = {}
        for distribution in metadata.distributions(path=self._search_path):
            for package in _packages_listed(distribution):
                by_package.setdefault(package, []).append(distribution)
        return by_package


class ThisPython(Installation):
    def __init__(self) -> None:
        super().__init__(sys.path, markers={})  # `packaging` fills in this Python's own.
        self._installed = Installed()

    def source(self, module: str) -> Source | None:
        return self._installed.source(module)

    def has(self, module: str) -> bool:
        return self._installed.has(module)

    def children(self, package: str) -> list[str]:
        return self._installed.children(package)

    def _version_with(self, distribution: str, package: str) -> str | None:
        return self._installed.version(distribution, package)


class OtherPython(Installation):
    """The packages of the Python that `--python` names. Their files are read by this one."""

    def __init__(self, informant: Informant) -> None:
        super().__init__(informant.search_path, informant.markers)
        self._whereabouts = functools.cache(informant.whereabouts)

    def source(self, module: str) -> Source | None:
        if "." in module:
            endings = ("/__init__.py", ".py")
            files = [place + ending for place in self._places(module) for ending in endings]
        else:
            files = [self._whereabouts(module).origin or ""]
        for file in files:
            if file.endswith(".py") and os.path.isfile(file):
                return Source(module, file, Path(file).read_bytes())
        return None

    def has(self, module: str) -> bool:
        package, _, _ = module.rpartition(".")
        if package:
            return module in self.children(package)
        whereabouts = self._whereabouts(module)
        return bool(whereabouts.origin or whereabouts.folders)

    def children(self, package: str) -> list[str]:
        names = set()
        for folder in filter(os.path.isdir, self._places(package)):
            for entry in os.scandir(folder):
                if entry.is_dir() or entry.name.endswith(_MODULE_SUFFIXES):
                    names.add(entry.name.partition(".")[0])
        return sorted(f"{package}.{name}" for name in names - {"__init__", "__pycache__", ""})

    def _version_with(self, distribution: str, package: str) -> str | None:
        found = self._metadata(distribution)
        return found.version if found else None

    def _places(self, module: str) -> list[str]:
        """Where a module may lie, without ".py"."""
        package, *inner = module.split(".")
        return [os.path.join(folder, *inner) for folder in self._whereabouts(package).folders]


def _stamps_below(folder: str) -> Iterator[tuple[object, ...]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.endswith(_MODULE_SUFFIXES):
                yield _stamp(entry.path)
            elif entry.name != "__pycache__" and entry.is_dir():
                yield (entry.path,)
                yield from _stamps_below(entry.path)


def _stamp(path: str) -> tuple[object, ...]:
    stat = os.stat(path)
    return path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _packages_listed(distribution: metadata.Distribution) -> set[str]:
    """The top-level packages in a distribution's top_level.txt, or else in its RECORD."""
    if stated := distribution.read_text("top_level.txt"):
        return set(stated.split())
    # RECORD has lines such as "pkg/a.py,HASH,SIZE" and "pkg.py,HASH,SIZE".
    paths = [
        line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").split("\n")
    ]
    names = {path.partition("/")[0].removesuffix(".py") for path in paths if path.endswith(".py")}
    return set(filter(str.isidentifier, names))
