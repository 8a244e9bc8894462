"""uv's options, gathered from its environment variables and its configuration files."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from rewriter.errors import RewriteError
from rewriter.releases import stray_settings
from rewriter.releases.pip_settings import is_true
from rewriter.releases.requirements_files import IndexOptions, read_index_options
from rewriter.releases.settings_table import SettingsTable
from rewriter.releases.uv_workspace import (
    Workspace,
    read_if_it_configures_uv,
    read_settings,
    tool_uv,
)

T = TypeVar("T")

_NAME_AND_URL = re.compile(r"(?:([\w.-]+)=)?(\S+)")  # "URL" or "name=URL".
# Each lists files in the format of requirements.txt, which may have index options.
_REQUIREMENTS_VARIABLES = ("UV_CONSTRAINT", "UV_OVERRIDE")


def _parse_indexes(text: str) -> list[dict[str, object]]:
    """Turn "URL name=URL" into `[[index]]` tables. An index without a name gets the name ""."""
    return [{"name": name, "url": url} for name, url in _NAME_AND_URL.findall(text)]


def _parse_default_indexes(text: str) -> list[dict[str, object]]:
    return [index | {"default": True} for index in _parse_indexes(text)]


def _split_at_commas(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


@dataclass(frozen=True)
class _Variable:
    """An environment variable that stands for a setting of uv.toml."""

    name: str
    key: str
    parse: Callable[[str], object]  # Gives the value in the form that uv.toml would have.


_VARIABLES = (
    _Variable("UV_DEFAULT_INDEX", "index", _parse_default_indexes),
    _Variable("UV_INDEX", "index", _parse_indexes),
    _Variable("UV_INDEX_URL", "index-url", str),
    _Variable("UV_EXTRA_INDEX_URL", "extra-index-url", str.split),
    _Variable("UV_FIND_LINKS", "find-links", _split_at_commas),
    _Variable("UV_INDEX_STRATEGY", "index-strategy", str),
    _Variable("UV_PROXY_INDEX", "proxy-index", _parse_indexes),
    _Variable("UV_KEYRING_PROVIDER", "keyring-provider", str),
    _Variable("UV_INSECURE_HOST", "allow-insecure-host", str.split),
    _Variable("UV_NO_SOURCES", "no-sources", is_true),
    _Variable("UV_NO_SOURCES_PACKAGE", "no-sources-package", str.split),
    _Variable("UV_TORCH_BACKEND", "torch-backend", str),
)


@dataclass(frozen=True)
class UvOptions:
    """All the tables that uv takes options from, and the workspace that it would work on."""

    tables: list[SettingsTable]  # An earlier one has priority.
    workspace: Workspace
    has_remote_file: bool = False  # A requirements file is on a server, and has not been read.

    @classmethod
    def read(cls) -> Self:
        """The options that uv would have in this process.

        Some options are read only by `uv pip`. They count unless the project has a uv.lock, which
        shows that its packages are installed by `uv sync` instead.
        """
        working_folder = _folder_in_variable("UV_WORKING_DIR", Path.cwd())
        project_folder = _folder_in_variable("UV_PROJECT", working_folder)
        workspace = Workspace.find(project_folder)
        for project in workspace.projects():
            stray_settings.check_pyproject(project)
        variables = _variable_tables(working_folder)
        files = _file_tables(working_folder, workspace)
        if workspace.is_locked:
            return cls([*variables, *files], workspace)
        pip_tables = [file.table("pip") for file in files]  # Each file's `[pip]`, for `uv pip`.
        in_requirements = read_index_options(_requirements_files(), working_folder)
        tables = [*variables, *pip_tables, *files, _as_table(in_requirements, working_folder)]
        return cls(tables, workspace, in_requirements.has_remote_file)

    def table_that_sets(self, key: str) -> SettingsTable | None:
        """Of the tables that have an option, the one with the highest priority."""
        return next((table for table in self.tables if key in table.values), None)

    def get(self, key: str, kind: type[T]) -> T | None:
        """The value of an option that is not an array, or None if it is set nowhere."""
        table = self.table_that_sets(key)
        return None if table is None else table.get(key, kind)

    def strings(self, key: str) -> list[str]:
        """The items of an option that is an array. uv joins the arrays of all tables."""
        return [item for table in self.tables for item in table.array(key, str)]


def _folder_in_variable(variable: str, start: Path) -> Path:
    """The folder that a variable names, counted from `start`. It is `start` if that is not set."""
    folder = Path(os.path.realpath(start / os.environ.get(variable, "")))
    if folder.name == "pyproject.toml":  # uv accepts a project's file for its folder.
        folder = folder.parent
    if not os.path.isdir(folder):
        raise RewriteError(f"{variable} names {folder}, which is not a folder")
    return folder


def _variable_tables(working_folder: Path) -> list[SettingsTable]:
    """A table for each of uv's variables that is set and not blank."""
    tables = []
    for variable in _VARIABLES:
        text = os.environ.get(variable.name, "").strip()
        if text:
            values = {variable.key: variable.parse(text)}
            table = SettingsTable(variable.name, working_folder, values, is_from_variable=True)
            tables.append(table)
    return tables


def _requirements_files() -> list[str]:
    """The paths and URLs in UV_CONSTRAINT and UV_OVERRIDE."""
    return [
        name
        for variable in _REQUIREMENTS_VARIABLES
        for name in os.environ.get(variable, "").split()
    ]


def _as_table(options: IndexOptions, working_folder: Path) -> SettingsTable:
    """The index options of some requirements files, under the keys that uv.toml has for them."""
    values: dict[str, object] = {
        "extra-index-url": options.extra_index_urls,
        "find-links": options.find_links,
        "no-index": options.no_index,
    }
    if options.index_url is not None:
        values["index-url"] = options.index_url
    return SettingsTable(" or ".join(_REQUIREMENTS_VARIABLES), working_folder, values)


def _file_tables(working_folder: Path, workspace: Workspace) -> list[SettingsTable]:
    """The settings of the project, the user and the system, or of the file in UV_CONFIG_FILE."""
    explicit_file = os.environ.get("UV_CONFIG_FILE")
    if explicit_file:
        return [_read_uv_toml(working_folder / os.path.expanduser(explicit_file))]
    if is_true(os.environ.get("UV_NO_CONFIG", "")):
        return []
    tables = [_project_table(workspace.settings_folder), _first_readable([_user_file()])]
    if not is_true(os.environ.get("UV_NO_SYSTEM_CONFIG", "")):
        tables.append(_first_readable(_system_files()))
    return [table for table in tables if table is not None]


def _project_table(start: Path) -> SettingsTable | None:
    """The nearest uv.toml or `[tool.uv]` in or above `start`. In one folder, uv.toml wins."""
    for folder in (start, *start.parents):
        pyproject = read_if_it_configures_uv(folder)
        if os.path.isfile(folder / "uv.toml"):
            uv_toml = _read_uv_toml(folder / "uv.toml")
            if pyproject is not None:
                stray_settings.check_hidden(tool_uv(pyproject), uv_toml)
            return uv_toml
        if pyproject is not None:
            stray_settings.check_pyproject(pyproject)  # It may lie above the workspace.
            return tool_uv(pyproject)
    return None


def _read_uv_toml(path: Path) -> SettingsTable:
    settings = read_settings(path)
    stray_settings.check_uv_toml(settings)
    return settings


def _first_readable(paths: list[Path]) -> SettingsTable | None:
    for path in paths:
        if os.path.isfile(path) and os.access(path, os.R_OK):
            return _read_uv_toml(path)
    return None


def _user_file() -> Path:
    """Where the user's uv.toml would be. uv follows XDG on macOS too, unlike platformdirs."""
    if os.name == "nt":
        return Path(os.environ.get("APPDATA", ""), "uv", "uv.toml")
    folder = os.environ.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(folder):
        folder = os.path.expanduser("~/.config")
    return Path(folder, "uv", "uv.toml")


def _system_files() -> list[Path]:
    """Where the system's uv.toml may be. uv reads only the first that exists."""
    if os.name == "nt":
        return [Path(os.environ.get("SYSTEMDRIVE", "C:") + "\\", "ProgramData", "uv", "uv.toml")]
    xdg_folders = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    return [Path(folder, "uv", "uv.toml") for folder in (*xdg_folders, "/etc") if folder]
