"""Finds the files in which a project states its requirements, and reads each by its format."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from rewriter.releases.pinning import lock_files, project_metadata
from rewriter.releases.pinning.demand import Demand
from rewriter.releases.pinning.project_files import ProjectFiles, folders_up_to_root
from rewriter.releases.pinning.requirement_lines import RequirementLines, read_requirement_lines
from rewriter.releases.pinning.toml_document import Table, parse_toml
from rewriter.wording import listed

# Given a file's content, and its name as messages show it.
Reader = Callable[[bytes, str], RequirementLines]

_MOST_LINES_LISTED = 5


def _lock_reader(demands_in: Callable[[Table, str], Iterator[Demand]]) -> Reader:
    return lambda content, file: RequirementLines(list(demands_in(parse_toml(content), file)))


# By a pattern for the file's path from a folder that is searched.
_READERS: dict[str, Reader] = {
    r"uv\.lock": _lock_reader(lock_files.demands_in_uv_lock),
    r"poetry\.lock": _lock_reader(lock_files.demands_in_poetry_lock),
    r"pylock\.([^.]+\.)?toml": _lock_reader(lock_files.demands_in_pylock),
    r"pyproject\.toml": project_metadata.read_pyproject,
    r"setup\.cfg": project_metadata.read_setup_cfg,
    r"(?i)requirements.*\.txt": read_requirement_lines,
}


class PinFiles:
    """All that the files in a folder, and above it up to the repository's root, ask for."""

    def __init__(self, files: ProjectFiles, folder: Path) -> None:
        self.by_path: dict[Path, list[Demand]] = {}
        self.incomplete: set[Path] = set()  # The files of which all or a part could not be read.
        self.problems: list[str] = []  # What could not be read, in words.
        self._files = files
        self._seen: set[Path] = set()  # Files may include each other in a circle.
        for searched in folders_up_to_root(folder):
            for name in self._names_in(searched):
                for pattern, reader in _READERS.items():
                    if re.fullmatch(pattern, name):
                        self._read(searched / name, reader)

    @property
    def demands(self) -> list[Demand]:
        return [demand for demands in self.by_path.values() for demand in demands]

    def _names_in(self, folder: Path) -> list[str]:
        """The names in a folder, and such as "requirements/base.txt"."""
        names = self._files.names_in(folder)
        inner = self._files.names_in(folder / "requirements") if "requirements" in names else []
        return [*names, *(f"requirements/{name}" for name in inner)]

    def _read(self, path: Path, reader: Reader) -> None:
        if path in self._seen:
            return
        self._seen.add(path)
        file = self._files.shown(path)
        try:
            found = reader(self._files.read(path), file)
        except (OSError, ValueError, RecursionError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            self.problems.append(f"{file} cannot be read: {cause}")
            self.incomplete.add(path)
            return
        self.by_path[path] = found.demands
        if found.bad_lines:
            self.incomplete.add(path)
            lines = listed(list(map(str, found.bad_lines)), _MOST_LINES_LISTED)
            self.problems.append(f"{file} cannot be read at line {lines}: that is no requirement")
        for include in found.includes:
            if "://" in include:
                self.problems.append(f"{file} includes a URL, which is not fetched")
            else:
                self._read(Path(os.path.normpath(path.parent / include)), read_requirement_lines)
