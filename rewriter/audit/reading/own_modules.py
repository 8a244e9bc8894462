"""Which modules are the project's own, and what their names stand for."""

import posixpath
from collections.abc import Callable

from rewriter.audit.reading import values
from rewriter.audit.reading.namespace import Namespace
from rewriter.audit.reading.own_files import OwnFile
from rewriter.audit.reading.paths import name_step
from rewriter.audit.reading.values import UNKNOWN, Imported, Module, Ref, Scope, Value, just
from rewriter.locate import Source


class OwnModules:
    def __init__(self, sources: list[Source], fill: Callable[[Scope], None]) -> None:
        """`fill` goes through a module's statements. It is called when a name is first needed."""
        self._fill = fill
        self.files = {source.path: OwnFile(source) for source in sources}
        self._by_name = {file.source.module: file for file in self.files.values()}
        self._packages = {source.module for source in sources if source.is_package}
        # These need no `__init__.py`, and other distributions may then have modules in them too.
        self._folders = {above for name in self._by_name for above in _enclosing(name)[:-1]}
        self._scopes: dict[str, Scope] = {}
        self._being_looked_up: set[Imported] = set()
        self.consulted: set[str] = set()  # The files whose names were asked for. The caller's.

    def scope(self, file: OwnFile) -> Scope:
        """A module's names. In a circle of imports they are half there, as the module's are."""
        self.consulted.add(file.path)
        if file.path not in self._scopes:
            self._scopes[file.path] = Namespace(file)
            self._fill(self._scopes[file.path])
        return self._scopes[file.path]

    def files_loaded_by(self, module: str) -> list[OwnFile]:
        """The files that importing one of the project's modules runs, its packages' first."""
        return [self._by_name[name] for name in _enclosing(module) if name in self._by_name]

    def exists(self, module: str) -> bool:
        return module in self._by_name or module in self._folders

    def named(self, dotted: str, importer: Source) -> Module | Ref:
        """The module that an absolute import means: the project's, or another package's."""
        if dotted in self._by_name or not self._packages.isdisjoint(_enclosing(dotted)):
            return Module(dotted)
        parts = dotted.split(".")
        # A script finds the files beside it.
        beside = self.files.get(posixpath.join(posixpath.dirname(importer.path), *parts) + ".py")
        is_script = importer.module.rpartition(".")[0] not in self._packages
        if is_script and beside is not None and beside.source is not importer:
            return Module(beside.source.module)
        if dotted in self._folders and (len(parts) > 1 or self._holds_a_package(dotted)):
            return Module(dotted)
        return Ref(tuple(map(name_step, parts)))

    def relative(self, dotted: str, level: int, importer: Source) -> Module:
        """The module that `from ..dotted import` means, with `level` dots."""
        package = importer.package.split(".")
        kept = package[: max(len(package) - level + 1, 0)]
        return Module(".".join(part for part in [*kept, dotted] if part))

    def attribute(self, module: str, name: str) -> Value:
        file = self._by_name.get(module)
        if file is not None and (value := self.in_scope(self.scope(file), name)):
            return value
        inner = f"{module}.{name}".removeprefix(".")
        if self.exists(inner):
            return just(Module(inner))
        is_shared = self._packages.isdisjoint([module.partition(".")[0], module])
        if module in self._folders and is_shared:
            return just(Ref(tuple(map(name_step, inner.split(".")))))
        return UNKNOWN

    def in_scope(self, scope: Scope, name: str) -> Value | None:
        """A name's value in one scope, or None if nothing there binds it."""
        value = scope.names.get(name)
        if value is not None:
            return self.settled(value)
        for module in reversed(scope.starred):
            value = self._imported(Imported(module, name))
            if value is not UNKNOWN:
                return value
        return None

    def settled(self, value: Value) -> Value:
        """The value, with each name that was imported from the project looked up."""
        if not any(type(atom) is Imported for atom, _ in value):
            return value
        return values.union(
            values.under(self._imported(atom) if isinstance(atom, Imported) else just(atom), when)
            for atom, when in value
        )

    def _imported(self, imported: Imported) -> Value:
        if imported in self._being_looked_up:  # As in `from . import sibling`, in `__init__.py`.
            inner = f"{imported.module}.{imported.name}"
            return just(Module(inner)) if self.exists(inner) else UNKNOWN
        self._being_looked_up.add(imported)
        try:
            return self.attribute(imported.module, imported.name)
        finally:
            self._being_looked_up.discard(imported)

    def _holds_a_package(self, folder: str) -> bool:
        """A folder of mere scripts may be named after a library, which is then what is meant."""
        return any(package.startswith(f"{folder}.") for package in self._packages)


def _enclosing(module: str) -> list[str]:
    """Gives ["a", "a.b", "a.b.c"] for "a.b.c"."""
    parts = module.split(".")
    return [".".join(parts[:count]) for count in range(1, len(parts) + 1)]
