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
        """Reads the file that a module was loaded from, or else the one that `import` would run."""
        if loaded := self.loaded(module):
            return source_of(getattr(loaded, "__dict__", {}), module)
        spec = _find_spec(module)
        return _read(module, spec.origin, spec.loader) if spec else None

    def children(self, package: str) -> list[str]:
        """The full names of the modules and folders directly in a package, sorted."""
        names: set[str] = set()
        for folder in _folders(package):
            names.update(found.name for found in pkgutil.iter_modules([folder]))
            if os.path.isdir(folder):  # pkgutil passes over namespace packages.
                names.update(entry.name for entry in os.scandir(folder) if entry.is_dir())
        names.discard("__pycache__")
        return sorted(f"{package}.{name}" for name in names if "." not in name)

    def version(self, distribution: str, module: str) -> str | None:
        package = module.partition(".")[0]
        path = getattr(self.loaded(package), "__dict__", {}).get("__file__")
        # A shortcut for the usual case, which needs the place of `__init__.py` but not its bytes.
        has_source = isinstance(path, str) and path.endswith(".py") and os.path.isfile(path)
        if has_source and distributions.canonical(package) == distribution:
            root = Source(package, str(path), data=b"").root
            if version := distributions.installed_version(distribution, root):
                return version
        return distributions.version(distribution, module, self.source)

    def release(self, module: str) -> ReleaseId | None:
        package = module.partition(".")[0]
        for name in distributions.names_for(package):
            if version := self.version(name, package):
                return ReleaseId(name, version)
        return None

    def has(self, module: str) -> bool:
        # Looking for a plain file is cheaper than the finders, which list every folder on the way.
        return bool(self.loaded(module) or _is_plain_file(module) or _find_spec(module))


def source_of(namespace: dict[str, object], module: str) -> Source | None:
    """The source of the module with this namespace, as its file is now."""
    return _read(module, namespace.get("__file__"), namespace.get("__loader__"))


def _read(module: str, path: object, loader: object) -> Source | None:
    """Reads a module's source, given its `__file__` and `__loader__`, which may be of any type.

    None if the module has no file, is compiled, or cannot be read.
    """
    if not isinstance(path, str) or path.endswith((".so", ".pyd", ".pyc")):
        return None
    try:
        if get_data := getattr(loader, "get_data", None):  # A loader can also read in a zip file.
            return _shared_source(module, path, get_data(path))
        with open(path, "rb") as file:
            return _shared_source(module, path, file.read())
    except OSError:
        return None


# Equal bytes give the same object, so that its digest, lines and outline are worked out once.
_shared_source = functools.lru_cache(maxsize=16)(Source)


def _is_plain_file(module: str) -> bool:
    """Whether "a.b.c" is the file b/c.py in a folder of the package a."""
    package, *inner = module.split(".")
    if not inner:
        return False
    return any(os.path.isfile(os.path.join(folder, *inner) + ".py") for folder in _folders(package))


def _folders(package: str) -> list[str]:
    """A package's `__path__`. Empty for a module that is no package, or is not there."""
    if loaded := sys.modules.get(package):
        # Not by `getattr`, which would wake a lazy module.
        return list(getattr(loaded, "__dict__", {}).get("__path__") or ())
    spec = _find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


def _find_spec(module: str) -> ModuleSpec | None:
    """Like `importlib.util.find_spec`, but without importing the packages above the module."""
    package, _, _ = module.rpartition(".")
    if not package:
        return importlib.util.find_spec(module)
    namespace_package = None
    for folder in _folders(package):
        finder = pkgutil.get_importer(folder)
        spec = finder.find_spec(module) if finder else None
        if spec and spec.loader:  # A module, or a package with an `__init__.py`.
            return spec
        # A spec without a loader is a plain folder. It counts only if no real module is found.
        namespace_package = namespace_package or spec
    return namespace_package
