"""The files that are audited: from a folder or a published release."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate import Source
from rewriter.releases.archive import Archive
from rewriter.releases.limits import MAX_MODULE_BYTES
from rewriter.search import files

_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")
_NOT_SOURCE = {"site-packages", "dist-packages", "node_modules"}

Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


class Member(NamedTuple):
    source: Source  # Its path is the one to show.
    is_audited: bool = True  # Or else it is only read for what the others import.


class Project:
    def __init__(
        self, members: list[Member], skipped: list[str], environments: Iterable[str] = ()
    ) -> None:
        """`skipped` names what cannot be read, and `environments` the folders of other code."""
        self.members, self.skipped = members, skipped
        self.environments = list(environments)
        self.sources = {member.source.path: member.source for member in members}

    @property
    def digest(self) -> str:
        rows = [
            (m.source.path, m.source.module, m.source.digest, m.is_audited) for m in self.members
        ]
        return hashlib.sha256(repr(rows).encode(errors="backslashreplace")).hexdigest()


def from_archive(archive: Archive) -> Project:
    return Project(list(map(Member, archive.sources())), [])


def from_path(given: str) -> Project:
    """Paths are shown from that folder, or for a file from the folder that it is in."""
    path = Path(given).expanduser()
    if not path.exists():
        hint = "" if re.search(r"[/\\]", given) else f": for a release, give {given}==VERSION"
        raise RewriteError(f"there is no file or folder {given}{hint}")
    path = Path(os.path.abspath(path))
    base = top = path if path.is_dir() else path.parent
    while (top / "__init__.py").is_file() and (top.parent / "__init__.py").is_file():
        top = top.parent
    skipped: list[str] = []
    environments: list[str] = []

    def skip(place: str, why: str, among: list[str] = skipped) -> None:
        if Path(place).is_relative_to(path):
            among.append(f"{_shown(place, base)}: {why}")

    def enters(folder: str) -> bool:
        name = os.path.basename(folder)
        if os.path.islink(folder):
            skip(folder, "is a link to a folder")
        elif any(os.path.exists(os.path.join(folder, sign)) for sign in _ENVIRONMENT_SIGNS):
            skip(folder, "is a virtual environment", environments)
        elif name in _NOT_SOURCE:
            skip(folder, "holds installed packages", environments)
        else:
            return files.is_entered(folder) and (is_whole or Path(folder).is_relative_to(path))
        return False

    is_whole = (top / "__init__.py").is_file()  # A part of a package may import from all of it.
    found = files.in_directory(
        str(top), lambda e: skip(e.filename, f"cannot be read: {e.strerror}"), enters=enters
    )
    members = []
    for file in [*found, *([files.File(path.stem, str(path), 0)] * _is_script(path))]:
        try:
            if file.size > MAX_MODULE_BYTES:
                raise OSError(0, f"it is over {MAX_MODULE_BYTES // 2**20} MiB")
            source = Source(file.module, _shown(file.path, base), file.read().data)
            members.append(Member(source, Path(file.path).is_relative_to(path)))
        except OSError as error:
            skip(file.path, f"cannot be read: {error.strerror}")
    if not any(member.is_audited for member in members) and not skipped:
        raise RewriteError(f"{given} holds no Python source")
    return Project(members, skipped, environments)


def _is_script(path: Path) -> bool:
    return path.is_file() and path.suffix != ".py"


def _shown(path: str, base: Path) -> str:
    return Path(os.path.relpath(path, base)).as_posix()
