"""What a call gives, by what is called: an idiom, the project's own code, or another package's."""

import ast
from dataclasses import replace

from rewriter.audit.reading import idiom_table, member_access, paths, values
from rewriter.audit.reading.call_stack import Given
from rewriter.audit.reading.idiom_table import FunctionIdiom, Invocation
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.member_reads import read_by_name
from rewriter.audit.reading.name_lookup import look_up
from rewriter.audit.reading.own_calls import call_function
from rewriter.audit.reading.paths import Bases, Hop
from rewriter.audit.reading.predicates import is_version_text, spelled_comparison
from rewriter.audit.reading.relays import note_relayed
from rewriter.audit.reading.values import (
    PROBING,
    UNKNOWN,
    Atom,
    Class,
    Const,
    Function,
    Instance,
    Items,
    ParsedVersion,
    Pending,
    Ref,
    SourceOf,
    Value,
    VersionOf,
    is_code,
    just,
)

_MOST_RESULTS = 2  # Of calls in one path, as in `lib.make().copy()`.


def evaluate_call(machine: Machine, node: ast.Call) -> Value:
    called = node.func
    if not isinstance(called, ast.Attribute):
        callee = look_up(machine, called.id) if isinstance(called, ast.Name) else None
        callee = callee or machine.evaluate(called)
        if node.keywords:
            note_relayed(machine, callee, node)
        return invoke(callee, Invocation(machine, _arguments(machine, node), node))
    receiver = machine.evaluate(called.value)
    callee = read_attribute(machine, receiver, called)
    if node.keywords:
        note_relayed(machine, callee, node)
    invocation = Invocation(machine, _arguments(machine, node), node, receiver, called.attr)
    if not values.only(callee, Function):
        for idiom in idiom_table.idioms_of_method(called.attr):
            result = idiom(invocation)
            if result is not None:
                return result
    return invoke(callee, invocation)


def read_attribute(machine: Machine, holder: Value, node: ast.Attribute) -> Value:
    """The value of `holder.name`, which raises if it is gone."""
    return read_by_name(machine, holder, node.attr, node.end_lineno)


def invoke(callee: Value, invocation: Invocation) -> Value:
    if len(callee) == 1 and isinstance(callee[0].atom, values.Unknown):
        return _unfollowed(callee[0].atom, invocation)
    results = []
    for atom, when in callee:
        if isinstance(atom, Const) and len(callee) > 1:
            continue  # A fallback such as None is not meant to be called.
        with invocation.machine.guarded(when):
            results.append(values.under(_invoke(atom, invocation), when))
    return values.union(results)


def _arguments(machine: Machine, node: ast.Call) -> Given:
    given = Given()
    for argument in node.args:
        if not isinstance(argument, ast.Starred):
            value = machine.evaluate(argument)
            if not given.has_more_positional:
                given.positional.append(value)
            continue
        spread = machine.evaluate(argument.value)
        table = spread[0].atom
        if len(spread) == 1 and isinstance(table, Items) and table.is_complete:
            given.positional += table.keys
        else:
            given.has_more_positional = True
    for keyword in node.keywords:
        value = machine.evaluate(keyword.value)
        if keyword.arg is not None:
            given.named[keyword.arg] = value
        else:
            given.has_more_named = True
            given.named.update(_known_entries(value))
    return given


def _known_entries(value: Value) -> dict[str, Value]:
    """The keywords that `**value` surely passes."""
    table = value[0].atom
    if len(value) != 1 or not isinstance(table, Items) or table.values is None:
        return {}
    names = map(values.constant, table.keys)
    pairs = zip(names, table.values, strict=True)
    return {name: entry for name, entry in pairs if isinstance(name, str)}


def _invoke(callee: Atom, invocation: Invocation) -> Value:
    machine, given = invocation.machine, invocation.given
    match callee:
        case Ref():
            return _of_other_package(callee, invocation)
        case Function() | Class() if idiom := _vendored_idiom(callee):
            return idiom(replace(invocation, name=callee.name))
        case Function():
            machine.observer.called_own(callee)
            _hand_over_classes(invocation)
            result = call_function(machine, callee, given)
            if values.is_unknown(result):
                return _about_version(given) or result
            return result
        case Class():
            machine.observer.called_own(callee)
            return _construct(callee, invocation)
        case Pending(name, earlier):
            whole = replace(given, positional=[*earlier, *given.positional])
            return idiom_table.idiom_named(name)(Invocation(machine, whole))
        case Instance(fields=fields) if fields is not None:
            return invoke(member_access.attribute(machine, just(callee), "__call__"), invocation)
    return _unfollowed(callee, invocation)


def _vendored_idiom(callee: Function | Class) -> FunctionIdiom | None:
    """The idiom for something in the project's own copy of a patching tool."""
    if isinstance(callee, Function) and callee.owner is not None:
        return None
    return idiom_table.idiom_in_package(f"{callee.file.source.module}.{callee.name}")


def _of_other_package(callee: Ref, invocation: Invocation) -> Value:
    path = callee.path
    if idiom := idiom_table.idiom_at(path):
        return idiom(replace(invocation, name=str(path[-1])))
    if paths.is_standard(path):
        return _unfollowed(callee, invocation)
    _note_call(callee, invocation)
    for value in invocation.given.all:
        for argument in values.only(value, Ref):
            invocation.machine.observer.called_with(callee, argument)
    result = _unfollowed(callee, invocation)
    if result is UNKNOWN and path.count(Hop.RESULT) < _MOST_RESULTS:
        return member_access.extended(path, Hop.RESULT)
    return result


def _note_call(callee: Ref, invocation: Invocation, *, has_fields: bool = False) -> None:
    machine, node = invocation.machine, invocation.node
    line = machine.frame.first_line if node is None else node.func.end_lineno or node.lineno
    machine.observer.called(callee, invocation.given.shape, line, has_fields=has_fields)
    for block in machine.run.tries:
        block.calls_other_packages = True


def _unfollowed(callee: Atom, invocation: Invocation) -> Value:
    """What a function gives whose code is not read."""
    given = invocation.given
    if all(value is UNKNOWN for value in given.all):
        return values.derived([just(callee)])
    is_standard = isinstance(callee, Ref) and paths.is_standard(callee.path)
    if not is_standard:
        _hand_over_classes(invocation)
    if about_version := _about_version(given):
        return about_version
    for value in given.positional:
        for source in values.only(value, SourceOf):
            return just(source.blurred())
    # A method such as `rows.map(f)` is a decorator only if it is written as one.
    may_be_a_decorator = isinstance(callee, Ref) and (
        invocation.node is None or not paths.is_on_instance(callee.path[:-1])
    )
    # Beside other code, as in `wrap(hook, original)`, it is not the one that is decorated.
    has_other_code = any(is_code(atom) for value in given.all[1:] for atom, _ in value)
    if may_be_a_decorator and values.only(given.at(0), Function) and not has_other_code:
        return given.at(0)  # Most keep the function's signature.
    return values.derived([*given.positional, just(callee)])


def _about_version(given: Given) -> Value:
    """What a function that is given a version gives. Empty if it is given none.

    With that one argument it is taken to parse it. With more, it is taken to test it.
    """
    atoms = [atom for value in given.positional for atom, _ in value]
    sole_text = values.constant(given.at(0)) if len(given.all) == 1 else None
    if isinstance(sole_text, str) and (sole_text.isdecimal() or is_version_text(atoms[0])):
        return just(ParsedVersion(sole_text))
    if not any(isinstance(atom, VersionOf) or is_version_text(atom) for atom in atoms):
        return ()
    if comparison := spelled_comparison(given.positional):
        return values.as_test(comparison)
    return given.at(0) if len(given.positional) == 1 else PROBING


def _hand_over_classes(invocation: Invocation) -> None:
    for value in invocation.given.all:
        for cls in values.only(value, Class):
            invocation.machine.observer.handed_over(cls)


def _may_get_initializer(cls: Class) -> bool:
    """Whether code other than its bases in other packages may write or bypass its `__init__`."""
    return cls.is_open or any(
        each.is_decorated or each.has_metaclass or "__init_subclass__" in each.names
        for each in cls.own_order
    )


def _construct(cls: Class, invocation: Invocation) -> Value:
    """A call of one of the project's classes. If it is given code, the instance keeps that."""
    machine, given = invocation.machine, invocation.given
    _hand_over_classes(invocation)
    has_initializer = any({"__init__", "__new__"} & each.names.keys() for each in cls.own_order)
    fields = [name for each in reversed(cls.own_order) for name in each.fields]
    if not has_initializer and cls.foreign_bases and not _may_get_initializer(cls):
        _note_call(Ref((Bases(cls.foreign_bases),)), invocation, has_fields=bool(fields))
    if not any(is_code(atom) for value in given.all for atom, _ in value):
        return _about_version(given) or just(cls.any_instance)
    if not has_initializer:  # Its annotated names are its parameters, as in a dataclass.
        by_position = dict(zip(dict.fromkeys(fields), given.positional, strict=False))
        return just(Instance(cls, {**by_position, **given.named}))
    instance = just(Instance(cls, {}))
    for initializer in values.only(
        member_access.attribute(machine, instance, "__init__"), Function
    ):
        call_function(machine, initializer, given)
    return instance
