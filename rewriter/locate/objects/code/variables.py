"""Which statement gives a variable the value that another one reads."""

import ast
from collections.abc import Iterator

from rewriter.locate.objects.code.spot import Spot
from rewriter.locate.objects.things import AClass, AnInstance, Receiver
from rewriter.locate.syntax import (
    FunctionNode,
    ImportNode,
    has_decorator,
    import_origin,
    imported_name,
    receiver_name,
)


def stores_of(read: Spot) -> list[Spot]:
    """The nodes that may have bound the name that is read here. Empty for a module's own name.

    Each is an assigned name, a parameter, an item of an import, a `def` or a `class`. One is left
    out if a later one runs on every way to the read: in `f = a; f = b; f()`, only `f = b` counts.
    """
    assert isinstance(read.node, ast.Name)
    name = read.node.id
    own_scope = read.scope
    for scope in read.scopes():
        is_own = scope.node is own_scope.node
        if isinstance(scope.node, ast.Module):
            break
        if isinstance(scope.node, ast.ClassDef) and not is_own:  # Its functions do not see it.
            continue
        spots = [spot for spot in scope.search(name) if spot.scope.node is scope.node]
        if any(isinstance(spot.node, ast.Global) for spot in spots):
            break
        stores = [spot for spot in spots if binds(spot.node, name)]
        reaching = _reaching(stores, read) if is_own else stores
        if isinstance(scope.node, ast.ClassDef) and not reaching:  # As in `size = size`.
            continue
        if stores:
            return reaching or stores
    return []


def reads_of(store: Spot, name: str) -> Iterator[Spot]:
    """The reads of a function's variable that may get the value which `store` gives it."""
    for spot in store.scope.search(name):
        is_variable = isinstance(spot.node, ast.Name) and spot.is_read
        if is_variable and any(each.node is store.node for each in stores_of(spot)):
            yield spot


def is_global(store: Spot, name: str) -> bool:
    """Whether a node that binds a name binds it in the module."""
    scope = store.scope
    if isinstance(scope.node, ast.Module):
        return True
    return any(isinstance(spot.node, ast.Global) for spot in scope.search(name))


def binds(node: ast.AST, name: str) -> bool:
    """Whether a node that spells a name gives it a value."""
    if isinstance(node, ast.Name):
        return isinstance(node.ctx, ast.Store)
    if isinstance(node, ast.alias):
        return imported_name(node) == name
    return isinstance(node, ast.arg | FunctionNode | ast.ClassDef)


def _reaching(stores: list[Spot], read: Spot) -> list[Spot]:
    """Of a scope's stores, those before the read, back to the last that cannot be bypassed."""
    reaching = []
    for store in reversed(stores):
        statement = statement_of(store)
        is_assignment = isinstance(statement.node, ast.Assign | ast.AnnAssign | ast.AugAssign)
        is_same_statement = statement.node is statement_of(read).node
        if is_same_statement and _is_of_comprehension(store):
            return [store]
        # In `x = f(x)`, the read stands after the store, and runs before it.
        if store.position > read.position or (is_assignment and is_same_statement):
            continue
        if _is_of_comprehension(store):  # That variable ends with its comprehension.
            continue
        reaching.append(store)
        if _precedes_in_block(statement, read):
            break
    return reaching


def statement_of(spot: Spot) -> Spot:
    """The innermost statement that a node is or lies in."""
    around = (each for each in (spot, *spot.outwards()) if isinstance(each.node, ast.stmt))
    return next(around, spot)


def _is_of_comprehension(store: Spot) -> bool:
    return any(isinstance(outer.node, ast.comprehension) for outer in store.outwards())


def _precedes_in_block(statement: Spot, read: Spot) -> bool:
    """Whether the read lies in the very block that an earlier statement stands in."""
    assert statement.parent is not None
    owner = statement.parent.node
    around = {outer.node for outer in read.outwards()}
    for _, block in ast.iter_fields(owner):
        if isinstance(block, list) and statement.node in block:
            return not around.isdisjoint(block)
    return False


def receiver_of(parameter: Spot) -> Receiver | None:
    """What a parameter is, if it is a method's first, such as `self` or `cls`."""
    function = parameter.scope
    cls = function.scope.target if isinstance(function.scope.node, ast.ClassDef) else None
    if cls is None or not isinstance(function.node, FunctionNode):
        return None
    if not isinstance(parameter.node, ast.arg) or parameter.node.arg != receiver_name(
        function.node
    ):
        return None
    if gets_class(function.node):
        return AClass(cls, is_exact=False)
    return AnInstance(cls, is_exact=False)


def gets_class(method: ast.AST) -> bool:
    """Whether a method's first parameter is the class."""
    is_special = isinstance(method, FunctionNode) and method.name in (
        "__new__",
        "__init_subclass__",
    )
    return is_special or has_decorator(method, "classmethod")


def is_own_receiver(read: Spot) -> bool:
    """Whether an expression is a method's `self` or `cls`, under whatever name."""
    if not isinstance(read.node, ast.Name):
        return False
    return any(receiver_of(store) for store in stores_of(read))


def imported_by(item: Spot) -> str:
    """The full dotted name of what an item of an import binds. Empty if it leaves the package."""
    assert isinstance(item.node, ast.alias) and item.parent is not None
    assert isinstance(item.parent.node, ImportNode)
    return item.module.source.absolute(import_origin(item.parent.node, item.node)) or ""


def returned(function: Spot) -> Iterator[Spot]:
    """The expression of each of a function's own `return` statements."""
    for node in ast.iter_child_nodes(function.node):
        if isinstance(node, ast.Return) and node.value:
            yield function.child(node).child(node.value)
        elif not isinstance(node, ast.expr | FunctionNode | ast.ClassDef):
            yield from returned(function.child(node))
