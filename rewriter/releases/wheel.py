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

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_SOURCE_BYTES = 256 * 2**20
MAX_MODULE_BYTES = 16 * 2**20

_INSTALLED_AT_THE_TOP = re.compile(r"[^/]+\.data/(?:purelib|platlib)/")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError)


class UnavailableError(RewriteError):
    """A release has no wheel that can be used. That is an outcome, and ends no command."""


class Wheel:
    def __init__(self, path: Path, name: str) -> None:
        self.sha256 = path.stem
        self._name = name
        self._metadata: zipfile.ZipInfo | None = None
        self._modules: dict[str, zipfile.ZipInfo] = {}  # By their path once installed.
        self._compiled: set[str] = set()
        try:
            self._archive = zipfile.ZipFile(path)
        except _DAMAGE as error:
            raise RewriteError(f"{name} is damaged: {error}") from None
        for member in self._archive.infolist():
            inside = member.filename
            if inside.endswith(".py"):
                prefix = _INSTALLED_AT_THE_TOP.match(inside)
                self._modules[inside[prefix.end() :] if prefix else inside] = member
            elif inside.endswith((".so", ".pyd")):
                self._compiled.add(inside.partition(".")[0])
            elif inside.endswith(".dist-info/METADATA") and inside.count("/") == 1:
                self._metadata = member
        if objection := self._objection():
            raise UnavailableError(objection)

    def children(self, package: str) -> list[str]:
        return sorted(self._tree.get(package, ()))

    def sources(self, package: str = "") -> Iterator[Source]:
        """Every module, or those of one package, each under its path once installed."""
        for path, member in sorted(self._modules.items()):
            if not package or path.startswith((f"{package}/", f"{package}.py")):
                module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
                yield Source(module, path, self._read(member))

    def holds(self, package: str) -> bool:
        return package in self._tops

    def has(self, module: str) -> bool:
        """Also a module that is compiled, and a folder without an `__init__.py`."""
        stem = module.replace(".", "/")
        return (
            f"{stem}.py" in self._modules
            or module in self._tree
            or f"{stem}/__init__.py" in self._modules
            or stem in self._compiled
        )

    @functools.cached_property
    def _tops(self) -> set[str]:
        return {path.partition("/")[0].removesuffix(".py") for path in self._modules}

    def demands(self, distribution: str) -> SpecifierSet:
        """What this release asks of another distribution when it is installed without extras."""
        demanded = SpecifierSet()
        metadata = self._read(self._metadata) if self._metadata else b""
        for line in BytesHeaderParser().parsebytes(metadata).get_all("Requires-Dist", ()):
            with suppress(ValueError):  # Old releases have requirements that no longer parse.
                requirement = Requirement(str(line))
                holds = not requirement.marker or requirement.marker.evaluate({"extra": ""})
                if holds and canonicalize_name(requirement.name) == distribution:
                    demanded &= requirement.specifier
        return demanded

    # Equal names give the same object, so that its digest and outline are worked out once.
    @functools.lru_cache(maxsize=16)  # noqa: B019
    def source(self, module: str) -> Source | None:
        stem = module.replace(".", "/")
        for path in (f"{stem}/__init__.py", f"{stem}.py"):
            if member := self._modules.get(path):
                return Source(module, f"{self._name}/{path}", self._read(member))
        return None

    @functools.cached_property
    def _tree(self) -> dict[str, set[str]]:
        tree: dict[str, set[str]] = {}
        for path in self._modules:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for depth in range(1, len(parts)) if all(p and "." not in p for p in parts) else ():
                tree.setdefault(".".join(parts[:depth]), set()).add(".".join(parts[: depth + 1]))
        return tree

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        try:
            with self._archive.open(member) as file:
                # Without a size, a member that understates its own would be inflated whole.
                return file.read(member.file_size + 1)
        except _DAMAGE as error:
            raise RewriteError(f"{self._name} is damaged: {error}") from None

    def _objection(self) -> str | None:
        read = [*self._modules.values(), *filter(None, [self._metadata])]
        sizes = [member.file_size for member in read]
        for what, size, limit in (
            ("the wheel", sum(m.file_size for m in self._archive.infolist()), MAX_UNPACKED_BYTES),
            ("the wheel's source", sum(sizes), MAX_SOURCE_BYTES),
            ("a file in the wheel", max(sizes, default=0), MAX_MODULE_BYTES),
        ):
            if size > limit:
                return f"{what} unpacks past the limit of {limit // 2**20} MiB"
        # zipfile cannot bound what the other methods unpack.
        if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in read):
            return "the wheel is compressed with another method than deflate"
        return None
