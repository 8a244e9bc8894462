"""The files that are audited: from a folder or a published release."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from rewriter.audit.namespace_folders import named_as_imported
from rewriter.errors import RewriteError
from rewriter.locate import Source
from rewriter.releases.archive import Archive
from rewriter.releases.limits import MAX_MODULE_BYTES
from rewriter.search import files

_ENVIRONMENT_SIGNS = ("pyvenv.cfg", "conda-meta")
_FOLDERS_OF_PACKAGES = {"site-packages", "dist-packages", "node_modules"}

# Given items, their number and a title, it yields the items and shows how far it is.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


class Member(NamedTuple):
    source: Source  # Its path is the one to show.
    is_audited: bool = True  # Or else it is only read for what the others import.
    # Whether all its code is gone through. If not, only that to which other files lead is.
    is_surveyed: bool = True


class Project:
    def __init__(
        self, members: list[Member], skipped: list[str], environments: Iterable[str] = ()
    ) -> None:
        """`skipped` names what cannot be read, and `environments` the folders of other code."""
        self.members = members
        self.skipped = skipped
        self.environments = list(environments)
        self.sources = {member.source.path: member.source for member in members}


def from_archive(archive: Archive) -> Project:
    return Project(list(map(Member, archive.sources())), [])


def from_path(given: str) -> Project:
    """Paths are shown from that folder, or for a file from the folder that it is in."""
    path = Path(given).expanduser()
    if not path.exists():
        may_be_a_name = "/" not in given and "\\" not in given
        hint = f": for a release, give {given}==VERSION" if may_be_a_name else ""
        raise RewriteError(f"there is no file or folder {given}{hint}")
    project = _Walk(Path(os.path.abspath(path))).project()
    if not project.skipped and not any(member.is_audited for member in project.members):
        raise RewriteError(f"{given} holds no Python source")
    return project


class _Walk:
    """Collects a file or a folder, and the rest of its package, from which it may import."""

    def __init__(self, audited: Path) -> None:
        self._audited = audited
        self._base = audited if audited.is_dir() else audited.parent
        self._top = self._base
        while _is_package(self._top) and _is_package(self._top.parent):
            self._top = self._top.parent
        self._skipped: list[str] = []
        self._environments: list[str] = []

    def project(self) -> Project:
        found = list(files.in_directory(str(self._top), self._complain, enters=self._enters))
        is_script = self._audited.is_file() and self._audited.suffix != ".py"
        if is_script:
            size = self._audited.stat().st_size
            found.append(files.File(self._audited.stem, str(self._audited), size))
        members = [member for member in map(self._member, found) if member is not None]
        sources = named_as_imported([member.source for member in members], self._base)
        members = [
            member._replace(source=source) for member, source in zip(members, sources, strict=True)
        ]
        return Project(members, self._skipped, self._environments)

    def _member(self, file: files.File) -> Member | None:
        if file.size > MAX_MODULE_BYTES:
            why = f"cannot be read: it is over {MAX_MODULE_BYTES // 2**20} MiB"
            self._note(self._skipped, file.path, why)
            return None
        try:
            data = file.read().data
        except OSError as error:
            self._note(self._skipped, file.path, f"cannot be read: {error.strerror}")
            return None
        return Member(
            Source(file.module, self._shown(file.path), data), self._is_audited(file.path)
        )

    def _enters(self, folder: str) -> bool:
        if any(os.path.exists(os.path.join(folder, sign)) for sign in _ENVIRONMENT_SIGNS):
            self._note(self._environments, folder, "is a virtual environment")
        elif os.path.basename(folder) in _FOLDERS_OF_PACKAGES:
            self._note(self._environments, folder, "holds installed packages")
        elif not files.is_entered(folder):
            pass  # It is hidden.
        elif os.path.islink(folder):
            self._note(self._skipped, folder, "is a link to a folder")
        else:
            return _is_package(self._top) or self._is_audited(folder)
        return False

    def _complain(self, error: OSError) -> None:
        self._note(self._skipped, error.filename, f"cannot be read: {error.strerror}")

    def _note(self, notes: list[str], path: str, why: str) -> None:
        if self._is_audited(path):
            notes.append(f"{self._shown(path)}: {why}")

    def _is_audited(self, path: str) -> bool:
        return Path(path).is_relative_to(self._audited)

    def _shown(self, path: str) -> str:
        return Path(os.path.relpath(path, self._base)).as_posix()


def _is_package(folder: Path) -> bool:
    """The file system's root is its own parent, and no package."""
    return bool(folder.name) and (folder / "__init__.py").is_file()
