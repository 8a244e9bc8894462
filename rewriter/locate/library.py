"""A set of modules that can be read, and how a target is found in one."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Iterator

from rewriter.locate.function import Function
from rewriter.locate.source import Source
from rewriter.locate.target import Target, fits

_MAX_REEXPORTS = 20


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
    def release(self, package: str) -> tuple[str, str] | None:
        """The distribution and version that a top-level package belongs to."""

    def identity(self, package: str) -> str | None:
        """Text that stands for every file of a package, where those can never change."""
        return None

    def functions(self, target: Target) -> list[Function]:
        """Every definition that a target names. A name can have several."""
        if not target.is_glob:
            found = self.follow(target)
            return _defined(*found) if found else []
        words = [word.encode() for word in target.qualname.replace("*", ".").split(".")]
        return [
            function
            for source in map(self.source, self.modules(target.module))
            if source and all(word in source.data for word in words if word.isascii())
            for function in _defined(source, target.qualname)
        ]

    def modules(self, glob: str) -> Iterator[str]:
        """The names that fit a glob. Parts without `*` are taken on trust."""
        above, _, last = glob.rpartition(".")
        if "*" not in glob:
            yield glob
            return
        for package in self.modules(above):
            name = f"{package}.{last}"
            children = self.children(package) if "*" in last else [name]
            yield from (child for child in children if fits(child, name))

    def walk(self, package: str) -> Iterator[Source]:
        """The source of a package and of everything in it."""
        if source := self.source(package):
            yield source
        for child in self.children(package):
            yield from self.walk(child)

    def follow(self, target: Target) -> tuple[Source, str] | None:
        """The module that defines a name, and its name there, through any re-exports."""
        module, qualname = target
        for _ in range(_MAX_REEXPORTS):
            source = self.source(module)
            if source is None:
                return None
            first, dot, rest = qualname.partition(".")
            outline = source.outline
            if first in outline.bases or any(d.qualname == first for d in outline.definitions):
                return source, qualname
            if first in outline.origins:
                package = module if source.is_package else module.rpartition(".")[0]
                try:
                    dotted = importlib.util.resolve_name(outline.origins[first], package)
                except ImportError:
                    break
            elif rest and self.source(f"{module}.{first}"):
                dotted = f"{module}.{first}"
            else:
                break
            if rest and self.source(dotted):
                module, qualname = dotted, rest
            elif "." in dotted:
                module, _, first = dotted.rpartition(".")
                qualname = first + dot + rest
            else:
                break
        return (source, qualname) if source else None


def _defined(source: Source, glob: str) -> list[Function]:
    return [
        Function(source, definition)
        for definition in source.outline.definitions
        if definition.is_targetable and fits(definition.qualname, glob)
    ]
