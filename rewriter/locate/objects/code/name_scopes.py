"""What the names in a library's own code refer to, such as a decorator or an annotation."""

import ast
import builtins
import functools
import sys
from dataclasses import dataclass

from rewriter.locate.definition import Definition, definitions_named
from rewriter.locate.library import Library
from rewriter.locate.meaning import Kind, Meaning
from rewriter.locate.objects.code.spot import ParsedModule, Spot
from rewriter.locate.resolver import Resolver
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    import_origin,
    imported_name,
    parse_statement,
)
from rewriter.model import Target

_TREES_KEPT = 12  # A large module's tree takes 20 MiB.
# Packages that offer the things of another under the same names.
_SAME_PACKAGE = {
    "typing_extensions": "typing",
    "_typing": "typing",
    "_functools": "functools",
    "_py_abc": "abc",
    "_py_warnings": "warnings",
    "attrs": "attr",
}


@dataclass(frozen=True)
class Scope:
    """A module, or a function in it."""

    module: str
    # What the function's own imports bind: `from .a import b` gives ("b", ".a.b").
    imports: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, module: str, function: ast.AST) -> "Scope":
        statements = (node for node in ast.walk(function) if isinstance(node, ImportNode))
        imports = {
            imported_name(item): import_origin(statement, item)
            for statement in statements
            for item in statement.names
        }
        return cls(module, tuple(imports.items()))


class Scopes:
    """Resolves dotted names as a library's code spells them, and parses what they lead to."""

    def __init__(self, library: Library, resolver: Resolver) -> None:
        self.library = library
        self.resolver = resolver
        self.meaning = functools.cache(self._meaning)
        # Few are held, since one class's tree can take megabytes.
        self.statements = functools.lru_cache(maxsize=64)(self._statements)
        self.definitions = functools.lru_cache(maxsize=256)(self._definitions)
        self.parsed = functools.lru_cache(maxsize=_TREES_KEPT)(self._parse)

    def _meaning(self, scope: Scope, dotted: str) -> Meaning:
        """What a name such as "nn.Module" means in a scope, through aliases."""
        target = self.target(scope, dotted)
        if not target.qualname:
            return Meaning(exists=True, home=target, kind=Kind.MODULE)
        if target.module != scope.module and not self.library.has(target.module):
            return Meaning(exists=None, last_import=target)
        return self.meaning_at(target)

    def meaning_at(self, target: Target) -> Meaning:
        """What a name in a module or a class means, through imports, base classes and aliases."""
        return self.resolver.through_aliases(self.resolver.resolve(target))

    def target(self, scope: Scope, dotted: str) -> Target:
        """The binding that a dotted name reads, without following the module's imports."""
        first, dot, rest = dotted.partition(".")
        imported = dict(scope.imports).get(first)
        source = self.library.source(scope.module) if imported else None
        absolute = source.absolute(imported) if source and imported else None
        if absolute is None:
            return Target(scope.module, dotted)
        return self.split(absolute + dot + rest)

    def split(self, dotted: str) -> Target:
        """Finds where the modules end in an absolute name: "lib.a.C.f" may give `lib.a:C.f`."""
        module, *rest = dotted.split(".")
        while rest and self.library.has(f"{module}.{rest[0]}"):
            module += f".{rest.pop(0)}"
        return Target(module, ".".join(rest))

    def identity(self, scope: Scope, dotted: str) -> str:
        """The top-level package and the last name of what a name refers to, however it is spelled.

        After `from functools import wraps as w`, "w" gives "functools.wraps", whether or not the
        source of `functools` is at hand. Empty if the name cannot be followed.
        """
        if standard := self.standard_identity(scope, dotted):
            return standard
        meaning = self.meaning(scope, dotted)
        place = meaning.home or meaning.last_import
        if place is not None:
            return _identity(f"{place.module}.{place.qualname}")
        return ""

    def is_standard(self, scope: Scope, dotted: str) -> bool:
        """Whether a name refers to something in Python's own library."""
        return self.identity(scope, dotted).partition(".")[0] in sys.stdlib_module_names

    def standard_identity(self, scope: Scope, dotted: str) -> str:
        """`identity`, for a builtin or what is imported straight from Python's own library.

        It is empty for any other name. This opens no other module.
        """
        source = self.library.source(scope.module)
        if source is None:
            return ""
        first, dot, rest = dotted.partition(".")
        outline = source.outline
        origin = dict(scope.imports).get(first) or outline.origins.get(first)
        if origin is None:
            is_builtin = first not in outline.names and hasattr(builtins, first)
            return _identity(f"builtins.{dotted}") if is_builtin else ""
        package = origin.partition(".")[0]
        if package in sys.stdlib_module_names or package in _SAME_PACKAGE:
            return _identity(origin + dot + rest)
        return ""

    def _definitions(self, home: Target) -> list[Definition]:
        """The statements that define a name, but no `@overload` stubs. There may be several."""
        source = self.library.source(home.module)
        named = definitions_named(source, home.qualname) if source else []
        return [definition for definition in named if definition.is_targetable]

    def _statements(self, home: Target) -> list[ast.stmt]:
        """The trees of `definitions`. Do not change them."""
        statements = []
        for definition in self.definitions(home):
            try:
                statements.append(parse_statement(definition.text))
            except SyntaxError:  # It shares its line with a header, as in `else: x = 1`.
                continue
        return statements

    def _parse(self, module: str) -> ParsedModule | None:
        """A module's tree. None if it has no source, or does not parse."""
        source = self.library.source(module)
        try:
            return ParsedModule(source) if source else None
        except (SyntaxError, ValueError, RecursionError):
            return None

    def spots(self, home: Target) -> list[Spot]:
        """The `def` and `class` statements of a name, in their module's tree."""
        parsed = self.parsed(home.module)
        spots = parsed.definitions(home.qualname) if parsed else []
        lines = [definition.last_line for definition in self.definitions(home)]
        return [spot for spot in spots if spot.line_numbers()[-1] in lines]

    def functions(self, home: Target) -> list[FunctionNode]:
        """The `def`s of a name. Empty if anything else defines it too."""
        statements = self.statements(home)
        functions = [node for node in statements if isinstance(node, FunctionNode)]
        return functions if len(functions) == len(self.definitions(home)) else []


def _identity(dotted: str) -> str:
    package, _, _ = dotted.partition(".")
    _, _, name = dotted.rpartition(".")
    return f"{_SAME_PACKAGE.get(package, package)}.{name}"
