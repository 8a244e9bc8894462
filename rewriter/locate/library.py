"""A set of modules whose source can be read: what is installed, or some published releases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from rewriter import cache
from rewriter.locate.source import Source
from rewriter.model import Value, fits_glob

T = TypeVar("T")


class ReleaseId(Value):
    """Which release of which distribution a module belongs to."""

    name: str  # The distribution's, in canonical form.
    version: str

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def pin(self) -> str:
        return f"{self.name}=={self.version}"


class Library(ABC):
    """Installed packages or published releases. Nothing that is read here is imported."""

    @abstractmethod
    def source(self, module: str) -> Source | None:
        """A module's source, or None if there is no such module or it is not Python."""

    @abstractmethod
    def children(self, package: str) -> list[str]:
        """The full names of the modules and packages directly in a package, sorted."""

    @abstractmethod
    def version(self, distribution: str, module: str) -> str | None:
        """The version of a distribution, given by its canonical name. None if it is not found.

        `module` is the module being patched. It tells which of several installed copies counts.
        """

    @abstractmethod
    def release(self, module: str) -> ReleaseId | None:
        """The release that a module belongs to."""

    def requires_python(self, module: str) -> str | None:
        """The `Requires-Python` of a module's release, such as ">=3.12". None if it has none.

        It is None for installed code too, which `rewrite` changes whatever its metadata says.
        """
        return None

    def has(self, module: str) -> bool:
        """Whether there is such a module, with or without Python source."""
        return bool(self.source(module) or self.children(module))

    def identity(self, package: str) -> str | None:
        """A hash of all of a top-level package's files, as in a published wheel.

        None if there is no telling when the files change. Then `remember` caches nothing.
        """
        return None

    def remember(self, package: str, key: tuple[object, ...], compute: Callable[[], T]) -> T:
        """What `compute` returns. It is cached under `key` if the package's files cannot change."""
        identity = self.identity(package)
        if identity is None:
            return compute()
        return cache.remember((identity, package, *key), compute)

    def walk(self, package: str) -> Iterable[Source]:
        """The source of a package and of everything in it."""
        if source := self.source(package):
            yield source
        for child in self.children(package):
            yield from self.walk(child)

    def sources(self, glob: str) -> Iterable[Source]:
        """The source of each module that fits a glob such as "lib.models.*.layers"."""
        for module in dict.fromkeys(self.modules(glob)):
            if source := self.source(module):
                yield source

    def modules(self, glob: str) -> Iterator[str]:
        """The names of the modules that fit a glob. `**` is a package and all modules below it.

        Only wildcards are looked up. So "lib.*.layers" gives "lib.a.layers" for each child `a` of
        `lib`, whether or not that has a `layers`.
        """
        if "*" not in glob:
            yield glob
            return
        package_glob, _, last = glob.rpartition(".")
        for package in self.modules(package_glob):
            if last == "**":
                yield from self._with_descendants(package)
            elif "*" in last:
                for child in self._importable_children(package):
                    if fits_glob(child.removeprefix(f"{package}."), last):
                        yield child
            else:
                yield f"{package}.{last}"

    def _with_descendants(self, package: str) -> Iterator[str]:
        yield package
        for child in self._importable_children(package):
            yield from self._with_descendants(child)

    def _importable_children(self, package: str) -> list[str]:
        # Importing a package's `__main__` would run its program.
        return [child for child in self.children(package) if not child.endswith(".__main__")]
