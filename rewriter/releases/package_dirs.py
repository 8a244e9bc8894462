"""Where a project's build settings say that its packages lie. No setting is executed.

Every answer has the form of setuptools' `package_dir`. `{"": "src"}` says that all packages lie in
the folder src, and `{"shop": "lib"}` that the folder lib is itself the package shop.
"""

import ast
import configparser
import posixpath
import tomllib
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_MAX_SETTINGS_BYTES = 2**20  # A larger file is not parsed, since its syntax tree could be huge.
# What reading malformed settings can raise: bad syntax, a value of a wrong type, deep nesting.
_MALFORMED = (
    *(ValueError, SyntaxError, configparser.Error),
    *(AttributeError, TypeError),
    *(RecursionError, MemoryError),
)


@dataclass(frozen=True)
class PackageDir:
    """One entry of `package_dir`."""

    package: str  # A dotted name, or "" for a folder that has top-level packages in it.
    folder: str  # From the project's top, which is itself "".

    @property
    def is_root(self) -> bool:
        """Whether the folder holds top-level packages, as src does, and is not itself one."""
        return self.package == ""


def declared_package_dirs(files: Mapping[str, bytes]) -> list[PackageDir]:
    """What pyproject.toml declares, or else setup.cfg, or else setup.py. It may be nothing.

    `files` has the project's files by their path from its top. A malformed file declares nothing.
    """
    readers = {"pyproject.toml": _in_pyproject, "setup.cfg": _in_setup_cfg, "setup.py": _in_setup}
    for filename, read in readers.items():
        content = files.get(filename, b"")
        if len(content) > _MAX_SETTINGS_BYTES:
            continue
        with suppress(*_MALFORMED):
            if declared := read(content.decode("utf-8-sig", errors="replace")):
                return declared
    return []


def _package_dir(package: str, folder: str) -> PackageDir:
    """Make an entry, with a folder such as "./src/" written as "src", and "." as ""."""
    normal = posixpath.normpath(folder.strip())
    return PackageDir(package.strip(), "" if normal == "." else normal)


def _in_pyproject(text: str) -> list[PackageDir]:
    """The folders that are set for setuptools, Hatch, Poetry, PDM, uv, maturin or scikit-build."""
    tools = tomllib.loads(text).get("tool", {})
    return [
        *_in_setuptools_mapping(tools),
        *_roots(tools),
        *_own_folders(tools),
        *_in_poetry(tools),
    ]


def _setting(tools: object, dotted_key: str, default: object) -> Any:
    """A value in pyproject.toml's `[tool]` table: "pdm.build" gives `tools["pdm"]["build"]`."""
    value = tools
    for key in dotted_key.split("."):
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    return value


def _in_setuptools_mapping(tools: object) -> list[PackageDir]:
    """The entries of a setting such as `package-dir = {shop = "lib"}`."""
    folders_by_package = _setting(tools, "setuptools.package-dir", {})
    return [_package_dir(package, folder) for package, folder in folders_by_package.items()]


def _roots(tools: object) -> list[PackageDir]:
    """From the settings that name a folder with packages in it, such as `where = ["src"]`."""
    folders = list(_setting(tools, "setuptools.packages.find.where", []))
    for key in ("pdm.build.package-dir", "uv.build-backend.module-root", "maturin.python-source"):
        if folder := _setting(tools, key, ""):
            folders.append(folder)
    return [_package_dir("", folder) for folder in folders]


def _own_folders(tools: object) -> list[PackageDir]:
    """From the settings that name each package's folder, such as `packages = ["python/shop"]`."""
    declared = []
    for table in ("hatch.build.targets.wheel", "hatch.build", "scikit-build.wheel"):
        for folder in _setting(tools, f"{table}.packages", []):
            package = posixpath.basename(folder.rstrip("/"))
            declared.append(_package_dir(package, folder))
    return declared


def _in_poetry(tools: object) -> list[PackageDir]:
    """From Poetry's `packages = [{include = "shop", from = "lib"}]`, where lib holds packages."""
    entries = _setting(tools, "poetry.packages", [])
    return [_package_dir("", entry["from"]) for entry in entries if "from" in entry]


def _in_setup_cfg(text: str) -> list[PackageDir]:
    """The `package_dir` option, whose entries are "=src" or "shop = lib", by lines or commas."""
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(text)
    option = parser.get("options", "package_dir", fallback="")
    declared = []
    for entry in option.replace(",", "\n").splitlines():
        package, equals_sign, folder = entry.partition("=")
        if equals_sign:
            declared.append(_package_dir(package, folder))
    return declared


def _in_setup(text: str) -> list[PackageDir]:
    """The first `package_dir=` argument in setup.py. One that is no literal raises `ValueError`."""
    with warnings.catch_warnings(action="ignore"):  # Old scripts have invalid escapes.
        tree = ast.parse(text)
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == "package_dir":
            folders_by_package = ast.literal_eval(node.value)
            return [_package_dir(package, folder) for package, folder in folders_by_package.items()]
    return []
