"""`[tool.rewriter]` in pyproject.toml."""

import os
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rewriter.errors import RewriteError
from rewriter.loading import providers, specs


def configured() -> list[str]:
    """The `apply` list of the nearest pyproject.toml that has `[tool.rewriter]`, or else [].

    The items are in the form of command-line arguments, for `specs.load`. As a side effect, the
    project's folder is added to `sys.path`.
    """
    for path, tools in projects():
        if "rewriter" in tools:
            listed = _apply_list(path, tools["rewriter"])
            folder = str(path.parent)
            sys.path.append(folder)  # So that `module:attribute` finds the project's modules.
            return [specs.from_folder(spec, folder) for spec in listed]
    return []


def _apply_list(path: Path, table: object) -> list[str]:
    """Checks the `[tool.rewriter]` table of the file at `path`, and gives its `apply`."""
    if not isinstance(table, dict):
        raise RewriteError(f"{path}: tool.rewriter must be a table")
    for key in table:
        if key != "apply":
            complaint = providers.no_such_name("[tool.rewriter] key", key, known=["apply"])
            raise RewriteError(f"{path}: {complaint}")
    listed = table.get("apply", [])
    if not isinstance(listed, list) or not all(isinstance(spec, str) for spec in listed):
        raise RewriteError(f"{path}: apply takes a list of strings, not {listed!r}")
    return listed


def projects() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yields each pyproject.toml from the working directory upward, with its `[tool]` table."""
    start = Path.cwd()
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if os.path.isfile(path):  # `Path.is_file` raises for a folder that may not be entered.
            tools = read_toml(path).get("tool")
            if not isinstance(tools, dict):
                tools = {}
            yield path, tools


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RewriteError(f"cannot read {path}: {error}") from None
