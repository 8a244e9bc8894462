"""The files of a user's project, and the name by which each is imported."""

import functools
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from rewriter.audit.project import from_path
from rewriter.locate import Library, Source
from rewriter.locate.referents import Referents

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_IMPORTED_NAME = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)
_ASSIGNED_ATTRIBUTE = re.compile(rb"\.(?<!\bself\.)(\w++) *[-+*/|&]?=(?!=)")
_SET_ATTRIBUTE = re.compile(rb"""setattr\([^(),]*,\s*["'](\w+)["']""")
_LIBRARIES_KEPT = 8


class OwnFiles:
    """All copies of one project share one, since it remembers what it has looked up."""

    def __init__(self, sources: Iterable[Source], folder: Path | None = None) -> None:
        """`folder` is where the sources' paths start from. It is None for a published release."""
        self._sources = list(sources)
        self._folder = folder
        self._package_of = functools.cache(self._find_package)
        self.referents = functools.lru_cache(_LIBRARIES_KEPT)(self._make_referents)

    @classmethod
    def around(cls, path: Path) -> "OwnFiles":
        """The file at an absolute path, with the rest of its package or else its neighbours."""
        return cls(from_path(str(path)).sources.values(), path.parent)

    def import_name(self, source: Source) -> str:
        """The name by which a file is imported, also in a folder without an `__init__.py`."""
        if self._folder is None:
            return source.module
        folder = self._folder_of(source)
        if _is_package(folder):
            return source.module
        return ".".join([*self._package_of(folder), Path(source.path).stem])

    def as_imported(self, source: Source) -> Source:
        """A file as the module of its `import_name`."""
        name = self.import_name(source)
        return source if name == source.module else Source(name, source.path, source.data)

    def has_on_disk(self, source: Source, relative: str) -> bool:
        """Whether a file's relative import, such as "..a.b", starts with a file or a folder."""
        if self._folder is None:
            return False
        dotted = relative.lstrip(".")
        start = self._folder_of(source)
        for _ in range(len(relative) - len(dotted) - 1):
            start = start.parent
        first, _, _ = dotted.partition(".")
        return (start / first).is_dir() or (start / f"{first}.py").is_file()

    def may_assign(self, name: str) -> bool:
        """Whether a file may rebind some module's global of this name, as by `mod.name = 1`.

        It goes by the text, since a wrong yes only makes a transform longer.
        """
        return name.encode() in self._assigned_attributes

    @functools.cached_property
    def _assigned_attributes(self) -> set[bytes]:
        names: set[bytes] = set()
        for source in self._sources:
            names.update(_ASSIGNED_ATTRIBUTE.findall(source.data))
            names.update(_SET_ATTRIBUTE.findall(source.data))
        return names

    def _make_referents(self, library: Library) -> Referents:
        return Referents(library, own=[*self._sources, *map(self.as_imported, self._sources)])

    def _folder_of(self, source: Source) -> Path:
        assert self._folder is not None
        return Path(os.path.abspath(self._folder / source.path)).parent

    def _find_package(self, folder: Path) -> tuple[str, ...]:
        """The parts of the dotted name of a folder without an `__init__.py`.

        It is a namespace package, in the nearest package or root above it. Without either, the
        folder itself must be on the path, and the answer is empty.
        """
        if self._has_scripts(folder):
            return ()
        for above in (folder, *folder.parents):
            if _is_package(above):
                while _is_package(above):
                    above = above.parent
                return folder.relative_to(above).parts
            if _is_root(above):
                return folder.relative_to(above).parts
            if not above.name.isidentifier():
                break
        return ()

    def _has_scripts(self, folder: Path) -> bool:
        """Whether a folder's files import each other by their bare names, as a script does."""
        if any(map(_is_package, folder.parents[:1])):
            return False
        neighbours = [source for source in self._sources if self._folder_of(source) == folder]
        stems = {Path(source.path).stem for source in neighbours}
        for source in neighbours:
            imported = {name.decode() for name in _IMPORTED_NAME.findall(source.data)}
            # A file that imports its own name is named after the library that it patches.
            if imported & (stems - {Path(source.path).stem}):
                return True
        return False


def _is_package(folder: Path) -> bool:
    return bool(folder.name) and (folder / "__init__.py").is_file()


def _is_root(folder: Path) -> bool:
    """Whether imports start from a folder: it is on the path, the current one, or a project's."""
    if str(folder) in map(os.path.abspath, [".", *sys.path]) or folder.name == "src":
        return True
    return any((folder / name).is_file() for name in _PROJECT_FILES)
