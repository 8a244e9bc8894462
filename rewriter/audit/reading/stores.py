"""Gives a value to an assignment's target: a name, an attribute, an entry, or several."""

import ast

from rewriter.audit.reading import conditions, paths, values
from rewriter.audit.reading.conditions import SETTING
from rewriter.audit.reading.machine import Error, Intent, Machine
from rewriter.audit.reading.member_reads import read_by_name
from rewriter.audit.reading.values import (
    UNKNOWN,
    Class,
    Const,
    Instance,
    Items,
    Ref,
    SourceOf,
    Value,
    VersionOf,
    just,
)


def assign(machine: Machine, target: ast.expr, value: Value, written: ast.expr | None) -> None:
    """`written` is the expression that the value comes from. An empty value deletes the target."""
    match target:
        case ast.Name(name):
            set_name(machine, name, value or UNKNOWN)
        case ast.Attribute(holder, name):
            set_attribute(machine, machine.evaluate(holder), just(Const(name)), value, written)
        case ast.Subscript(holder, index):
            table, key = machine.evaluate(holder), machine.evaluate(index)
            set_entry(machine, table, key, value)
            _set_own_entry(machine, holder, table, key, value)
        case ast.Tuple(targets) | ast.List(targets):
            parts = _unpacked(value, targets) if value else [()] * len(targets)
            for inner, part in zip(targets, parts, strict=True):
                assign(machine, inner, part, None)
        case ast.Starred(inner):
            assign(machine, inner, value, None)


def set_name(machine: Machine, name: str, value: Value) -> None:
    frame = machine.frame
    frame.scope.set(name, value)
    if name in frame.declared_global:
        _store(machine, frame.scope.module, name, value)


def set_attribute(
    machine: Machine,
    holder: Value,
    name: Value,
    new: Value,
    written: ast.expr | None = None,
    intent: Intent = Intent.NONE,
) -> None:
    machine.require(holder, Error.ATTRIBUTE)
    _count_effect(machine, holder, new)
    machine.observer.set_attribute(holder, name, new, written, intent)
    text = values.constant(name)
    if not isinstance(text, str) or not new:
        return
    for atom, _ in holder:
        if isinstance(atom, Instance) and atom.fields is not None:
            atom.fields[text] = values.union([atom.fields.get(text, ()), new])
        elif isinstance(atom, Instance | Class):
            _store(machine, atom, text, new)


def set_entry(
    machine: Machine, table: Value, key: Value, new: Value, intent: Intent = Intent.NONE
) -> None:
    _count_effect(machine, table, new)
    machine.observer.set_entry(table, key, new, intent)


def _count_effect(machine: Machine, holder: Value, new: Value) -> None:
    changes_package = any(not paths.is_on_instance(ref.path) for ref in values.only(holder, Ref))
    if changes_package:
        machine.run.idle_statements = 0
    if changes_package or any(values.is_code(atom) for atom, _ in new):
        machine.run.effects += 1


def replace_attribute(
    machine: Machine, holder: Value, name: Value, new: Value, intent: Intent = Intent.NONE
) -> None:
    """Set an attribute as a patching tool does, which by default raises unless it is there."""
    if Intent.MAY_CREATE not in intent:
        intent |= Intent.REPLACES
        for text, when in values.strings(name):
            with machine.guarded(when):
                read_by_name(machine, holder, text)
    set_attribute(machine, holder, name, new, intent=intent)


def _store(machine: Machine, holder: object, name: str, value: Value) -> None:
    """Note a value that other functions can read."""
    stores = machine.run.stores
    # The condition alone does not put it there: this function must also have been called. So after
    # `DONE = True` under a test of the version, `if DONE:` is not that test.
    conditional = values.under(value, conditions.all_of([machine.condition, SETTING]))
    stores[holder, name] = values.union([stores.get((holder, name), ()), conditional])


def _set_own_entry(
    machine: Machine, holder: ast.expr, table: Value, key: Value, value: Value
) -> None:
    """`table[key] = value`, on one of the project's own dicts."""
    old = table[0].atom
    if len(table) == 1 and isinstance(old, Items) and old.values is not None and value:
        grown = Items((*old.keys, key), (*old.values, value))
        replace_container(machine, holder, just(grown))
    elif values.only(table, Items):
        replace_container(machine, holder, UNKNOWN)


def replace_container(machine: Machine, holder: ast.expr, changed: Value) -> None:
    """Make the name or the field that holds a list or a dict hold its changed form.

    A module's table counts only while that module runs, as when its decorators fill a registry.
    What functions add later would depend on the order in which they are gone through.
    """
    _count_effect(machine, (), changed)
    scope = machine.frame.scope
    match holder:
        case ast.Name(name) if name in scope.names:
            scope.set(name, changed)
        case ast.Name(name) if machine.run.frames[0].scope is scope.module:
            if name in scope.module.names:
                scope.module.set(name, changed)
        case ast.Attribute(ast.Name(owner), name):
            for instance in values.only(scope.names.get(owner, ()), Instance):
                if instance.fields is not None:
                    instance.fields[name] = changed


def _unpacked(value: Value, targets: list[ast.expr]) -> list[Value]:
    """The value of each target in `a, *b, c = value`."""
    options: list[list[Value]] = [[] for _ in targets]
    for atom, when in value:
        for position, part in enumerate(_parts(atom, targets)):
            options[position].append(values.under(part, when))
    return [values.union(parts) for parts in options]


def _parts(atom: values.Atom, targets: list[ast.expr]) -> list[Value]:
    count = len(targets)
    star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    items = None
    if isinstance(atom, Items):
        items = list(atom.keys)
    elif isinstance(atom, Instance) and atom.fields is not None:  # A named tuple.
        items = [atom.fields.get(name, UNKNOWN) for name in atom.cls.fields]
    if items is not None and star is None and len(items) == count:
        return items
    if items is not None and star is not None and len(items) >= count - 1:
        end = len(items) - (count - star - 1)
        return [*items[:star], just(Items(tuple(items[star:end]), is_complete=True)), *items[end:]]
    if isinstance(atom, VersionOf):
        return [just(VersionOf(atom.package, n, n + 1)) for n in range(count)]
    if isinstance(atom, Ref) and paths.dotted(atom.path) and star is None:  # Such as a version.
        return [just(Ref((*atom.path, paths.Entry(str(n))))) for n in range(count)]
    rest = values.derived([just(atom)])
    # A helper that dedents source may return it first, and its margin second.
    return [just(atom) if isinstance(atom, SourceOf) else rest, *[rest] * (count - 1)][:count]
