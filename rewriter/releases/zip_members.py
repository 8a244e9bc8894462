"""Reading one member of a zip file, without inflating more than the member says that it has."""

import zipfile
import zlib

from rewriter.releases.limits import UnavailableError

# All that zipfile raises for a damaged archive.
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


def check_compression(member: zipfile.ZipInfo, noun: str) -> None:
    """Refuse a method whose output zipfile cannot limit. `noun` names the archive in the error."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UnavailableError(f"{noun} is compressed with another method than deflate")


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """The content of a member. This raises one of `ZIP_DAMAGE` if its size or CRC is wrong."""
    with archive.open(member) as file:
        # A plain `read()` would inflate all the data, even if `file_size` understates it.
        # The extra byte makes zipfile reach the end and check the CRC, even for size 0.
        return file.read(member.file_size + 1)
