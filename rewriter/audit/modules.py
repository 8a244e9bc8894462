"""The project's own modules, and what their names stand for."""

import posixpath
from collections.abc import Callable

from rewriter.audit import values as v
from rewriter.audit.values import UNKNOWN, Module, Ref, Scope, Value, just
from rewriter.locate import Source

_MAX_HOPS = 20


class Modules:
    def __init__(self, sources: list[Source], run: Callable[[Scope], None]) -> None:
        """`run` goes through a module's statements, and fills its scope."""
        self.run = run
        self.sources = {source.module: source for source in sources}
        self.by_path = {source.path: source for source in sources}
        self.packages = {source.module for source in sources if source.is_package}
        # Folders without an `__init__.py`. Other packages may have modules in them too.
        self.folders = {
            ".".join(parts[:n])
            for name in self.sources
            for parts in [name.split(".")]
            for n in range(1, len(parts))
        }
        self.scopes: dict[str, Scope] = {}
        self.hops = 0

    def scope(self, source: Source) -> Scope:
        """In a cycle of imports it is half filled, as the module would be."""
        if source.path not in self.scopes:
            self.scopes[source.path] = Scope(source)
            self.run(self.scopes[source.path])
        return self.scopes[source.path]

    def named(self, dotted: str, importer: Source) -> Value:
        parts = dotted.split(".")
        above = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        if dotted in self.sources or not self.packages.isdisjoint(above):
            return just(Module(dotted))
        # A script finds the files beside it.
        folder = posixpath.dirname(importer.path)
        beside = self.by_path.get(posixpath.join(folder, *parts) + ".py")
        if (
            beside
            and beside is not importer
            and importer.module.rpartition(".")[0] not in self.packages
        ):
            return just(Module(beside.module))
        is_own = dotted in self.folders and (len(parts) > 1 or self._is_imported_as(dotted))
        return just(Module(dotted) if is_own else Ref(tuple(parts)))

    def relative(self, module: str, level: int, importer: Source) -> Value:
        parts = importer.module.split(".")
        kept = parts[: len(parts) - level + importer.is_package]
        return just(Module(".".join(filter(None, [*kept, module]))))

    def attribute(self, module: str, name: str) -> Value:
        source = self.sources.get(module)
        if source and (value := self.in_scope(self.scope(source), name)):
            return value
        inner = f"{module}.{name}".lstrip(".")
        if inner in self.sources or inner in self.folders:
            return just(Module(inner))
        is_shared = module in self.folders and self.packages.isdisjoint(
            [module.partition(".")[0], module]
        )
        return just(Ref(tuple(inner.split(".")))) if is_shared else UNKNOWN

    def in_scope(self, scope: Scope, name: str) -> Value | None:
        if name in scope.names:
            return self.settled(scope.names[name])
        stars = (self.settled(just(Module(star, name))) for star in reversed(scope.stars))
        return next((value for value in stars if value != UNKNOWN), None)

    def settled(self, value: Value) -> Value:
        """With the names looked up that were imported from the project's modules."""
        if not any(type(atom) is Module and atom.attribute for atom, _ in value):
            return value
        if self.hops >= _MAX_HOPS:
            return UNKNOWN
        self.hops += 1
        try:
            return v.union(
                v.under(self._imported(a), when)
                if type(a) is Module and a.attribute
                else ((a, when),)
                for a, when in value
            )
        finally:
            self.hops -= 1

    def _imported(self, name: Module) -> Value:
        if name in self._asked:  # As in `from . import sibling`, in a package's own file.
            inner = f"{name.name}.{name.attribute}"
            return (
                just(Module(inner)) if inner in self.sources or inner in self.folders else UNKNOWN
            )
        self._asked = self._asked | {name}
        try:
            return self.attribute(name.name, name.attribute)
        finally:
            self._asked = self._asked - {name}

    _asked: frozenset[Module] = frozenset()

    def _is_imported_as(self, folder: str) -> bool:
        """A folder of scripts may well be named after a library, which is then what is meant."""
        return any(package.startswith(f"{folder}.") for package in self.packages)
