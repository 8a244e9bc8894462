"""Who holds a library's function under another name.

A patch passes such a holder by, and a change in place does not.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.checks.lookup import Lookup
from rewriter.audit.reading.paths import Hop, is_on_instance
from rewriter.audit.sites.site import Attribute, Call, Import, Use
from rewriter.derive.pair import ProjectCall
from rewriter.derive.project.moved_function import outer_names
from rewriter.derive.project.own_code import OwnCode, is_called, place_of, shown
from rewriter.derive.project.patch_function import PatchFunction, assigned_value
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate import Function
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import statement_of
from rewriter.locate.parameters import interface_of
from rewriter.locate.syntax import imported_name, last_name, string_of
from rewriter.model import Target

# They look at a function, and do not keep it.
_INSPECTORS = frozenset(
    {"builtins.getattr", "builtins.hasattr", "builtins.isinstance", "builtins.callable"}
    | {"inspect.getsource", "inspect.signature", "functools.wraps"}
)


@dataclass(frozen=True)
class SavedOriginal:
    """The variable through which a wrapper calls the old function."""

    name: str
    read: Spot  # Where the project takes that function from the library.
    has_other_readers: bool  # Whether code outside the wrapper reads the variable too.


class OldReferences:
    """The project's own reads of the functions that it patches."""

    def __init__(self, uses: tuple[Use, ...], lookup: Lookup, code: OwnCode) -> None:
        self._lookup = lookup
        self._code = code
        self._uses_by_name: defaultdict[object, list[Use]] = defaultdict(list)
        for use in uses:
            self._uses_by_name[use.path[-1]].append(use)

    def holders(self, statement: PatchStatement) -> list[Spot]:
        """The imports and reads by which the project keeps the function that a patch replaces."""
        return [read for read in self._reads(statement) if self._keeps(read, statement)]

    def saved_original(self, function: PatchFunction) -> SavedOriginal | None:
        """None unless the function reads exactly one variable that only ever has the old one."""
        reads = {read.node for read in self._reads(function.statement)}
        found = []
        for name in outer_names(function.node):
            source = self._source_of(name, function)
            if source is not None and source.node in reads:
                found.append(SavedOriginal(name, source, self._is_read_elsewhere(name, function)))
        return found[0] if len(found) == 1 else None

    def calls(self, statement: PatchStatement, original: Function) -> tuple[ProjectCall, ...]:
        """The project's calls of the function, with `self` counted among the arguments."""
        interface = interface_of(original.text)
        calls = []
        for use in self._uses_of(statement):
            if isinstance(use, Call):
                is_bound = is_on_instance(use.path) or "classmethod" in interface.decorators
                has_receiver = original.is_method and is_bound and not interface.is_static
                calls.append(ProjectCall(shown(use.place), use.arguments.positional + has_receiver))
        return tuple(calls)

    def calls_by_another_name(self, function: PatchFunction) -> bool:
        """Whether it calls the old function by a name that the patch leaves, as a re-export."""
        statement, lines = function.statement, function.spot.line_numbers()
        return any(
            isinstance(use, Call)
            and use.place.file == function.spot.module.source.path
            and use.place.line in lines
            and not is_on_instance(use.path)
            and self._lookup.find(use.path).name != statement.target
            for use in self._uses_of(statement)
        )

    def _is_read_elsewhere(self, name: str, function: PatchFunction) -> bool:
        for read in self._code.reads(function.spot, name):
            is_outside = not _lies_in(read, function.spot)
            if is_outside and (self._keeps(read, function.statement) or is_called(read)):
                return True
        return False

    def _source_of(self, name: str, function: PatchFunction) -> Spot | None:
        """The expression or the import from which a variable gets its one value."""
        stores = self._code.stores(function.spot, name)
        stores = [store for store in stores if not _is_none(assigned_value([store]))]
        if len(stores) != 1 or not function.is_steady(stores):
            return None
        (store,) = stores
        source = assigned_value(stores) or store
        factory = function.factory
        if (
            factory
            and isinstance(store.node, ast.arg)
            and store.scope.node is factory.function.node
        ):
            source = factory.argument(name) or store
        if isinstance(source.node, ast.Name) and source.is_read:  # Saved first, and then passed.
            earlier = self._code.stores(source, source.node.id)
            return assigned_value(earlier) or (earlier[0] if len(earlier) == 1 else None)
        return source

    def _uses_of(self, statement: PatchStatement) -> Iterator[Use]:
        home = self._lookup.find(statement.patch.path).home
        for use in self._uses_by_name[statement.patch.path[-1]]:
            if home is not None and self._lookup.find(use.path).home == home:
                yield use

    def _reads(self, statement: PatchStatement) -> list[Spot]:
        """Each import, attribute and `getattr` that gives the function, and no bound method."""
        name = _last_part(statement.target)
        found: dict[ast.AST, Spot] = {}
        for use in self._uses_of(statement):
            is_unbound = not is_on_instance(use.path) and Hop.CLASS not in use.path
            if isinstance(use, Import | Attribute) and is_unbound:
                for around in self._code.statements_at(use.place):
                    spots = around.search(name)
                    found |= {spot.node: spot for spot in spots if _is_read_by(spot, use)}
        # The audit records no read of a helper's argument, nor one that has a default.
        if statement.holder is not None:
            holder = ast.dump(statement.holder.node)
            for spot in statement.spot.scope.search(name):
                read = _attribute_read(spot)
                if read is not None and ast.dump(_holder_of(read)) == holder:
                    found[read.node] = read
        return list(found.values())

    def _keeps(self, read: Spot, statement: PatchStatement) -> bool:
        if isinstance(read.node, ast.alias):  # In a function, each call imports anew.
            is_before_patch = any(read.scope.node is each.node for each in statement.spot.scopes())
            return read.runs_on_import or is_before_patch
        assert read.parent is not None
        parent = read.parent.node
        if isinstance(parent, ast.Call):
            callee = self._code.dotted(read.parent.child(parent.func))
            return not is_called(read) and callee not in _INSPECTORS
        return not isinstance(parent, ast.Attribute | ast.Compare)


def is_called_later(holder: Spot, besides: Spot | None) -> bool:
    """Whether its file calls the name that an import or an assignment binds, outside a function."""
    match holder.node, statement_of(holder).node:
        case ast.alias() as item, _:
            name: str | None = imported_name(item)
        case _, ast.Assign([target]) | ast.AnnAssign(target):
            name = last_name(target)
        case _:
            name = None
    spots = holder.module.top.search(name) if name else []
    return any(is_called(spot) and not (besides and _lies_in(spot, besides)) for spot in spots)


def _lies_in(spot: Spot, function: Spot) -> bool:
    return any(outer.node is function.node for outer in spot.outwards())


def keeps_the_old(holder: Spot) -> str:
    place = shown(place_of(holder))
    return f"{place} keeps the old function, which now changes too, and so cannot be put back"


def _last_part(target: Target) -> str:
    return target.qualname.rpartition(".")[2]


def _is_none(value: Spot | None) -> bool:
    return value is not None and isinstance(value.node, ast.Constant) and value.node.value is None


def _is_read_by(spot: Spot, use: Use) -> bool:
    if isinstance(use, Import):
        return isinstance(spot.node, ast.alias)
    return isinstance(spot.node, ast.Attribute) and spot.is_read


def _attribute_read(spot: Spot) -> Spot | None:
    """The whole of `x.name` or of `getattr(x, "name")`, given the node that spells the name."""
    if isinstance(spot.node, ast.Attribute):
        return spot if spot.is_read else None
    match spot.parent.node if spot.parent else None:
        case ast.Call(ast.Name("getattr"), [_, name, *_]) if name is spot.node and string_of(name):
            return spot.parent
    return None


def _holder_of(read: Spot) -> ast.expr:
    assert isinstance(read.node, ast.Attribute | ast.Call)
    return read.node.value if isinstance(read.node, ast.Attribute) else read.node.args[0]
