"""The `def` or lambda that a patch installs, where the statement shows that beyond doubt.

The audit takes a decorator that it does not understand to change nothing, which suits a search for
faults. A transform must not drop one, so here the value's expression is followed step by step.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.sites.site import OwnFunction
from rewriter.derive.project.derived_transform import UnfitError
from rewriter.derive.project.own_code import OwnCode, is_in_a_loop, place_of, shown
from rewriter.derive.project.patch_statement import PatchStatement
from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.code.variables import is_global, returned
from rewriter.locate.syntax import FunctionNode, ImportNode

DESCRIPTORS = frozenset(
    {"builtins.staticmethod", "builtins.classmethod", "builtins.property"}
    | {"functools.cached_property"}
)
_MOST_STEPS = 8  # Names may be assigned from each other in a circle.


@dataclass(frozen=True)
class Factory:
    """The call in `Runner.step = make_step(rate)`, and the `def` that it calls."""

    call: Spot
    function: Spot

    def argument(self, parameter: str) -> Spot | None:
        call, function = self.call.node, self.function.node
        assert isinstance(call, ast.Call) and isinstance(function, FunctionNode)
        if any(isinstance(each, ast.Starred) for each in call.args):
            return None
        names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
        given: dict[str | None, ast.expr] = dict(zip(names, call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        return self.call.descendant(given[parameter]) if parameter in given else None

    @property
    def does_more(self) -> bool:
        """Whether it may do anything but prepare the function that it returns."""
        assert isinstance(self.function.node, FunctionNode)
        return not all(map(_only_prepares, self.function.node.body))


@dataclass(frozen=True)
class PatchFunction:
    statement: PatchStatement
    spot: Spot
    descriptors: tuple[str, ...] = ()  # Of `DESCRIPTORS`, as calls around it or as its decorators.
    has_other_decorators: bool = False  # `functools.wraps` does not count.
    factory: Factory | None = None
    other_reads: tuple[Spot, ...] = ()  # Of the variables that hold it on its way to the statement.

    @property
    def node(self) -> FunctionNode | ast.Lambda:
        assert isinstance(self.spot.node, FunctionNode | ast.Lambda)
        return self.spot.node

    @property
    def is_used_elsewhere(self) -> bool:
        return any(_attribute_set_on(read) is None for read in self.other_reads)

    def deviations(self) -> Iterator[str]:
        """What is lost if only its code is taken over."""
        for read in self.other_reads:
            if attribute := _attribute_set_on(read):
                yield f"the function does not get `{attribute}`, as at {shown(place_of(read))}"
        if self.factory is not None and self.factory.does_more:
            factory = shown(place_of(self.factory.function))
            yield f"it does not run the rest of the function at {factory}, which makes the patch's"

    def is_steady(self, stores: list[Spot]) -> bool:
        """Whether a variable that it closes over has its last value when the patch is made."""
        site = self.statement.spot
        for store in stores:
            scope = store.scope.node
            is_later = any(each.node is scope for each in site.scopes()) and store.line > site.line
            if is_later or isinstance(store.node, ast.Nonlocal) or is_in_a_loop(store):
                return False
        return bool(stores)


def patch_function(statement: PatchStatement, code: OwnCode) -> PatchFunction:
    """Raises `UnfitError` unless the value is one function of the project's."""
    if statement.value is None or isinstance(statement.spot.node, ast.AugAssign):
        raise UnfitError("the statement does not show the new value")
    found = PatchFunction(statement, statement.value)
    for _ in range(_MOST_STEPS):
        if isinstance(found.spot.node, FunctionNode | ast.Lambda):
            return _as_audited(_with_decorators(found, code))
        found = _next_step(found, code)
    raise UnfitError("the new value is computed")


def _next_step(found: PatchFunction, code: OwnCode) -> PatchFunction:
    spot = found.spot
    if isinstance(spot.node, ast.Call):
        return _through_call(found, spot.node, code)
    if isinstance(spot.node, ast.Name):
        others = tuple(
            each for each in code.reads(spot, spot.node.id) if each.node is not spot.node
        )
        found = replace(found, other_reads=found.other_reads + others)
        if value := assigned_value(code.stores(spot, spot.node.id)):
            return replace(found, spot=value)
    definition = code.definition(spot)
    if definition is None:
        raise UnfitError("the new value is not one function of the project's")
    return replace(found, spot=definition)


def _through_call(found: PatchFunction, call: ast.Call, code: OwnCode) -> PatchFunction:
    callee = found.spot.child(call.func)
    name = code.dotted(callee)
    if name in DESCRIPTORS and len(call.args) == 1 and not call.keywords:
        inner = found.spot.child(call.args[0])
        return replace(found, spot=inner, descriptors=(*found.descriptors, name))
    function = code.definition(callee)
    is_plain = function is not None and isinstance(function.node, ast.FunctionDef)
    if function is not None and is_plain and found.factory is None:
        results = list(returned(function))
        if len(results) == 1 and not getattr(function.node, "decorator_list", None):
            return replace(found, spot=results[0], factory=Factory(found.spot, function))
    raise UnfitError("the new value is computed")


def _with_decorators(found: PatchFunction, code: OwnCode) -> PatchFunction:
    for decorator in getattr(found.node, "decorator_list", ()):
        is_call = isinstance(decorator, ast.Call)
        name = code.dotted(found.spot.descendant(decorator.func if is_call else decorator))
        if name in DESCRIPTORS and not is_call:
            found = replace(found, descriptors=(*found.descriptors, name))
        elif name != "functools.wraps":
            found = replace(found, has_other_decorators=True)
    return found


def _as_audited(found: PatchFunction) -> PatchFunction:
    """A helper may do more with its argument than to set it. The audit has followed that."""
    if found.statement.is_direct:
        return found
    match [each.replacement for each in found.statement.patch.alternatives]:
        case [OwnFunction(def_line=line, style=style)] if line == found.node.lineno:
            if (style is Style.PLAIN) == (not found.descriptors):
                return found
    raise UnfitError("the statement does not show the new value")


def assigned_value(stores: list[Spot]) -> Spot | None:
    """The `value` of `name = value`, if that is all that binds a variable."""
    if len(stores) != 1 or stores[0].parent is None:
        return None
    match stores[0].parent.node:
        case ast.Assign([_], value) | ast.AnnAssign(value=ast.expr() as value):
            return stores[0].parent.child(value)
    return None


def _attribute_set_on(read: Spot) -> str | None:
    """The `flag` of `function.flag = True`."""
    match read.parent.node if read.parent else None:
        case ast.Attribute(_, name, ast.Store()):
            return name
    return None


def _only_prepares(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Constant()) | ast.Return() | ast.AnnAssign(ast.Name()):
            return True
        case ast.Assign([ast.Name()]):
            return True
    return isinstance(statement, FunctionNode | ImportNode)


def is_of_a_function(stores: list[Spot], name: str) -> bool:
    return not all(is_global(store, name) for store in stores)
