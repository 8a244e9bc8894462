"""The modules in a wheel. They are read from the archive, so no member's name becomes a path."""

import functools
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from email.parser import BytesHeaderParser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from rewriter.errors import RewriteError
from rewriter.locate import Source
from rewriter.releases.module_paths import ModulePaths, module_name

_MIB = 2**20
MAX_UNPACKED_BYTES = 4096 * _MIB
MAX_SOURCE_BYTES = 256 * _MIB
MAX_MODULE_BYTES = 16 * _MIB

# What lies in these folders of a wheel is installed beside its top-level packages.
_LIBRARY_FOLDER = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
# zipfile cannot bound what the other methods of compression unpack.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# All that zipfile raises for a damaged archive.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class UnavailableError(RewriteError):
    """A release has no wheel that can be used. That is an outcome, and ends no command."""


class Wheel:
    """An open wheel. One that would unpack past the limits is refused before anything is read."""

    def __init__(self, path: Path, name: str) -> None:
        """`path` is the file in the store, and `name` the one under which it was published."""
        self.sha256 = path.stem  # The store names a wheel by its hash.
        self._name = name
        try:
            self._archive = zipfile.ZipFile(path)
        except _DAMAGE as error:
            raise RewriteError(f"{name} is damaged: {error}") from None

        self._metadata: zipfile.ZipInfo | None = None
        self._python_files: dict[str, zipfile.ZipInfo] = {}  # By their path once installed.
        extensions: set[str] = set()
        for member in self._archive.infolist():
            filename = member.filename
            if filename.endswith(".py"):
                self._python_files[_LIBRARY_FOLDER.sub("", filename)] = member
            elif filename.endswith((".so", ".pyd")):
                # "lib/_fast.cpython-312-x86_64-linux-gnu.so" is the module at "lib/_fast".
                stem, _, _ = filename.partition(".")
                extensions.add(stem)
            elif filename.endswith(".dist-info/METADATA") and filename.count("/") == 1:
                # The wheel's own. One that lies deeper belongs to a vendored package.
                self._metadata = member
        self._paths = ModulePaths(self._python_files, extensions)
        self._check_limits()

    # Equal names give the same object, so that its digest and outline are worked out once.
    @functools.lru_cache(maxsize=16)  # noqa: B019
    def source(self, module: str) -> Source | None:
        """A module's source, under a path that starts with the wheel's name."""
        path = self._paths.file_of(module)
        if path is None:
            return None
        return Source(module, f"{self._name}/{path}", self._read(self._python_files[path]))

    def sources(self, package: str = "") -> Iterator[Source]:
        """Every module, or those of one package, each under its path once installed."""
        for path in self._paths.files_in(package):
            yield Source(module_name(path), path, self._read(self._python_files[path]))

    def children(self, package: str) -> list[str]:
        """The full names of the modules and packages directly in a package, sorted."""
        return self._paths.children(package)

    def holds(self, package: str) -> bool:
        """Whether the wheel has Python source of a top-level package."""
        return self._paths.has_top_level(package)

    def has(self, module: str) -> bool:
        """Whether there is such a module, with or without Python source."""
        return self._paths.has(module)

    def versions_allowed(self, distribution: str) -> SpecifierSet:
        """What this release requires of another distribution, when installed without extras."""
        allowed = SpecifierSet()
        if self._metadata is None:
            return allowed
        metadata = BytesHeaderParser().parsebytes(self._read(self._metadata))
        for line in metadata.get_all("Requires-Dist", ()):
            with suppress(ValueError):  # Old releases have requirements that no longer parse.
                requirement = Requirement(str(line))
                applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
                if applies and canonicalize_name(requirement.name) == distribution:
                    allowed &= requirement.specifier
        return allowed

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        """The content of one file in the archive."""
        try:
            with self._archive.open(member) as file:
                # Without a size, a member that understates its own would be inflated whole.
                # One byte more makes even an empty member reach its end, where its CRC is checked.
                return file.read(member.file_size + 1)
        except _DAMAGE as error:
            raise RewriteError(f"{self._name} is damaged: {error}") from None

    def _check_limits(self) -> None:
        """Raise `UnavailableError` unless all that may be read has a size within bounds."""
        readable = list(self._python_files.values())
        if self._metadata:
            readable.append(self._metadata)
        sizes = [member.file_size for member in readable]
        unpacked = sum(member.file_size for member in self._archive.infolist())
        _check_size("the wheel", unpacked, MAX_UNPACKED_BYTES)
        _check_size("the wheel's source", sum(sizes), MAX_SOURCE_BYTES)
        _check_size("a file in the wheel", max(sizes, default=0), MAX_MODULE_BYTES)
        if any(member.compress_type not in _BOUNDED_METHODS for member in readable):
            raise UnavailableError("the wheel is compressed with another method than deflate")


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnavailableError(f"{what} unpacks past the limit of {limit // _MIB} MiB")
