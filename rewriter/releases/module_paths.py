"""The modules and packages of a release, as the paths of its files show them."""

import functools
from collections.abc import Collection


class ModulePaths:
    """Looks up modules by dotted name, such as "lib.train", among paths such as "lib/train.py"."""

    def __init__(self, python_files: Collection[str], extensions: Collection[str]) -> None:
        """Both arguments hold paths as they would be inside site-packages.

        A Python file is "lib/train.py". A compiled extension has no suffix: "lib/_fast".
        """
        self._python_files = python_files
        self._extensions = extensions

    def file_of(self, module: str) -> str | None:
        """The path of a module's source. As in Python, a package wins over a module of its name."""
        stem = module.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if path in self._python_files:
                return path
        return None

    def files_in(self, package: str) -> list[str]:
        """The sorted paths of a package's Python files, or of all if `package` is ""."""
        paths = sorted(self._python_files)
        if not package:
            return paths
        stem = package.replace(".", "/")
        return [path for path in paths if path.startswith((f"{stem}/", f"{stem}.py"))]

    def has(self, module: str) -> bool:
        """Whether there is such a module. An extension counts, and so does a namespace package."""
        has_source = self.file_of(module) is not None
        is_extension = module.replace(".", "/") in self._extensions
        # Any folder with modules in it is a package, even without `__init__.py`.
        return has_source or is_extension or module in self._children_by_package

    def has_top_level(self, package: str) -> bool:
        """Whether a top-level package or module of this name has any Python file."""
        return package in self._top_level_names

    def children(self, package: str) -> list[str]:
        """The full names of the modules and packages directly in a package, sorted."""
        return sorted(self._children_by_package.get(package, ()))

    @functools.cached_property
    def _top_level_names(self) -> set[str]:
        first_segments = {path.partition("/")[0] for path in self._python_files}
        return {segment.removesuffix(".py") for segment in first_segments}

    @functools.cached_property
    def _children_by_package(self) -> dict[str, set[str]]:
        """For each package, the full names of the modules and packages directly in it."""
        children: dict[str, set[str]] = {}
        for path in self._python_files:
            segments = _name_segments(path)
            if any(not segment or "." in segment for segment in segments):
                continue  # No import can reach "../x.py" or "lib/v1.2/x.py".
            # "a/b/c.py" puts "a.b" into "a", and "a.b.c" into "a.b".
            for depth in range(1, len(segments)):
                package = ".".join(segments[:depth])
                children.setdefault(package, set()).add(f"{package}.{segments[depth]}")
        return children


def module_name(path: str) -> str:
    """The module that a file is: "lib.data" for "lib/data.py" or "lib/data/__init__.py"."""
    return ".".join(_name_segments(path))


def _name_segments(path: str) -> list[str]:
    return path.removesuffix(".py").removesuffix("/__init__").split("/")
