"""Asking an object what it has: `getattr`, `hasattr`, `vars`, `super`, and `inspect`."""

from rewriter.audit.reading import conditions, member_access, values
from rewriter.audit.reading.conditions import ALWAYS, NEVER, SETTING, Condition
from rewriter.audit.reading.idiom_table import Invocation, function_idiom, method_idiom
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.member_reads import read_by_name
from rewriter.audit.reading.values import (
    PROBING,
    UNKNOWN,
    Atom,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Option,
    Ref,
    SignatureOf,
    SourceOf,
    Super,
    Test,
    Value,
    just,
)

_TEXT_CLASS = Ref(("builtins", "str"))


def _asked_softly(machine: Machine, holder: Value, name: str) -> Value:
    machine.frame.attributes_read.add(name)
    machine.observer.read_attribute(name, UNKNOWN, machine.frame.first_line)
    return member_access.attribute(machine, holder, name, is_soft=True)


@function_idiom("builtins.getattr", "inspect.getattr_static")
def get_attribute(call: Invocation) -> Value:
    machine, given = call.machine, call.given
    found = []
    for name, when in values.strings(given.at(1)):
        if not given.has(2, "default"):
            with machine.guarded(when):
                found.append(values.under(read_by_name(machine, given.at(0), name), when))
            continue
        value, default = _asked_softly(machine, given.at(0), name), given.at(2, "default")
        # A default such as None only stands for absence, which a soft `Ref` says already.
        if values.truth(default) is not NEVER and values.only(value, Ref):
            exists = _exists(value)
            options = [
                values.under(value, exists),
                values.under(default, conditions.negated(exists)),
            ]
            value = values.union(options)
        found.append(values.under(value, when))
    return values.union(found)


@function_idiom("builtins.hasattr")
def has_attribute(call: Invocation) -> Value:
    holder = call.given.at(0)
    if values.is_unknown(holder):
        call.machine.frame.attributes_tested.update(n for n, _ in values.strings(call.given.at(1)))
    found = [
        values.under(_asked_softly(call.machine, holder, name), when)
        for name, when in values.strings(call.given.at(1))
    ]
    return values.as_test(_exists(values.union(found)))


def _exists(value: Value) -> Condition:
    refs = values.options_of(value, Ref)
    tests = [Option(Test(conditions.Exists(ref.path)), when) for ref, when in refs]
    return values.truth(tuple(tests)) if tests else SETTING


@function_idiom("builtins.vars", "builtins.dir")
def namespace_of(call: Invocation) -> Value:
    return member_access.attribute(call.machine, call.given.at(0), "__dict__")


@function_idiom("inspect.getmembers")
def members_of(call: Invocation) -> Value:
    pairs = []
    for table in values.only(namespace_of(call), Items):
        for pair in zip(table.keys, table.values or (), strict=True):
            pairs.append(just(Items(pair, is_complete=True)))
    return just(Items(tuple(pairs)))


@function_idiom("builtins.type")
def class_of(call: Invocation) -> Value:
    if len(call.given.positional) != 1:
        return UNKNOWN
    return member_access.attribute(call.machine, call.given.at(0), "__class__")


@function_idiom("six.*.with_metaclass", "future.*.with_metaclass")
def bases_after_metaclass(call: Invocation) -> Value:
    """A `class` statement takes each option of a base for a base."""
    return UNKNOWN if call.given.has_more_positional else values.union(call.given.positional[1:])


@function_idiom("builtins.super")
def super_of(call: Invocation) -> Value:
    frame = call.machine.frame
    if call.given.positional:
        classes, receiver = values.only(call.given.at(0), Class), call.given.at(1)
    elif frame.function and frame.function.owner and frame.arguments:
        classes, receiver = [frame.function.owner], frame.arguments[0]
    else:
        return UNKNOWN
    bound_to = receiver[0].atom
    if len(classes) != 1 or not isinstance(bound_to, Class | Instance):
        return UNKNOWN
    return just(Super(classes[0], bound_to))


@function_idiom("builtins.isinstance")
def is_instance(call: Invocation) -> Value:
    """Only whether something is a string is answered: helpers take a module or its name."""
    if call.given.at(1) != just(_TEXT_CLASS):
        return UNKNOWN
    tests = [Option(Test(_is_text(atom)), when) for atom, when in call.given.at(0)]
    return values.as_test(values.truth(tuple(tests)))


def _is_text(atom: Atom) -> Condition:
    if isinstance(atom, Const):
        return conditions.fixed(isinstance(atom.value, str))
    return NEVER if isinstance(atom, Function | Class | Items) else SETTING


@function_idiom("builtins.callable", "inspect.isfunction", "inspect.isclass", "inspect.ismethod")
def is_callable(call: Invocation) -> Value:
    value = call.given.at(0)
    if all(isinstance(atom, Const | Items) for atom, _ in value):
        return values.as_test(NEVER)
    is_there = values.truth(value, none_only=True)
    is_soft = any(ref.is_soft for ref in values.only(value, Ref))
    return values.as_test(is_there if is_soft and is_there is not ALWAYS else SETTING)


@function_idiom("builtins.bool")
def as_boolean(call: Invocation) -> Value:
    return values.as_test(values.truth(call.given.at(0)))


@function_idiom("inspect.getsource")
def source_of(call: Invocation) -> Value:
    refs = values.options_of(call.given.at(0), Ref)
    return tuple(Option(SourceOf(ref.path), when) for ref, when in refs) or PROBING


@function_idiom("inspect.signature", "inspect.getfullargspec", "inspect.getargspec")
def signature_of(call: Invocation) -> Value:
    refs = values.options_of(call.given.at(0), Ref)
    return tuple(Option(SignatureOf(ref.path), when) for ref, when in refs) or PROBING


@method_idiom("keys", "values")
def names_in_signature(call: Invocation) -> Value | None:
    return call.receiver if values.only(call.receiver, SignatureOf) else None


@function_idiom("functools.reduce")
def reduced_by_getattr(call: Invocation) -> Value:
    """`reduce(getattr, names, start)`, the usual way to follow a dotted name."""
    names = values.items_of(call.given.at(1))
    if call.given.at(0) != just(Ref(("builtins", "getattr"))) or names is None:
        return UNKNOWN
    value = call.given.at(2)
    for name in names:
        texts = [text for text, _ in values.strings(name)]
        value = values.union(read_by_name(call.machine, value, text) for text in texts)
    return value
