"""`[tool.rewriter]` in pyproject.toml."""

import sys
import tomllib
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.loading import providers, specs


def configured() -> list[str]:
    """What `apply` names in the nearest pyproject.toml that has the table, as arguments would."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        path = folder / "pyproject.toml"
        table = _table(path) if path.is_file() else None
        if table is None:
            continue
        for key in table.keys() - {"apply"}:
            raise RewriteError(
                f"{path}: {providers.unknown('[tool.rewriter] key', key, ['apply'])}"
            )
        listed = table.get("apply", [])
        if not isinstance(listed, list) or not all(isinstance(spec, str) for spec in listed):
            raise RewriteError(f"{path}: apply takes a list of strings, not {listed!r}")
        sys.path.append(str(folder))  # For `module:attribute`.
        return [str(folder / spec) if specs.is_file(spec) else spec for spec in listed]
    return []


def _table(path: Path) -> dict[str, object] | None:
    try:
        tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {})
    except (OSError, ValueError) as error:
        raise RewriteError(f"cannot read {path}: {error}") from None
    table = tools.get("rewriter") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise RewriteError(f"{path}: tool.rewriter must be a table")
    return table
