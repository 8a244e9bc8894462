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
        # setuptools writes a top_level.txt, with a line for each package that it would install.
        self._top_level_file = self._find_top_level_file()
        # The names in that file. If there are none, the packages have to be guessed.
        self._listed: set[str] = set()
        if self._top_level_file is not None:
            self._listed = _parse_top_level(files[self._top_level_file])

    def modules(self) -> dict[str, str]:
        """For each module, its path in site-packages and its path in the project.

        With a src folder, the result is such as `{"shop/cart.py": "src/shop/cart.py"}`.
        """
        package_dirs = self._package_dirs()
        modules = {}
        for path in self._files:
            if path.endswith(_MODULE_SUFFIXES):
                installed = self._installed_path(path, package_dirs)
                if installed is not None:
                    modules[installed] = path
        return modules

    def _package_dirs(self) -> list[PackageDir]:
        """The folders that are packages or hold them. Of nested ones, the inner comes first.

        A *root* is a folder that holds top-level packages, as src does. It is guessed if the build
        settings name no folder. It is also guessed if they place only single packages, as
        `{"shop": "lib"}` does, since a top_level.txt may list further ones.
        """
        package_dirs = declared_package_dirs(self._files)
        has_root = any(entry.is_root for entry in package_dirs)
        may_lack_packages = bool(self._listed) and not has_root
        if not package_dirs or may_lack_packages:
            package_dirs.append(PackageDir(package="", folder=self._guess_root()))
        return sorted(package_dirs, key=lambda entry: len(entry.folder), reverse=True)

    def _installed_path(self, path: str, package_dirs: list[PackageDir]) -> str | None:
        """A file's path in site-packages, by the first entry whose folder has it, or else None."""
        for entry in package_dirs:
            inner_path = _path_inside(entry.folder, path)
            if inner_path is not None:
                return self._place(inner_path, entry)
        return None

    def _place(self, inner_path: str, entry: PackageDir) -> str | None:
        """The path in site-packages of a file in an entry's folder. None if it is not installed.

        `inner_path` is counted from that folder. If the folder is the package shop itself,
        "cart.py" gives "shop/cart.py". If it holds packages, "shop/cart.py" stays as it is.
        """
        name = _first_name(inner_path)
        is_at_project_top = entry.folder == ""
        if is_at_project_top and self._is_beside_the_packages(name):  # As tests/ or setup.py is.
            return None
        if not entry.is_root:
            package_path = entry.package.replace(".", "/")
            return f"{package_path}/{inner_path}"
        if self._listed and name not in self._listed:  # top_level.txt leaves it out.
            return None
        return inner_path if name.isidentifier() else None

    def _is_beside_the_packages(self, name: str) -> bool:
        """Whether a folder or module at the project's top is not installed, as tests/ is not.

        Some names, such as tests, never count as packages. Others, such as tools, count only if
        top_level.txt lists them. The distribution's own name always counts.
        """
        if canonicalize_name(name) == self._distribution:
            return False
        if name in _SELDOM_PACKAGES:
            return name not in self._listed
        return name in _NEVER_PACKAGES

    def _guess_root(self) -> str:
        """The folder that has the top-level packages in it, where no setting names one.

        It is the first likely folder with a package that top_level.txt lists, or that has the
        distribution's name. Failing that, it is src if that has Python files, and else the top.
        """
        expected_names = self._expected_package_names()
        for folder in self._likely_roots():
            if self._names_in(folder) & expected_names:
                return folder
        return "src" if self._names_in("src") else ""

    def _likely_roots(self) -> list[str]:
        """The folders in which top-level packages may lie, the likeliest first."""
        if self._top_level_file is None:
            return list(_CUSTOMARY_ROOTS)
        # setuptools writes the .egg-info beside the packages: "code/shop.egg-info/top_level.txt".
        egg_info = posixpath.dirname(self._top_level_file)
        return [posixpath.dirname(egg_info), *_CUSTOMARY_ROOTS]

    def _expected_package_names(self) -> set[str]:
        """The names in top_level.txt, or else the distribution's own, in canonical form."""
        names = self._listed - _NEVER_PACKAGES
        if not names:
            names = {self._distribution}
        return {canonicalize_name(name) for name in names}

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


def _parse_top_level(content: bytes) -> set[str]:
    """The top-level names in a top_level.txt. A line such as "shop/plugins" gives "shop"."""
    lines = content.decode(errors="replace").split()
    return {line.partition("/")[0] for line in lines}


def _path_inside(folder: str, path: str) -> str | None:
    """A path as counted from a folder: "a.py" for "src" and "src/a.py". None if it lies outside."""
    if folder == "":
        return path
    return path.removeprefix(f"{folder}/") if path.startswith(f"{folder}/") else None


def _first_name(path: str) -> str:
    """The top-level package or module of a path: "shop" for "shop/cart.py" and for "shop.py"."""
    first_segment, slash, _ = path.partition("/")
    return first_segment if slash else first_segment.partition(".")[0]
