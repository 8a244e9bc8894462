"""The versioned TOML of golden files and pins."""

import os
from pathlib import Path
from typing import Any

import safer
import tomli_w

from rewriter.errors import RewriteError
from rewriter.loading.configuration import read_toml

FORMAT = 1


def read(path: Path) -> dict[str, Any] | None:
    if not os.path.exists(path):
        return None
    content = read_toml(path)
    if content.get("format") != FORMAT:
        raise RewriteError(
            f"{path} has format {content.get('format')!r}, and this rewriter reads format {FORMAT}"
        )
    return content


def write(path: Path, content: dict[str, Any]) -> None:
    text = tomli_w.dumps({"format": FORMAT} | content, multiline_strings=True)
    # One that safer names itself would be private to the user.
    partial = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        with safer.open(path, "wb", make_parents=True, temp_file=partial) as file:
            file.write(f"# Written by `pytest --update-golden`.\n{text}".encode())
    except OSError as error:
        raise RewriteError(f"cannot write {path}: {error}") from None
