"""One pass through a source archive, which checks every member and keeps the source in memory.

A .tar.gz has no table of contents, and can only be read from its start. So each limit is checked
as the pass goes, before the bytes that would exceed it are inflated.
"""

import gzip
import io
import stat
import tarfile
import zipfile
from pathlib import Path, PureWindowsPath

from rewriter.releases import limits
from rewriter.releases.limits import MIB, SizeTally, UnavailableError
from rewriter.releases.zip_members import ZIP_DAMAGE, check_compression, read_member

MAX_MEMBERS = 30_000
# Inflating 4 GiB takes many seconds. So a small archive has a lower limit: this many times its own
# size, which is far more than source code shrinks by, but at least `_LEAST_UNPACKED_LIMIT`.
_MAX_COMPRESSION_RATIO = 100
_LEAST_UNPACKED_LIMIT = 512 * MIB
# What tarfile may read as headers: at once, as for a long name, and in the whole archive.
_MAX_HEADER_BYTES = 16 * 2**10
_MAX_TOTAL_HEADER_BYTES = 64 * MIB

_NOUN = "the source archive"
# The files that are kept: modules, and those that give the requirements or the layout.
_KEPT_ENDINGS = (".py", "/PKG-INFO", "/pyproject.toml", "/setup.cfg", ".egg-info/top_level.txt")


def read_source_members(path: Path, *, is_zip: bool) -> dict[str, bytes]:
    """Every file of a .zip or .tar.gz by its name, with its content if it is source or metadata.

    The content of any other file is given as empty. This raises `UnavailableError` for an archive
    that is damaged, is past a limit, or has a link or a path that leaves it.
    """
    collector = _Collector(path.stat().st_size)
    try:
        if is_zip:
            _collect_from_zip(path, collector)
        else:
            _collect_from_tar(path, collector)
    except (tarfile.TarError, *ZIP_DAMAGE) as error:
        raise UnavailableError(f"{_NOUN} is damaged: {error}") from None
    return collector.files


class _Collector:
    """Checks an archive's members one by one. The reader of the archive fills `files`."""

    def __init__(self, packed_bytes: int) -> None:
        """`packed_bytes` is the archive's size on disk, which sets how far it may unpack."""
        by_ratio = max(_MAX_COMPRESSION_RATIO * packed_bytes, _LEAST_UNPACKED_LIMIT)
        max_unpacked_bytes = min(by_ratio, limits.MAX_UNPACKED_BYTES)
        self._sizes = SizeTally(_NOUN, max_unpacked_bytes)
        self._count = 0
        self.files: dict[str, bytes] = {}

    def check(self, name: str, size: int, *, is_link: bool) -> None:
        """Count a member, file or not, and raise `UnavailableError` if it rules the archive out."""
        self._count += 1
        if self._count > MAX_MEMBERS:
            raise _too_many_members()
        if is_link:
            raise UnavailableError(f"{_NOUN} has a link, {name!r}")
        # A Windows path knows both kinds of slash, and drives too.
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts:
            raise UnavailableError(f"{_NOUN} has a path that leaves it, {name!r}")
        self._sizes.add(size, is_source=_is_kept(name))


def _is_kept(name: str) -> bool:
    """Whether a member's content is needed: it is Python source, metadata or build settings."""
    # The slash is added so that the ending "/setup.cfg" also fits a file that is in no folder.
    return f"/{name}".endswith(_KEPT_ENDINGS)


def _too_many_members() -> UnavailableError:
    return UnavailableError(f"{_NOUN} is past the limit of {MAX_MEMBERS:,} members")


def _collect_from_zip(path: Path, collector: _Collector) -> None:
    """Check all members by the zip file's table of contents, and only then read the kept ones."""
    with _ZipInput(path) as file, zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            unix_mode = member.external_attr >> 16  # The low half has MS-DOS's attributes.
            collector.check(member.filename, member.file_size, is_link=stat.S_ISLNK(unix_mode))
        for member in archive.infolist():
            if _is_kept(member.filename):
                check_compression(member, _NOUN)
                collector.files[member.filename] = read_member(archive, member)
            elif not member.is_dir():
                collector.files[member.filename] = b""


class _ZipInput(io.FileIO):
    """A zip file on disk, which refuses a huge table of contents before zipfile parses it."""

    def read(self, size: int | None = -1, /) -> bytes:
        """Read for zipfile, but refuse to give more at once than the largest module may have.

        No member that we read is that large. So such a request is for the table of contents, which
        zipfile reads in one call, and a table of that size has far too many members.
        """
        if size is not None and size > limits.MAX_MODULE_BYTES + 1:
            raise _too_many_members()
        return super().read(size)


def _collect_from_tar(path: Path, collector: _Collector) -> None:
    """Check each member as its header arrives, and read it if it is kept."""
    with _TarInput(path) as stream, tarfile.TarFile(fileobj=stream) as archive:
        for member in archive:
            if member.size < 0 or member.issparse():
                raise tarfile.ReadError(f"{member.name!r} is not stored as a plain file")
            collector.check(member.name, member.size, is_link=member.issym() or member.islnk())
            if member.isfile() and _is_kept(member.name):
                collector.files[member.name] = stream.read_content(member)
            elif member.isfile():
                collector.files[member.name] = b""
        # tarfile takes a garbled header for the end. At the real end, only zeros follow.
        if any(stream.read(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("a header is garbled")


class _TarInput(gzip.GzipFile):
    """An inflated .tar.gz, which limits the headers that tarfile reads from it.

    tarfile would read a long name or an extended header into memory, whatever size that claims.
    """

    _header_bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        """Read for tarfile. That asks only for headers, since `read_content` reads the files."""
        if size is None or not 0 <= size <= _MAX_HEADER_BYTES:
            raise UnavailableError(f"{_NOUN} has a header of over {_MAX_HEADER_BYTES:,} bytes")
        self._header_bytes += size
        if self._header_bytes > _MAX_TOTAL_HEADER_BYTES:
            limit = _MAX_TOTAL_HEADER_BYTES // MIB
            raise UnavailableError(f"{_NOUN} has over {limit} MiB of headers")
        return super().read(size)

    def read_content(self, member: tarfile.TarInfo) -> bytes:
        """The content of the member whose header tarfile has just read."""
        self.seek(member.offset_data)
        return super().read(member.size)
