"""Whether a name means the same in two modules: it does only if both lead to one binding.

That two definitions read alike proves nothing. `def h(): return K` in two files is two functions,
and each reads its own `K`.
"""

import ast
import builtins
import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from rewriter import cache
from rewriter.locate.imports import Imports, makes_names_at_run_time, module_itself
from rewriter.locate.library import Library, ReleaseId
from rewriter.locate.meaning import member_of
from rewriter.locate.source import Source
from rewriter.locate.statements import statements_of_scope
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    import_origin,
    imported_name,
    shared_tree,
    stored_names,
)
from rewriter.model import Target

# Python gives each module its own.
MODULE_ATTRIBUTES = frozenset(
    {"__name__", "__file__", "__package__", "__doc__", "__spec__", "__loader__"}
)


@dataclass(frozen=True)
class Referent:
    """The binding that a name leads to. Names with equal referents have the same object."""

    place: Target  # A module has no qualified name, and a builtin is like `builtins:max`.
    digest: str = ""  # Of the place's file, since a user's file may be named like a library's.
    is_changing: bool = field(default=False, compare=False)  # A function declares it `global`.

    @property
    def is_builtin(self) -> bool:
        return self.place.module == "builtins"


class Referents:
    """Follows names through imports, as far as source shows that the object is still the same.

    It stops at a module that may bind the name in several ways, as by a `try` with a fallback. So
    names with different referents may still have one object, but never the other way round.
    """

    def __init__(self, library: Library, own: Iterable[Source] = ()) -> None:
        """`own` are a project's files, which may import from each other and from the library."""
        self.library: Library = _WithOwnFiles(library, own)
        self._imports = Imports(self.library)
        self._known: dict[Referent, Referent] = {}  # From a module's binding to where it leads.
        self._starred = functools.cache(lambda source: dict(self._imports.starred_modules(source)))
        self._steady_imports = functools.cache(_steady_imports)

    def of(self, source: Source, name: str) -> Referent | None:
        """What a global means in a module's code. None if it is unbound there, and no builtin.

        A builtin's name is taken for the builtin even if `unread_stars` could bind it.
        """
        if name in source.outline.names or name in MODULE_ATTRIBUTES or self._offers(source, name):
            return self._attribute(source, name)
        if hasattr(builtins, name):
            return Referent(Target("builtins", name))
        if source.outline.binds_any:
            starred = self._starred(source).values()
            if any(each is None or makes_names_at_run_time(each) for each in starred):
                return _binding(source, name)
        return None

    def are_same(self, name: str, one: Source, other: Source) -> bool:
        """Whether a global is bound in two modules, and has the same object in both."""
        referent = self.of(one, name)
        return referent is not None and referent == self.of(other, name)

    def of_dotted(self, source: Source, dotted: str) -> Referent | None:
        """Like `of`, for code such as `nn.functional.relu`."""
        name, *attributes = dotted.split(".")
        referent = self.of(source, name)
        return self.with_attributes(referent, attributes) if referent else None

    def with_attributes(self, referent: Referent, attributes: list[str]) -> Referent:
        """What reading these attributes from an object leads to, one after the other."""
        for attribute in attributes:
            place = member_of(referent.place, attribute)
            is_module = not referent.place.qualname
            referent = self._at(place) if is_module else replace(referent, place=place)
        return referent

    def of_import(self, dotted: str) -> Referent:
        """What an import binds, given its full name: "a.b.c" for `from a.b import c`."""
        return self._at(_imported_place(dotted))

    def origin(self, source: Source, name: str) -> Target | None:
        """The place from which a module imports a name. None if it may get it in another way."""
        if self._attribute(source, name) == _binding(source, name):
            return None
        return next(iter(self._origins(source, name)), None)

    def unread_stars(self, source: Source) -> list[str]:
        """The modules without source that a module star-imports, at any depth."""
        if not source.outline.binds_any:
            return []
        return sorted(module for module, found in self._starred(source).items() if found is None)

    def _at(self, place: Target) -> Referent:
        """What a module's attribute leads to, or the module itself."""
        if not place.qualname:
            return Referent(place)
        source = self.library.source(place.module)
        if source is not None:
            return self._attribute(source, place.qualname)
        return self._submodule(place) or Referent(place)

    def _submodule(self, place: Target) -> Referent | None:
        submodule = f"{place.module}.{place.qualname}"
        return Referent(module_itself(submodule)) if self.library.has(submodule) else None

    def _attribute(self, source: Source, name: str) -> Referent:
        """What a module's name leads to: where all its imports agree, or else its own binding."""
        own = _binding(source, name)
        if own in self._known:
            return self._known[own]
        origins = self._origins(source, name)
        # This is the answer while the imports are followed. They may go round, as `from . import x`
        # does in a package's own file, and Python then takes the submodule.
        submodule = self._submodule(own.place) if origins and source.is_package else None
        self._known[own] = submodule or own
        found = {self._at(origin) for origin in origins}
        # An import keeps the value that a name had then, and misses what is assigned later.
        is_certain = len(found) == 1 and not any(each.is_changing for each in found)
        self._known[own] = found.pop() if is_certain else own
        return self._known[own]

    def _origins(self, source: Source, name: str) -> list[Target]:
        """The places from which a module may import a name. Empty if it may be none of them."""
        if name in MODULE_ATTRIBUTES or self.unread_stars(source):
            return []
        offers = self._offers(source, name)
        if name not in source.outline.names:  # A submodule, or a lazy package's name.
            first = next(self._imports.trail(source, name), None)
            return offers or ([first] if first else [])
        written = self._steady_imports(source).get(name)
        dotted = source.absolute(written) if written else None
        return [_imported_place(dotted), *offers] if dotted else []

    def _offers(self, source: Source, name: str) -> list[Target]:
        return self._imports.star_origins(source, name) if source.outline.binds_any else []


def _binding(source: Source, name: str) -> Referent:
    is_changing = name in source.outline.late_names
    return Referent(Target(source.module, name), source.digest, is_changing)


def _imported_place(dotted: str) -> Target:
    module, _, name = dotted.rpartition(".")
    return Target(module, name) if module else module_itself(dotted)


def _steady_imports(source: Source) -> dict[str, str]:
    """The names that a module only ever imports from one place, each with that place as written."""

    def compute() -> dict[str, str]:
        origins: defaultdict[str, set[str]] = defaultdict(set)
        otherwise_bound = set(source.outline.late_names | source.outline.deleted)
        for statement in statements_of_scope(shared_tree(source.text).body):
            if isinstance(statement, ImportNode):
                for item in statement.names:
                    origins[imported_name(item)].add(import_origin(statement, item))
            else:
                otherwise_bound.update(_bound_by(statement))
        steady = [name for name in origins if len(origins[name]) == 1]
        return {name: min(origins[name]) for name in steady if name not in otherwise_bound}

    return cache.remember(("steady imports", source.digest), compute)


def _bound_by(statement: ast.stmt) -> list[str]:
    """The names that a statement other than an import binds, but not those that its blocks do."""
    if isinstance(statement, FunctionNode | ast.ClassDef):
        return [statement.name]
    children = ast.iter_child_nodes(statement)
    heads = [each for each in children if isinstance(each, ast.expr | ast.withitem)]
    return [name for head in heads for name in stored_names(head)]


class _WithOwnFiles(Library):
    """A library, and in front of it a project's files."""

    def __init__(self, library: Library, own: Iterable[Source]) -> None:
        self._library = library
        self._own = {source.module: source for source in own}

    def source(self, module: str) -> Source | None:
        own = self._own.get(module)
        if own is not None and own.package:
            return own
        # A file outside any package is often named after the library that it patches.
        return self._library.source(module) or own

    def has(self, module: str) -> bool:
        return module in self._own or self._library.has(module)

    def children(self, package: str) -> list[str]:
        return self._library.children(package)

    def version(self, distribution: str, module: str) -> str | None:
        return self._library.version(distribution, module)

    def release(self, module: str) -> ReleaseId | None:
        return self._library.release(module)

    def identity(self, package: str) -> str | None:
        is_own = any(module.partition(".")[0] == package for module in self._own)
        return None if is_own else self._library.identity(package)
