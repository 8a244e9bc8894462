"""What a name means where the copy stands, and whether it means that in the library's module."""

import ast
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TypeAlias

from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.enclosing import Enclosing, OuterVariable
from rewriter.derive.fork import Fork, is_fork
from rewriter.derive.function_variables import Variables
from rewriter.derive.pair import Copy, Original
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Source, definitions_named
from rewriter.locate.imports import makes_names_at_run_time
from rewriter.locate.referents import MODULE_ATTRIBUTES, Referent
from rewriter.locate.resolver import Resolver
from rewriter.locate.statements import (
    assigned_values,
    binders,
    is_surely_bound,
    statements_of_scope,
)
from rewriter.locate.syntax import dotted_name, shared_tree
from rewriter.model import Target
from rewriter.patterns import Tree


@dataclass(frozen=True)
class ModuleAttribute:
    """A global of the user's file that may change or be unbound. Each use must read it anew."""

    module: str
    name: str


# How code in another module gets what a name means in the copy.
Access: TypeAlias = SingleImport | ModuleAttribute | OuterVariable


class CopyScope:
    """Looks up the names that a copy reads from outside itself."""

    def __init__(self, copy: Copy, original: Original, *, knows_forks: bool) -> None:
        """With `knows_forks`, what a fork defines as the library does counts as the library's."""
        self._copy = copy
        self._original = original
        self._library_file = original.function.source
        self._own_files = copy.own_files or OwnFiles([copy.source])
        self._referents = self._own_files.referents(original.library)
        self._resolver = Resolver(original.library)
        self._enclosing = Enclosing(copy.function) if copy.function else None
        self.source = self._own_files.as_imported(copy.source)
        self.fork = self._find_fork() if knows_forks else None
        stands_in = self.fork is not None and self.fork.stands_in
        # Whether the copy's globals are those of the library's module.
        self.runs_in_library = copy.is_string_patch or stands_in
        # The module that the file's relative imports start from. In a file outside any package,
        # those that lead nowhere can only have been copied from the library.
        is_stray = not copy.source.package and self._has_stray_imports()
        self._placed = self._library_file if stands_in or is_stray else self.source
        self.is_libraries = cache(self._is_libraries)

    def _find_fork(self) -> Fork | None:
        function, original = self._copy.function, self._original.function
        if function is None or not is_fork(function, original, self.source.module):
            return None
        stands_in = self.source.module == original.source.module or self._has_stray_imports()
        return Fork(function, original, stands_in=stands_in)

    # What a name means

    def variable(self, name: str) -> OuterVariable | None:
        return self._enclosing.variable(name) if self._enclosing else None

    def referent(self, dotted: str) -> Referent | None:
        """What a dotted name means in the copy. None for a variable, or if nothing binds it."""
        name, *attributes = dotted.split(".")
        access = self.access(name)
        if isinstance(access, SingleImport) and access.module != self.source.module:
            first: Referent | None = self._referents.of_import(access.dotted)
        elif isinstance(access, ModuleAttribute) and (origin := self._origin(name)):
            first = self._referents.of_import(origin)
        else:
            first = None if self.variable(name) else self._referents.of(self.source, name)
        return self._referents.with_attributes(first, attributes) if first else None

    def referent_in_library(self, dotted: str) -> Referent | None:
        return self._referents.of_dotted(self._library_file, dotted)

    def source_of(self, referent: Referent) -> Source | None:
        """The file that has a referent's binding."""
        for source in (self.source, self._library_file):
            if source.digest == referent.digest:
                return source
        return self._referents.library.source(referent.place.module)

    def _is_libraries(self, name: str) -> bool:
        """Whether a name of the copy's keeps its meaning in the library's module, as it stands."""
        if name in self._copy.placeholders:
            return False
        in_library = self.referent_in_library(name)
        is_bound_in_library = in_library is not None and not in_library.is_builtin
        access = self.access(name)
        if access is None:  # The copy cannot run without the name, so it means the library's.
            return True
        if isinstance(access, OuterVariable) or in_library is None:
            return False
        if self.runs_in_library and is_bound_in_library:
            return True
        if self._is_the_copy_itself(name):
            return True
        if self.referent(name) == in_library:
            return in_library.is_builtin or self._can_rely_on_library(name)
        if self.is_missing(access):
            return is_bound_in_library  # It has moved, and the library knows where it is.
        return self.fork is not None and is_bound_in_library and not self.fork.has_changed(name)

    def _can_rely_on_library(self, name: str) -> bool:
        """Whether the library's module surely binds a name, and the project leaves that alone."""
        if self._own_files.may_assign(name):  # The copy would keep the object that it imported.
            return False
        source = self._library_file
        if name in source.outline.settled or name not in source.outline.names:
            return True
        return name in self.read_by_original or is_surely_bound(shared_tree(source.text).body, name)

    @cached_property
    def read_by_original(self) -> frozenset[str]:
        return frozenset(Variables(Tree(self._original.function.text)).outer_reads)

    def _is_the_copy_itself(self, name: str) -> bool:
        """Whether a name is that of both functions. Once it is edited, the original will do."""
        function = self._copy.function
        if function is None or not name == function.qualname == self._original.function.qualname:
            return False
        return name in self.source.outline.settled

    def holds_original(self, name: str) -> bool:
        """Whether a name has the original function itself, as after `old = lib.Runner.step`."""
        if self.runs_in_library:
            return False
        variable = self.variable(name)
        if variable is not None:
            values = list(variable.values)
        elif definitions_named(self.source, name):
            values = assigned_values(binders(self._module_body, name))
        else:
            values = []
        aliased = filter(None, map(dotted_name, values))
        original = self.referent_in_library(self._original.function.qualname)
        return original is not None and original in map(self.referent, [name, *aliased])

    def unread_stars(self) -> list[str]:
        """The modules without source from which the user's file alone star-imports."""
        if self.runs_in_library:
            return []
        shared = self._referents.unread_stars(self._library_file)
        return [each for each in self._referents.unread_stars(self.source) if each not in shared]

    def has_module(self, module: str) -> bool:
        return self._referents.library.has(module)

    def is_missing(self, imported: Access | None) -> bool:
        """Whether an import is from the library, and source shows that this release lacks it."""
        if not isinstance(imported, SingleImport):
            return False
        module, _, name = imported.dotted.rpartition(".")
        if not module or imported.package != self._original.target.package:
            return False
        return self._resolver.resolve(Target(module, name)).exists is False

    # How other code gets at it

    def access(self, name: str) -> Access | None:
        """How code in another module gets what a name means in the copy. None if it is unbound."""
        from_the_file = SingleImport(self.source.module, name)
        if name in self._copy.placeholders:  # The user will be told to define it in the file.
            return from_the_file
        if variable := self.variable(name):
            if not variable.imports:
                return variable
            return self._import_of(self.absolute(variable.imports[0].dotted), name)
        referent = self._referents.of(self.source, name)
        if referent is None:
            return None
        outline = self.source.outline
        if referent.is_builtin and name not in outline.names:
            return SingleImport("builtins", name)
        if origin := self._origin(name):
            _, _, imported = origin.rpartition(".")
            is_repeatable = self.is_surely_bound(name) and not self._own_files.may_assign(imported)
            if is_repeatable or (self.fork and self.fork.stands_in):
                return self._import_of(origin, name)
        is_bound_once = name in outline.settled or name in MODULE_ATTRIBUTES
        is_steady = is_bound_once and not makes_names_at_run_time(self.source)
        if (is_steady and not self._own_files.may_assign(name)) or self.runs_in_library:
            return from_the_file
        return ModuleAttribute(self.source.module, name)

    def is_surely_bound(self, name: str) -> bool:
        """Whether the user's file binds a global on every path, given that it may bind it."""
        outline = self.source.outline
        is_starred = name not in outline.names
        return is_starred or name in outline.settled or is_surely_bound(self._module_body, name)

    def submodules(self, name: str) -> list[str]:
        """The modules that the copy's surroundings load by `import name.a.b`, the longest first."""
        variable = self.variable(name)
        if variable is not None:
            modules = [each.name for each in variable.imports if each.as_name is None]
        else:
            modules = plainly_imported(self.source)
        below = {module for module in modules if module.startswith(f"{name}.")}
        return sorted(below, key=lambda module: (-len(module), module))

    def absolute(self, dotted: str) -> str:
        """The full form of a name such as "..a.b", which an import in the user's file names."""
        placed = self._placed if self._placed.package else self._library_file
        return placed.absolute(dotted) or dotted

    def _origin(self, name: str) -> str | None:
        """The full dotted name that a global is imported from, if it can be nothing else."""
        written = self.source.outline.origins.get(name, "")
        if self._placed is not self.source and written.startswith("."):
            return self.absolute(written)
        place = self._referents.origin(self.source, name)
        return f"{place.module}.{place.qualname}".rstrip(".") if place else None

    def _import_of(self, dotted: str, name: str) -> SingleImport:
        """An import of a dotted name. It is spelled as in the user's file, if that has one."""
        imported = SingleImport.of_dotted(dotted, name)
        as_module = replace(imported, module="", name=dotted)
        is_written_so = self.source.outline.plain_imports.get(name) == str(as_module)
        return as_module if is_written_so else imported

    def _has_stray_imports(self) -> bool:
        """Whether the user's file has a relative import that leads to no module."""
        origins = self.source.outline.origins.values()
        return not all(self._leads_to_a_module(each) for each in origins if each.startswith("."))

    def _leads_to_a_module(self, origin: str) -> bool:
        dotted = self.source.absolute(origin) or ""
        module, _, _ = dotted.rpartition(".")
        if not module:
            return False
        is_known = self.has_module(module) or self.has_module(dotted)
        return is_known or self._own_files.has_on_disk(self.source, origin)

    @cached_property
    def _module_body(self) -> list[ast.stmt]:
        return shared_tree(self.source.text).body


def plainly_imported(source: Source) -> list[str]:
    """The modules that a file loads by `import a.b`, without `as`, outside its functions."""
    statements = statements_of_scope(shared_tree(source.text).body)
    imports = [statement for statement in statements if isinstance(statement, ast.Import)]
    return [item.name for statement in imports for item in statement.names if not item.asname]
