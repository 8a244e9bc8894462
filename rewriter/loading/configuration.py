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
    """What `apply` names in the nearest pyproject.toml that has the table, as arguments would."""
    for path, tools in projects():
        if (table := tools.get("rewriter")) is None:
            continue
        if not isinstance(table, dict):
            raise RewriteError(f"{path}: tool.rewriter must be a table")
        for key in table.keys() - {"apply"}:
            raise RewriteError(
                f"{path}: {providers.unknown('[tool.rewriter] key', key, ['apply'])}"
            )
        listed = table.get("apply", [])
        if not isinstance(listed, list) or not all(isinstance(spec, str) for spec in listed):
            raise RewriteError(f"{path}: apply takes a list of strings, not {listed!r}")
        sys.path.append(str(path.parent))  # For `module:attribute`.
        return [specs.from_folder(spec, str(path.parent)) for spec in listed]
    return []


def projects() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Each pyproject.toml from the working directory upward, with its `tool` table."""
    for path in (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents)):
        if os.path.isfile(path):
            tools = read_toml(path).get("tool")
            yield path, tools if isinstance(tools, dict) else {}


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise RewriteError(f"cannot read {path}: {error}") from None
