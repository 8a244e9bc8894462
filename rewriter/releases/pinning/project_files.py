"""A project's files, as they are on disk or as they were in a git revision."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from rewriter.errors import RewriteError

_SIGNS_OF_A_PROJECT = ("pyproject.toml", "setup.cfg", "setup.py")


class ProjectFiles(Protocol):
    """All paths are absolute."""

    def names_in(self, folder: Path) -> list[str]:
        """The sorted names in a folder. There are none if it does not exist."""

    def read(self, path: Path) -> bytes:
        """A file's content. It raises `OSError`."""

    def shown(self, path: Path) -> str:
        """How messages name a file."""


class WorkingTree:
    def names_in(self, folder: Path) -> list[str]:
        with suppress(OSError):
            return sorted(os.listdir(folder))
        return []

    def read(self, path: Path) -> bytes:
        if path.exists() and not path.is_file():  # Reading a pipe would never end.
            raise OSError(0, "it is no regular file")
        return path.read_bytes()

    def shown(self, path: Path) -> str:
        return Path(os.path.relpath(path)).as_posix()


class GitRevision:
    """The files of one commit, in the repository that a folder lies in."""

    def __init__(self, folder: Path, revision: str) -> None:
        """Raises `RewriteError` if there is no such repository or revision.

        Before a repository's first commit, `HEAD` is taken as a revision without files.
        """
        self._revision = revision
        root = repository_root(folder)
        if root is None:
            raise self._refusal(f"{WorkingTree().shown(folder)} is not in a git repository")
        self._root = root
        commit = f"{revision}^{{commit}}"
        found = self._git("rev-parse", "--verify", "--quiet", "--end-of-options", commit)
        if found.returncode > 1:  # As for a repository that git does not trust.
            raise self._refusal(found.stderr.decode(errors="replace").strip().partition("\n")[0])
        self._commit = found.stdout.decode().strip()
        if self.is_empty and revision != "HEAD":
            raise self._refusal("there is no such revision (a shallow clone may have to fetch it)")

    @property
    def is_empty(self) -> bool:
        return not self._commit

    def names_in(self, folder: Path) -> list[str]:
        listing = self._git("ls-tree", "-z", "--name-only", self._object_at(folder))
        return sorted(os.fsdecode(name) for name in listing.stdout.split(b"\0") if name)

    def read(self, path: Path) -> bytes:
        if not path.is_relative_to(self._root):  # No revision has another version of it.
            return WorkingTree().read(path)
        asked = os.fsencode(f"{self._object_at(path)}\n")
        answer = self._git("cat-file", "--batch=%(objecttype)", "--follow-symlinks", stdin=asked)
        kind, _, content = answer.stdout.partition(b"\n")
        if kind != b"blob":
            raise OSError(0, "there is no such file")
        return content.removesuffix(b"\n")  # git ends each object with one of its own.

    def shown(self, path: Path) -> str:
        return f"{WorkingTree().shown(path)} at {self._revision}"

    def _object_at(self, path: Path) -> str:
        return f"{self._commit}:{'/'.join(path.relative_to(self._root).parts)}"

    def _git(self, *arguments: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *arguments], cwd=self._root, input=stdin, capture_output=True
            )
        except OSError as error:
            raise self._refusal(f"git cannot be run: {error.strerror}") from None

    def _refusal(self, cause: str) -> RewriteError:
        return RewriteError(f"--since {self._revision} cannot be used: {cause}")


def repository_root(folder: Path) -> Path | None:
    """The nearest folder with a `.git`, from this one upwards. In a worktree that is a file."""
    above = (folder, *folder.parents)
    return next((each for each in above if os.path.exists(each / ".git")), None)


def folders_up_to_root(folder: Path) -> list[Path]:
    """A folder, and those above it that may have its project's pins.

    The last is the repository's root. Outside a repository it is the nearest folder with a file
    such as pyproject.toml, or else the nearest that is no package.
    """
    above = [folder, *folder.parents]
    projects = [each for each in above if _has_any(each, _SIGNS_OF_A_PROJECT)]
    no_packages = [each for each in above if not _has_any(each, ("__init__.py",))]
    root = repository_root(folder) or [*projects, *no_packages, folder][0]
    return above[: above.index(root) + 1]


def _has_any(folder: Path, names: tuple[str, ...]) -> bool:
    return any(os.path.isfile(folder / name) for name in names)
