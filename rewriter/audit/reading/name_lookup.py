"""What a plain name means, by Python's scopes."""

import builtins

from rewriter.audit.reading import values
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import UNKNOWN, Const, Ref, Scope, Value, just

_BUILTINS = {name: just(Ref(("builtins", name))) for name in dir(builtins) if name[0] != "_"}
_BUILTINS["__import__"] = just(Ref(("builtins", "__import__")))


def look_up(machine: Machine, name: str) -> Value:
    scope = machine.frame.scope
    value = bound_value(machine, scope, name)
    if value is not None:
        return value
    if name in _BUILTINS:
        return _BUILTINS[name]
    if name == "__name__":
        return just(Const(scope.file.source.module))
    if name == "__package__":
        return just(Const(scope.file.source.package))
    if machine.run.executed:
        return machine.run.executed
    starred = tuple(dict.fromkeys(scope.module.foreign_starred))
    if len(starred) == 1:
        value = just(Ref((*starred[0], name)))
        machine.observer.read_attribute(name, value, machine.frame.first_line)
        return value
    if starred:
        machine.observer.read_starred(name, starred, machine.frame.first_line)
    return UNKNOWN


def bound_value(machine: Machine, innermost: Scope, name: str) -> Value | None:
    """The value in the first scope that binds a name, from `innermost` outwards."""
    scope: Scope | None = innermost
    while scope is not None:
        value = machine.modules.in_scope(scope, name)
        if value is None and scope is not innermost and name in scope.left_behind:
            value = machine.modules.settled(scope.left_behind[name])
        if scope.outer is None and name in scope.file.declared_global:
            return _with_later_values(machine, scope, name, value)
        if value is not None:
            is_shared = scope is not innermost and machine.frame.function is not None
            may_have_changed = is_shared and (scope.outer is None or not machine.run.followed_calls)
            return as_setting(value) if may_have_changed else value
        scope = scope.outer
    return None


def as_setting(value: Value) -> Value:
    """A flag that starts as True, False or None may be set from anywhere, and so is not known."""
    atom, when = value[0]
    if len(value) == 1 and when is ALWAYS and isinstance(atom, Const):
        return UNKNOWN if atom.value is None or isinstance(atom.value, bool) else value
    return value


def _with_later_values(machine: Machine, module: Scope, name: str, first: Value | None) -> Value:
    """A global's first value, and all that the module's functions assign to it."""
    found = [first or ()]
    for function in list(machine.functions_of.get(module.file, ())):
        if {"global", name} <= module.file.words(function.node):
            found.append(machine.outcome_of(function).stores.get((module, name), ()))
    return as_setting(values.union(found))
