"""The project that uv would work on, and the workspace that it belongs to."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from rewriter.errors import RewriteError
from rewriter.loading.configuration import read_toml
from rewriter.releases.settings_table import SettingsTable

_PYPROJECT = "pyproject.toml"


@dataclass(frozen=True)
class Workspace:
    """The pyproject.toml files of a uv workspace. A project outside any is its own root."""

    current: SettingsTable  # The nearest one. It is empty if there is none.
    root: SettingsTable
    # uv looks for its settings here, and then in each folder above.
    settings_folder: Path

    @classmethod
    def find(cls, start: Path) -> Self:
        """The workspace of the nearest project in or above the folder `start`.

        For repo/packages/app, `current` is its own pyproject.toml. `root` is repo/pyproject.toml
        if that lists the app in `[tool.uv.workspace]`, and else the app's own too.
        """
        folder = _nearest_project_folder([start, *start.parents])
        if folder is None:
            no_project = SettingsTable(_PYPROJECT, start, {})
            return cls(current=no_project, root=no_project, settings_folder=start)
        current = read_settings(folder / _PYPROJECT)
        is_root = "workspace" in tool_uv(current).values
        root = current if is_root else _enclosing_root(folder)
        if root is not None:
            return cls(current=current, root=root, settings_folder=root.folder)
        # It is in no workspace. A file that only configures tools does not even make a project.
        is_project = "project" in current.values
        return cls(current=current, root=current, settings_folder=folder if is_project else start)

    @property
    def is_locked(self) -> bool:
        return os.path.isfile(self.root.folder / "uv.lock")

    def projects(self) -> list[SettingsTable]:
        """Every pyproject.toml of the workspace: the current, the root's, then the others."""
        projects = {self.current.folder: self.current, self.root.folder: self.root}
        for folder in _member_folders(self.root):
            if folder not in projects and os.path.isfile(folder / _PYPROJECT):
                projects[folder] = read_settings(folder / _PYPROJECT)
        return list(projects.values())


def read_settings(path: Path) -> SettingsTable:
    """The whole content of a uv.toml or a pyproject.toml."""
    return SettingsTable(str(path), path.parent, read_toml(path))


def tool_uv(pyproject: SettingsTable) -> SettingsTable:
    return pyproject.table("tool").table("uv")


def read_if_it_configures_uv(folder: Path) -> SettingsTable | None:
    """A folder's pyproject.toml, or None if it has no such file with a `[tool.uv]` table.

    A file that is not valid TOML is an error only if it mentions that table. So a broken file of
    some unrelated project, far above the working directory, does no harm.
    """
    path = folder / _PYPROJECT
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    try:
        pyproject = read_settings(path)
    except RewriteError:
        if b"tool.uv" in path.read_bytes():
            raise
        return None
    return pyproject if "uv" in pyproject.table("tool").values else None


def _nearest_project_folder(folders: list[Path]) -> Path | None:
    for folder in folders:
        # `Path.is_file` raises for a folder that may not be entered.
        if os.path.isfile(folder / _PYPROJECT):
            return folder
    return None


def _enclosing_root(project_folder: Path) -> SettingsTable | None:
    """The pyproject.toml of the workspace that has a project as a member, if there is one.

    uv considers only the next pyproject.toml above the project.
    """
    folder = _nearest_project_folder(list(project_folder.parents))
    if folder is None:
        return None
    candidate = read_if_it_configures_uv(folder)
    if candidate is not None and project_folder in _member_folders(candidate):
        return candidate
    return None


def _member_folders(root: SettingsTable) -> list[Path]:
    """The folders that a pyproject.toml's `[tool.uv.workspace]` includes and does not exclude."""
    workspace = tool_uv(root).table("workspace")
    return sorted(_matching_paths(workspace, "members") - _matching_paths(workspace, "exclude"))


def _matching_paths(workspace: SettingsTable, key: str) -> set[Path]:
    """The absolute paths that match any glob pattern in the array `key`."""
    return {
        Path(os.path.normpath(workspace.folder / match))
        for pattern in workspace.array(key, str)
        for match in glob.glob(
            pattern, root_dir=workspace.folder, recursive=True, include_hidden=True
        )
    }
