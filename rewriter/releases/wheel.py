"""The modules in a wheel. Nothing is extracted, so no name in the archive becomes a real path."""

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
# Limits on unpacked sizes, against zip bombs.
MAX_UNPACKED_BYTES = 4096 * _MIB  # All files together.
MAX_SOURCE_BYTES = 256 * _MIB  # The Python files and the metadata together.
MAX_MODULE_BYTES = 16 * _MIB  # Any one Python file, or the metadata.

# What lies in these folders of a wheel is installed beside its top-level packages.
_LIBRARY_FOLDER = re.compile(r"^[^/]+\.data/(?:purelib|platlib)/")
# zipfile cannot bound what the other methods of compression unpack.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# All that zipfile raises for a damaged archive.
_DAMAGE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class UnavailableError(RewriteError):
    """A release has no usable wheel. A survey reports that as an outcome, and goes on."""


class Wheel:
    """An open wheel. One that would unpack past the limits is refused before any file is read."""

    def __init__(self, path: Path, name: str) -> None:
        """Open the archive, list its modules, and check their sizes.

        `path` is the file in the store. `name` is the file name under which it was published.
        """
        self.sha256 = path.stem  # The store names a wheel by its hash.
        self._name = name
        try:
            self._archive = zipfile.ZipFile(path)
        except _DAMAGE_ERRORS as error:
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

    # A `Source` remembers its digest and outline, so reusing the object saves working them out.
    @functools.lru_cache(maxsize=16)  # noqa: B019
    def source(self, module: str) -> Source | None:
        """A module's source, under a path that starts with the wheel's name."""
        path = self._paths.file_of(module)
        if path is None:
            return None
        return Source(module, f"{self._name}/{path}", self._read(self._python_files[path]))

    def sources(self, package: str = "") -> Iterator[Source]:
        """The source of each module in a top-level package, or in the whole wheel by default.

        Each has a path such as "lib/train.py", without the wheel's name in front.
        """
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

    @functools.cached_property
    def requires_python(self) -> str | None:
        """The metadata's `Requires-Python`, such as ">=3.12". None if it has none."""
        if self._metadata is None:
            return None
        stated = BytesHeaderParser().parsebytes(self._read(self._metadata))["Requires-Python"]
        return None if stated is None else str(stated)

    def versions_allowed(self, distribution: str) -> SpecifierSet:
        """The versions of another distribution that this wheel's `Requires-Dist` lines allow.

        Requirements of extras and of other platforms are ignored. An empty set allows any version.
        """
        allowed = SpecifierSet()
        if self._metadata is None:
            return allowed
        metadata = BytesHeaderParser().parsebytes(self._read(self._metadata))
        for line in metadata.get_all("Requires-Dist", ()):
            with suppress(ValueError):  # Old releases have requirements that no longer parse.
                requirement = Requirement(str(line))
                marker = requirement.marker
                applies = marker is None or marker.evaluate({"extra": ""})
                if applies and canonicalize_name(requirement.name) == distribution:
                    allowed &= requirement.specifier
        return allowed

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        """The content of one file in the archive."""
        try:
            with self._archive.open(member) as file:
                # A plain `read()` would inflate all the data, even if `file_size` understates it.
                # The extra byte makes zipfile reach the end and check the CRC, even for size 0.
                return file.read(member.file_size + 1)
        except _DAMAGE_ERRORS as error:
            raise RewriteError(f"{self._name} is damaged: {error}") from None

    def _check_limits(self) -> None:
        """Raise `UnavailableError` if the wheel could unpack to more than the limits allow.

        That is so if a declared size is too large, or if a file that may be read is compressed by
        a method whose output zipfile cannot limit.
        """
        readable = list(self._python_files.values())
        if self._metadata is not None:
            readable.append(self._metadata)
        sizes = [member.file_size for member in readable]
        total_size = sum(member.file_size for member in self._archive.infolist())
        _check_size("the wheel", total_size, MAX_UNPACKED_BYTES)
        _check_size("the wheel's source", sum(sizes), MAX_SOURCE_BYTES)
        _check_size("a file in the wheel", max(sizes, default=0), MAX_MODULE_BYTES)
        if any(member.compress_type not in _BOUNDED_METHODS for member in readable):
            raise UnavailableError("the wheel is compressed with another method than deflate")


def _check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise UnavailableError(f"{what} unpacks past the limit of {limit // _MIB} MiB")
