"""Which files of a source archive are its modules, and where they would be installed.

Only a build could tell for certain. So this follows what the archive declares, and else custom.
"""

import posixpath
from collections.abc import Mapping

from packaging.utils import canonicalize_name

from rewriter.releases.package_dirs import PackageDir, declared_package_dirs

# Cython's source and a stub stand for the compiled module that a build would make.
_MODULE_SUFFIXES = (".py", ".pyx", ".pyi", ".so", ".pyd")
_CUSTOMARY_ROOTS = ("src", "", "lib", "python")  # Where packages usually lie. "" is the top.
# At a project's top these are never its packages, though a careless top_level.txt lists them.
_NEVER_PACKAGES = {"setup", "conftest", "test", "tests", "doc", "docs", "example", "examples"}
# These are its packages only if top_level.txt lists them.
_SELDOM_PACKAGES = {
    *("benchmark", "benchmarks", "bin", "build", "ci", "dist", "scripts", "tools", "utils"),
    *("fabfile", "manage", "noxfile", "tasks", "versioneer"),
}


class SourceLayout:
    """The layout of one project. Paths are counted from its top, as "src/shop/cart.py" is."""

    def __init__(self, files: Mapping[str, bytes], distribution: str) -> None:
        """`files` has the content of each file by its path. `distribution` is in canonical form."""
        self._files = files
        self._distribution = distribution
        self._top_level_file = self._find_top_level_file()
        listed = files[self._top_level_file] if self._top_level_file else b""
        # The top-level names in top_level.txt. If there are none, the packages have to be guessed.
        self._listed = {name.partition("/")[0] for name in listed.decode(errors="replace").split()}

    def modules(self) -> dict[str, str]:
        """For each module, its path in site-packages and its path in the project."""
        package_dirs = declared_package_dirs(self._files)
        has_root = any(entry.package == "" for entry in package_dirs)
        # `{"shop": "lib"}` says nothing of other packages, and top_level.txt may list some.
        if not package_dirs or (self._listed and not has_root):
            package_dirs.append(PackageDir("", self._guess_root()))
        # The innermost folder decides, if one lies in another.
        package_dirs.sort(key=lambda entry: len(entry.folder), reverse=True)
        modules = {}
        for path in self._files:
            if path.endswith(_MODULE_SUFFIXES):
                installed = self._installed_path(path, package_dirs)
                if installed is not None:
                    modules[installed] = path
        return modules

    def _installed_path(self, path: str, package_dirs: list[PackageDir]) -> str | None:
        """A file's path in site-packages, by the first entry whose folder has it, or else None."""
        for entry in package_dirs:
            inner_path = _path_inside(entry.folder, path)
            if inner_path is None:
                continue
            name = _first_name(inner_path)
            if entry.folder == "" and self._is_beside_the_packages(name):
                return None
            if entry.package:
                return f"{entry.package.replace('.', '/')}/{inner_path}"
            is_listed = name in self._listed or not self._listed
            return inner_path if name.isidentifier() and is_listed else None
        return None

    def _is_beside_the_packages(self, name: str) -> bool:
        """Whether a folder or module at the project's top only serves to build or to show it."""
        if canonicalize_name(name) == self._distribution:
            return False
        return name in _NEVER_PACKAGES or (name in _SELDOM_PACKAGES and name not in self._listed)

    def _guess_root(self) -> str:
        """The folder that has the top-level packages in it, where no setting names one.

        It is the first likely folder with a package that top_level.txt lists, or that has the
        distribution's name. Failing that, it is src if that has Python files, and else the top.
        """
        candidates = list(_CUSTOMARY_ROOTS)
        if self._top_level_file is not None:  # setuptools writes the .egg-info beside the packages.
            egg_info = posixpath.dirname(self._top_level_file)
            candidates.insert(0, posixpath.dirname(egg_info))
        likely_packages = (self._listed - _NEVER_PACKAGES) or {self._distribution}
        expected = {canonicalize_name(name) for name in likely_packages}
        for folder in candidates:
            if self._names_in(folder) & expected:
                return folder
        return "src" if self._names_in("src") else ""

    def _names_in(self, folder: str) -> set[str]:
        """The canonical names of the packages and Python modules directly in a folder."""
        inner_paths = [_path_inside(folder, path) for path in self._files if path.endswith(".py")]
        names = {_first_name(path) for path in inner_paths if path is not None}
        return {canonicalize_name(name) for name in names}

    def _find_top_level_file(self) -> str | None:
        """The path of the distribution's own top_level.txt. Test data may have those of others."""
        own = []
        for path in self._files:
            if path.endswith(".egg-info/top_level.txt"):
                egg_info = posixpath.basename(posixpath.dirname(path))
                if canonicalize_name(egg_info.removesuffix(".egg-info")) == self._distribution:
                    own.append(path)
        return min(own, key=len, default=None)


def _path_inside(folder: str, path: str) -> str | None:
    """A path as counted from a folder: "a.py" for "src" and "src/a.py". None if it lies outside."""
    if folder == "":
        return path
    return path.removeprefix(f"{folder}/") if path.startswith(f"{folder}/") else None


def _first_name(path: str) -> str:
    """The top-level package or module of a path: "shop" for "shop/cart.py" and for "shop.py"."""
    first_segment, slash, _ = path.partition("/")
    return first_segment if slash else first_segment.partition(".")[0]
