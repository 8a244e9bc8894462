"""A source archive (an sdist), read as if it were installed. Nothing is built."""

import posixpath
from pathlib import Path

from rewriter.releases.archive import Archive
from rewriter.releases.source_layout import SourceLayout
from rewriter.releases.source_members import read_source_members

# The standard's format, and the one that it replaced, in order of preference.
SOURCE_SUFFIXES = (".tar.gz", ".zip")


class SourceArchive(Archive):
    """The modules of a .tar.gz or .zip, in memory. Members are named from the project's top."""

    def __init__(self, path: Path, name: str, identity: str, distribution: str) -> None:
        """Read the archive at `path`, or raise `UnavailableError`. See `Archive` for the rest."""
        files = _from_project_top(read_source_members(path, is_zip=name.endswith(".zip")))
        modules = SourceLayout(files, distribution).modules()
        self._contents = {member: files[member] for member in modules.values()}
        self._contents["PKG-INFO"] = files.get("PKG-INFO", b"")
        super().__init__(name, identity, modules, metadata_member="PKG-INFO")

    def read(self, member: str) -> bytes:
        return self._contents[member]


def _from_project_top(files: dict[str, bytes]) -> dict[str, bytes]:
    """The same files without the one folder, such as "shop-1.0/", that they all lie in.

    "./shop-1.0/src/a.py" becomes "src/a.py". If there is no such common folder, none is removed.
    """
    # `normpath` drops the "./" that some tools write. macOS adds "._name" beside a file or folder.
    by_path = {
        posixpath.normpath(name): content
        for name, content in files.items()
        if not posixpath.basename(name).startswith("._")
    }
    first_segments = {path.partition("/")[0] for path in by_path}
    has_common_folder = len(first_segments) == 1
    if not has_common_folder:
        return by_path
    return {path.partition("/")[2]: content for path, content in by_path.items()}
