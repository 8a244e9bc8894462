"""The TOML files that `--update-golden` writes. Each states the version of its format."""

import os
from pathlib import Path
from typing import Any

import safer
import tomli_w

from rewriter.errors import RewriteError
from rewriter.loading.configuration import read_toml

Table = dict[str, Any]  # A user may have edited the file, so what is read can have any shape.

_FORMAT = 1
_HEADER = "# Written by `pytest --update-golden`.\n"


def read(path: Path) -> Table | None:
    """The content of a file, or None if there is no such file."""
    if not os.path.exists(path):
        return None
    content = read_toml(path)
    stated = content.get("format")
    if stated != _FORMAT:
        raise RewriteError(
            f"{path} has format {stated!r}, and this rewriter reads format {_FORMAT}"
        )
    return content


def write(path: Path, content: Table) -> None:
    """Write a file whole or not at all, with any folders that it needs."""
    text = _HEADER + tomli_w.dumps({"format": _FORMAT} | content, multiline_strings=True)
    # A temporary file that safer names itself would be private to the user, and stay so.
    temporary = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        with safer.open(path, "wb", make_parents=True, temp_file=temporary) as file:
            file.write(text.encode())
    except OSError as error:
        raise RewriteError(f"cannot write {path}: {error}") from None
