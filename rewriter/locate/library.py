"""A set of modules that can be read, and how a target is found in one."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress

from rewriter.errors import DriftError
from rewriter.locate.definition import Assignment, Definition, Function, Unparsed, defined
from rewriter.locate.source import Source
from rewriter.model import Target, fits

_MAX_VISITS = 100  # Modules in which to look for the origin of one name.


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
        """The version of a distribution, given by its canonical name, as `module` would meet it."""

    @abstractmethod
    def release(self, module: str) -> tuple[str, str] | None:
        """The distribution and version that a module belongs to."""

    def has(self, module: str) -> bool:
        """Whether there is such a module, with or without Python source."""
        return bool(self.source(module) or self.children(module))

    def identity(self, package: str) -> str | None:
        """Text that stands for every file of a package, where those can never change."""
        return None

    def definitions(self, target: Target) -> list[Definition]:
        """Every definition that a target names. A name can have several."""
        if not target.is_glob:
            found = self.follow(target)
            return _selected(*found) if found else []
        words = [word.encode() for word in target.qualname.replace("*", ".").split(".")]
        selected = []
        for source in self.sources(target.module):
            try:
                if all(word in source.data for word in words if word.isascii()):
                    selected += _selected(source, target.qualname)
            except DriftError as error:
                selected.append(Unparsed(source, target.qualname, (1, 0), 0, True, str(error)))
        return selected

    def functions(self, target: Target) -> list[Function]:
        return [each for each in self.definitions(target) if isinstance(each, Function)]

    def sources(self, glob: str) -> Iterable[Source]:
        return filter(None, map(self.source, dict.fromkeys(self.modules(glob))))

    def modules(self, glob: str) -> Iterator[str]:
        """The names that fit a glob. Parts without `*` are taken on trust."""
        above, _, last = glob.rpartition(".")
        if "*" not in glob:
            yield glob
            return
        for package in self.modules(above):
            if last == "**":
                yield from self._below(package)
            else:
                children = self._importable(package) if "*" in last else [f"{package}.{last}"]
                yield from (child for child in children if fits(child.rpartition(".")[2], last))

    def _below(self, package: str) -> Iterator[str]:
        yield package
        for child in self._importable(package):
            yield from self._below(child)

    def _importable(self, package: str) -> list[str]:
        # Importing a package's `__main__` would run its program.
        return [child for child in self.children(package) if not child.endswith(".__main__")]

    def walk(self, package: str) -> Iterator[Source]:
        """The source of a package and of everything in it."""
        if source := self.source(package):
            yield source
        for child in self.children(package):
            yield from self.walk(child)

    def follow(self, target: Target, seen: set[Target] | None = None) -> tuple[Source, str] | None:
        """The module that defines a name, and its name there, through any re-exports."""
        seen = set() if seen is None else seen
        source = None if target in seen or len(seen) > _MAX_VISITS else self.source(target.module)
        seen.add(target)
        if source is None:
            return None
        if not _defines(source, target.qualname):
            for origin in self.origins(source, target.qualname):
                found = self.follow(origin, seen)
                if found and _defines(*found):
                    return found
        return source, target.qualname

    def origins(self, source: Source, qualname: str) -> Iterator[Target]:
        """Where a name that a module does not define may come from."""
        first, _, rest = qualname.partition(".")
        outline = source.outline
        package = source.module if source.is_package else source.module.rpartition(".")[0]
        stars = [star.removesuffix("*") + first for star in reversed(outline.stars)]
        if rest and source.is_package and first not in outline.origins:
            yield Target(f"{source.module}.{first}", rest)
        for name in [outline.origins[first]] if first in outline.origins else stars:
            with suppress(ImportError):
                dotted = importlib.util.resolve_name(name, package)
                module, _, last = dotted.rpartition(".")
                if rest and self.source(dotted):
                    yield Target(dotted, rest)
                elif module:
                    yield Target(module, last + qualname.removeprefix(first))


def _defines(source: Source, qualname: str) -> bool:
    # A module may import a name and assign it as well, as a fallback or to decorate it.
    found = defined(source, qualname.partition(".")[0].__eq__)
    return not all(isinstance(each, Assignment) for each in found)


def _selected(source: Source, glob: str) -> list[Definition]:
    return [each for each in defined(source, lambda name: fits(name, glob)) if each.is_targetable]
