"""The library's function that a patch replaces, and whom a change of it in place would reach."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rewriter.audit.checks.lookup import Lookup, What
from rewriter.derive.project.derived_transform import UnfitError
from rewriter.derive.project.patch_function import DESCRIPTORS
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate import Function, definitions_named
from rewriter.locate.callers.call_graph import CallGraph
from rewriter.locate.callers.method_reads import Method
from rewriter.locate.objects.code.name_scopes import Scope
from rewriter.locate.objects.things import AClass
from rewriter.locate.syntax import FunctionNode, called_name, parse_statement
from rewriter.model import Target

# They mark a function, and give it back.
_MARKERS = frozenset({"typing.override", "typing.final", "typing.no_type_check"})


@dataclass(frozen=True)
class LibraryFunction:
    definition: Function
    binding: Target  # The name that the patch sets. The function may be imported there.
    lookup: Lookup

    @property
    def target(self) -> Target:
        return self.definition.target

    @cached_property
    def node(self) -> FunctionNode:
        node = parse_statement(self.definition.text)
        assert isinstance(node, FunctionNode)
        return node

    @property
    def descriptors(self) -> tuple[str, ...]:
        identities = map(self._identity, self.node.decorator_list)
        return tuple(identity for identity in identities if identity in DESCRIPTORS)

    @property
    def other_decorators(self) -> list[str]:
        """As written, without their arguments."""
        return [
            f"`@{called_name(decorator) or ast.unparse(decorator)}`"
            for decorator in self.node.decorator_list
            if self._identity(decorator) not in DESCRIPTORS | _MARKERS
        ]

    def further_reach(self, graph: CallGraph) -> Iterator[str]:
        """How the library may get at the changed function, where the patch leaves it the old."""
        if self.binding != self.target:
            yield f"it changes {self.target} for every caller, and the patch only {self.binding}"
            return
        owner = Target(self.target.module, self.target.container)
        callee = Method(owner, self.definition.name) if owner.qualname else self.target
        if holder := graph.first_holder(callee):
            place = holder.place if holder.line else holder.file
            yield f"{place} may keep the old function, which the patch misses and this changes"
        if owner.qualname and self._class_may_wrap(owner):
            yield f"the code that makes {owner.qualname} may keep or wrap the old method"
        setters = definitions_named(self.definition.source, f"{self.target.qualname}.setter")
        deleters = definitions_named(self.definition.source, f"{self.target.qualname}.deleter")
        if setters or deleters:
            yield "the property keeps its setter or deleter"

    def _class_may_wrap(self, owner: Target) -> bool:
        """Whether a decorator, a metaclass or `__init_subclass__` gets to see the method."""
        surface = self.lookup.surface
        if any(self._may_wrap(each) for each in surface.classes.body(owner).makers):
            return True
        if any(isinstance(each, AClass) for each in surface.classes.metaclasses(AClass(owner))):
            return True
        hooks = surface.find(AClass(owner), "__init_subclass__").home
        spots = surface.scopes.spots(hooks) if hooks else []
        return any(spot.search(self.definition.name) or spot.search("setattr") for spot in spots)

    def _may_wrap(self, class_decorator: str) -> bool:
        """Whether a decorator, given by its dotted name, may do anything with the method."""
        surface, scope = self.lookup.surface, Scope(self.target.module)
        if class_decorator and surface.scopes.is_standard(scope, class_decorator):
            return False
        home = surface.scopes.meaning(scope, class_decorator).home if class_decorator else None
        spots = surface.scopes.spots(home) if home else []
        if home is None or not spots:
            return True
        name, mentions = self.definition.name, surface.classes.mentions(home)
        is_named = name in mentions.stored or any(spot.search(name) for spot in spots)
        return is_named or mentions.sets_computed_names

    def _identity(self, decorator: ast.expr) -> str:
        name = called_name(decorator)
        return self.lookup.surface.scopes.identity(Scope(self.target.module), name) if name else ""


def library_function(statement: PatchStatement, lookup: Lookup) -> LibraryFunction:
    """Raises `UnfitError` unless the patched name is surely a `def`, which it does not inherit."""
    found = lookup.find(statement.patch.path)
    if found.what is not What.FUNCTION or found.home is None:
        raise UnfitError("")  # It goes without saying that a value or a class is assigned.
    definitions = lookup.originals(statement.patch.path)
    has_alternatives = lookup.resolver.resolve(found.name).has_alternatives
    if len(definitions) != 1 or not isinstance(definitions[0], Function) or has_alternatives:
        raise UnfitError("the library may bind the name in several ways")
    if found.name != found.home and found.name.container:
        raise UnfitError(f"a change of {found.home} would reach other classes too")
    return LibraryFunction(definitions[0], found.name, lookup)
