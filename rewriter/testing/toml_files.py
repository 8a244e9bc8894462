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
    """Parse a file, or return None if it does not exist. A wrong `format` number is an error."""
    if not os.path.exists(path):
        return None
    content = read_toml(path)
    stated_format = content.get("format")
    if stated_format != _FORMAT:
        raise RewriteError(
            f"{path} has format {stated_format!r}, and this rewriter reads format {_FORMAT}"
        )
    return content


def write(path: Path, content: Table) -> None:
    """Write a TOML file atomically, with its header and format number. Missing folders are made."""
    text = _HEADER + tomli_w.dumps({"format": _FORMAT} | content, multiline_strings=True)
    # The temporary file is named here. If safer chose the name, it would make the file readable
    # only by its owner, and the final file would keep that mode.
    temporary = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    try:
        with safer.open(path, "wb", make_parents=True, temp_file=temporary) as file:
            file.write(text.encode())
    except OSError as error:
        raise RewriteError(f"cannot write {path}: {error}") from None
