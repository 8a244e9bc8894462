"""The versioned TOML of golden files and pins."""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from rewriter.errors import RewriteError

FORMAT = 1


def read(path: Path) -> dict[str, Any] | None:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise RewriteError(f"cannot read {path}: {error}") from None
    if content.get("format") != FORMAT:
        raise RewriteError(
            f"{path} has format {content.get('format')!r}, and this rewriter reads format {FORMAT}"
        )
    return content


def text(lines: list[str]) -> str:
    heading = ["# Written by `pytest --update-golden`.", f"format = {FORMAT}"]
    return "".join(f"{line}\n" for line in (*heading, *lines))


def write(path: Path, content: str) -> None:
    partial = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(content, "utf-8", newline="\n")
        partial.replace(path)
    except OSError as error:
        raise RewriteError(f"cannot write {path}: {error}") from None


def quoted(value: str) -> str:
    """A TOML string. Lines of code stay as they are, unless TOML has no way to hold them so."""
    if value.endswith("\n") and not re.search(r"'''|[\x00-\x08\x0b-\x1f\x7f]", value):
        return f"'''\n{value}'''"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
