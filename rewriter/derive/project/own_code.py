"""What the names in a project's code mean, and how other code can get at their objects."""

import ast
import builtins
import functools
import itertools

from rewriter.audit.project import Project
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import Patch
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.single_import import SingleImport
from rewriter.locate import Library, Source
from rewriter.locate.objects.code.spot import ParsedModule, Spot
from rewriter.locate.objects.code.variables import binds, imported_by, is_global, statement_of
from rewriter.locate.referents import Referents
from rewriter.locate.resolver import Resolver
from rewriter.locate.syntax import FunctionNode, ImportNode, dotted_name
from rewriter.model import Target

# What these builtins give depends on where they are called.
PLACE_BOUND = frozenset({"globals", "locals", "vars", "dir", "eval", "exec", "super", "__class__"})


class OwnCode:
    def __init__(
        self, project: Project, files: OwnFiles, library: Library, patches: tuple[Patch, ...]
    ) -> None:
        self.files = files
        self._project = project
        self._patches = patches
        self._patched_names = {patch.path[-1] for patch in patches}
        self._referents = Referents(library, project.sources.values())
        self._resolver = Resolver(self._referents.library)
        self.top = functools.cache(self._parse)

    def _parse(self, file: str) -> Spot:
        return ParsedModule(self._project.sources[file]).top

    def statements_at(self, place: Place) -> list[Spot]:
        """The innermost statements that span a line. There are several in `a = 1; b = 2`."""
        return _innermost_statements(self.top(place.file), place.line)

    def stores(self, at: Spot, name: str) -> list[Spot]:
        """All that may ever bind the variable which a name means at a node."""
        own_scope = at.scope
        for scope in at.scopes():
            is_hidden = isinstance(scope.node, ast.ClassDef) and scope.node is not own_scope.node
            if is_hidden or isinstance(scope.node, ast.Module):
                continue
            spots = scope.search(name)
            own = [spot for spot in spots if spot.scope.node is scope.node]
            if any(isinstance(spot.node, ast.Global) for spot in own):
                break
            if stores := [spot for spot in own if binds(spot.node, name)]:
                return stores + [spot for spot in spots if isinstance(spot.node, ast.Nonlocal)]
        spots = at.module.top.search(name)
        return [spot for spot in spots if binds(spot.node, name) and is_global(spot, name)]

    def reads(self, at: Spot, name: str) -> list[Spot]:
        """All reads in its file of the variable which a name means at a node."""
        own = [store.node for store in self.stores(at, name)]
        spots = (spot for spot in at.module.top.search(name) if isinstance(spot.node, ast.Name))
        return [
            spot
            for spot in spots
            if spot.is_read and [store.node for store in self.stores(spot, name)] == own
        ]

    def patches_on_import(self, source: Source) -> bool:
        places = (patch.place for patch in self._patches if patch.place.file == source.path)
        return any(spot.runs_on_import for place in places for spot in self.statements_at(place))

    def is_builtin(self, at: Spot, name: str) -> bool:
        may_be_starred = at.module.source.outline.binds_any
        is_offered = hasattr(builtins, name) and not name.startswith("__")
        if may_be_starred and is_offered:
            referent = self._referents.of(at.module.source, name)
            is_offered = referent is not None and referent.is_builtin
        return is_offered and not self.stores(at, name)

    def dotted(self, expression: Spot) -> str:
        """The full name of a builtin or of something imported, as "functools.wraps". Else empty."""
        first, dot, rest = (dotted_name(expression.node) or "").partition(".")
        if not first:
            return ""
        if self.is_builtin(expression, first):
            return f"builtins.{first}{dot}{rest}"
        origin = _origin(self.stores(expression, first))
        return f"{origin}{dot}{rest}" if origin else ""

    def definition(self, expression: Spot) -> Spot | None:
        """The project's `def` that a name surely means, perhaps through imports."""
        if isinstance(expression.node, ast.Name):
            stores = self.stores(expression, expression.node.id)
            if len(stores) == 1 and isinstance(stores[0].node, FunctionNode):
                return stores[0]
        dotted = self.dotted(expression)
        if not dotted:
            return None
        place = self._referents.of_import(dotted).place
        source = self._referents.library.source(place.module)
        if source is None or self._project.sources.get(source.path) is not source:
            return None
        stores = self.stores(self.top(source.path), place.qualname) if place.qualname else []
        is_one_def = len(stores) == 1 and isinstance(stores[0].node, FunctionNode)
        return stores[0] if is_one_def else None

    def imports_for(self, at: Spot, name: str) -> list[str] | None:
        """Statements that give other code what a name means at a node. None if there are none.

        The project's own import is repeated if that surely gives the same. So the project itself
        is imported only for what it defines.
        """
        stores = self.stores(at, name)
        is_of_module = all(is_global(store, name) for store in stores)
        origin = _origin(stores)
        # A second import of a patched name might get the new object, where the first got the old.
        is_repeatable = bool(origin) and origin.rpartition(".")[2] not in self._patched_names
        if is_repeatable and not (is_of_module and all(map(_is_in_a_block, stores))):
            return list(dict.fromkeys(map(_import_statement, stores)))
        source = at.module.source
        module = self.import_name(source)
        if not stores or not is_of_module or module is None:
            return None
        if not self._resolver.resolve(Target(source.module, name)).exists:
            return None
        return [f"from {module} import {name}"]

    def import_name(self, source: Source) -> str | None:
        """The name by which a file is imported. None for a script, which would then run twice."""
        name = self.files.import_name(source)
        if not name or not all(part.isidentifier() for part in name.split(".")):
            return None
        tests = self.top(source.path).search("__main__")
        is_script = name.endswith("__main__") or any(test.runs_on_import for test in tests)
        return None if is_script else name


def place_of(spot: Spot) -> Place:
    return Place(spot.module.source.path, spot.line)


def shown(place: Place) -> str:
    return f"{place.file}:{place.line}"


def is_called(read: Spot) -> bool:
    parent = read.parent.node if read.parent else None
    return isinstance(parent, ast.Call) and parent.func is read.node


def is_in_a_loop(spot: Spot) -> bool:
    """Whether a loop of its own function or module is around a node."""
    around = itertools.takewhile(lambda outer: outer.node is not spot.scope.node, spot.outwards())
    return any(isinstance(outer.node, ast.For | ast.AsyncFor | ast.While) for outer in around)


def _innermost_statements(around: Spot, line: int) -> list[Spot]:
    found = []
    for node in ast.iter_child_nodes(around.node):
        child = around.child(node)
        is_block_part = isinstance(node, ast.ExceptHandler | ast.match_case)
        if is_block_part:
            found += _innermost_statements(child, line)
        elif isinstance(node, ast.stmt) and line in child.line_numbers():
            found += _innermost_statements(child, line) or [child]
    return found


def _origin(stores: list[Spot]) -> str:
    """What a variable is imported from, if nothing else binds it. Else empty."""
    if not all(isinstance(store.node, ast.alias) for store in stores):
        return ""
    origins = set(map(imported_by, stores))
    return origins.pop() if len(origins) == 1 else ""


def _is_in_a_block(store: Spot) -> bool:
    """As under a `try` or `if TYPE_CHECKING`, where a module's import may not have run."""
    parent = statement_of(store).parent
    return parent is not None and not isinstance(parent.node, ast.Module)


def _import_statement(item: Spot) -> str:
    statement = statement_of(item).node
    assert isinstance(statement, ImportNode) and isinstance(item.node, ast.alias)
    if isinstance(statement, ast.Import):
        return str(SingleImport("", item.node.name, item.node.asname))
    module, _, name = imported_by(item).rpartition(".")
    return str(SingleImport(module, name, item.node.asname))
