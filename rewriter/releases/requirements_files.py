"""The index options in a requirements or constraints file, such as `--extra-index-url URL`.

pip and uv obey them even in a file that only a setting names, as PIP_CONSTRAINT does.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from unearth import Link

from rewriter.errors import RewriteError

_COMMENT = re.compile(r"(^|\s)#.*")
# An option and its value, in any of the forms "-iURL", "-i URL", "--index-url=URL".
_OPTION = re.compile(r"""(?<!\S)(--[a-z-]+|-[a-z])[\s=]*("[^"]*"|'[^']*'|[^-\s]\S*)?""")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")


@dataclass(repr=False)  # The URLs may hold passwords.
class IndexOptions:
    """The index options that some requirements files have, taken together."""

    index_url: str | None = None
    extra_index_urls: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    no_index: bool = False
    has_remote_file: bool = False  # One of the files is on a server, and has not been read.


def read_index_options(names: list[str], folder: Path) -> IndexOptions:
    """Collect the index options of some files, and of the files that they include.

    Each name is a URL, or a path from `folder`. A file that is missing, or is on a server, is
    not read.
    """
    options = IndexOptions()
    seen: set[Path] = set()  # Files may include each other in a circle.
    pending = [(folder, name) for name in names]
    while pending:
        start, name = pending.pop(0)
        if name.lower().startswith(("http:", "https:")):
            options.has_remote_file = True
            continue
        path = _local_path(name, start)
        if path not in seen and os.path.isfile(path):
            seen.add(path)
            included_names = _add_options_of_file(path, options)
            pending += [(path.parent, included) for included in included_names]
    return options


def _local_path(name: str, folder: Path) -> Path:
    """The real path for a `file:` URL, or for a path that is counted from `folder`."""
    path = Link(name).file_path if name.startswith("file:") else folder / name
    return Path(os.path.realpath(path))


def _add_options_of_file(path: Path, options: IndexOptions) -> list[str]:
    """Add one file's index options to `options`, and return the names of the files it includes."""
    included = []
    for name, value in _options_in(path):
        match name:
            case "-i" | "--index-url" | "--pypi-url":
                options.index_url = value
            case "--extra-index-url":
                options.extra_index_urls.append(value)
            case "-f" | "--find-links":
                # A path is counted from the file's folder, if it exists there.
                beside_file = path.parent / value
                exists_there = os.path.exists(beside_file)
                options.find_links.append(str(beside_file) if exists_there else value)
            case "--trusted-host":
                options.trusted_hosts.append(value)
            case "--no-index":
                options.no_index = True
            case "-r" | "--requirement" | "-c" | "--constraint":
                included.append(value)
    return included


def _options_in(path: Path) -> list[tuple[str, str]]:
    """Each option of a file with its value, without quotes and with `${NAME}` filled in.

    The line `--no-index -f "wheels"` gives ("--no-index", "") and ("-f", "wheels").
    """
    options = []
    for name, written_value in _OPTION.findall(_option_lines(path)):
        unquoted = written_value.strip("\"'")
        options.append((name, _VARIABLE.sub(_expand_variable, unquoted)))
    return options


def _option_lines(path: Path) -> str:
    """The lines of a file that start with an option, without their comments."""
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise RewriteError(f"cannot read {path}: {error}") from None
    joined = text.replace("\\\n", "")  # A backslash at the end of a line continues it.
    lines = [_COMMENT.sub("", line).strip() for line in joined.splitlines()]
    return "\n".join(line for line in lines if line.startswith("-"))


def _expand_variable(reference: re.Match[str]) -> str:
    """The value for `${NAME}`. As in pip, the reference stays if the variable is not set."""
    return os.environ.get(reference.group(1)) or reference.group()
