"""A wheel, read in place as the zip file that it is."""

import re
import zipfile
from io import BufferedIOBase
from pathlib import Path

from rewriter.errors import RewriteError
from rewriter.releases.archive import Archive
from rewriter.releases.limits import SizeTally
from rewriter.releases.zip_members import ZIP_DAMAGE, check_compression, read_member

MODULE_SUFFIXES = (".py", ".so", ".pyd")
# What lies in these folders of a wheel is installed beside its top-level packages.
_LIBRARY_FOLDER = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")


class Wheel(Archive):
    """An open wheel. One that would unpack past the limits is refused before any file is read."""

    def __init__(self, file: Path | BufferedIOBase, name: str, identity: str) -> None:
        """Open the zip file, list its modules, and check their sizes. `Archive` has the rest."""
        try:
            self.zip_file = zipfile.ZipFile(file)
        except ZIP_DAMAGE as error:
            raise RewriteError(f"{name} is damaged: {error}") from None

        modules: dict[str, str] = {}
        metadata_member = None
        sizes = SizeTally("the wheel")
        for member in self.zip_file.infolist():
            filename = member.filename
            # A METADATA that lies deeper belongs to a vendored package.
            is_metadata = filename.endswith(".dist-info/METADATA") and filename.count("/") == 1
            if is_metadata:
                metadata_member = filename
            elif filename.endswith(MODULE_SUFFIXES):
                modules[_LIBRARY_FOLDER.sub("", filename)] = filename
            may_be_read = is_metadata or filename.endswith(".py")
            sizes.add(member.file_size, is_source=may_be_read)
            if may_be_read:
                check_compression(member, "the wheel")
        self.module_members = frozenset(modules.values())
        super().__init__(name, identity, modules, metadata_member)

    def read(self, member: str) -> bytes:
        try:
            return read_member(self.zip_file, self.zip_file.getinfo(member))
        except ZIP_DAMAGE as error:
            raise RewriteError(f"{self.name} is damaged: {error}") from None
