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
        _check_members(self.zip_file.infolist())

        modules: dict[str, str] = {}  # From a module's path in site-packages to its member.
        metadata_member = None
        for member in self.zip_file.namelist():
            if _is_metadata(member):
                metadata_member = member
            elif member.endswith(MODULE_SUFFIXES):
                # "lib-1.0.data/purelib/lib/a.py" is installed as "lib/a.py".
                modules[_LIBRARY_FOLDER.sub("", member)] = member
        self.module_members = frozenset(modules.values())
        super().__init__(name, identity, modules, metadata_member)

    def read(self, member: str) -> bytes:
        try:
            return read_member(self.zip_file, self.zip_file.getinfo(member))
        except ZIP_DAMAGE as error:
            raise RewriteError(f"{self.name} is damaged: {error}") from None


def _check_members(members: list[zipfile.ZipInfo]) -> None:
    """Raise `UnavailableError` if reading a wheel's source could unpack past the limits."""
    sizes = SizeTally("the wheel")
    for member in members:
        may_be_read = _is_metadata(member.filename) or member.filename.endswith(".py")
        sizes.add(member.file_size, is_source=may_be_read)
        if may_be_read:
            check_compression(member, "the wheel")


def _is_metadata(member: str) -> bool:
    """Whether a member is the wheel's own METADATA. A deeper one is a vendored package's."""
    return member.endswith(".dist-info/METADATA") and member.count("/") == 1
