"""The packages of this environment, read as the import system would find them."""

import functools
import importlib.util
import os
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from rewriter.locate import distributions
from rewriter.locate.library import Library, ReleaseId
from rewriter.locate.source import Source


class Installed(Library):
    def __init__(self, unlisted: dict[str, ModuleType] | None = None) -> None:
        """`unlisted` has modules that were run from a path, and are not in `sys.modules`."""
        self.unlisted = unlisted or {}

    def loaded(self, module: str) -> ModuleType | None:
        return self.unlisted.get(module) or sys.modules.get(module)

    def source(self, module: str) -> Source | None:
        if loaded := self.loaded(module):
            return source_of(getattr(loaded, "__dict__", {}), module)
        spec = _spec(module)
        return _read(module, spec.origin, spec.loader) if spec else None

    def children(self, package: str) -> list[str]:
        folders = _folders(package)
        names = {found.name for found in pkgutil.iter_modules(folders)} if folders else set()
        for folder in filter(os.path.isdir, folders):  # pkgutil passes over namespace packages.
            names.update(entry.name for entry in os.scandir(folder) if entry.is_dir())
        names.discard("__pycache__")
        return sorted(f"{package}.{name}" for name in names if "." not in name)

    def version(self, distribution: str, module: str) -> str | None:
        return distributions.version(distribution, module, self.source)

    def release(self, module: str) -> ReleaseId | None:
        for name in distributions.names_for(package := module.partition(".")[0]):
            if version := self.version(name, package):
                return ReleaseId(name, version)
        return None

    def has(self, module: str) -> bool:
        # The plain file first: the finders would list every folder on the way to it.
        package, *rest = module.split(".")
        files = (f"{os.path.join(folder, *rest)}.py" for folder in _folders(package) if rest)
        return bool(self.loaded(module) or any(map(os.path.isfile, files)) or _spec(module))


def source_of(namespace: dict[str, object], module: str) -> Source | None:
    """The source of the module with this namespace, as its file is now."""
    return _read(module, namespace.get("__file__"), namespace.get("__loader__"))


def _read(module: str, path: object, loader: object) -> Source | None:
    if not isinstance(path, str) or path.endswith((".so", ".pyd", ".pyc")):
        return None
    try:
        if get_data := getattr(loader, "get_data", None):  # It may lie in a zip file.
            return _shared(module, path, get_data(path))
        with open(path, "rb") as file:
            return _shared(module, path, file.read())
    except OSError:
        return None


# Equal bytes give the same object, so that its digest, lines and outline are worked out once.
_shared = functools.lru_cache(maxsize=16)(Source)


def _folders(package: str) -> list[str]:
    if loaded := sys.modules.get(package):
        return list(getattr(loaded, "__dict__", {}).get("__path__") or ())
    spec = _spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


def _spec(module: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, which would import the packages above the module."""
    package = module.rpartition(".")[0]
    if not package:
        return importlib.util.find_spec(module)
    finders = filter(None, map(pkgutil.get_importer, _folders(package)))
    specs = [spec for finder in finders if (spec := finder.find_spec(module))]
    return next((spec for spec in specs if spec.loader), specs[0] if specs else None)
