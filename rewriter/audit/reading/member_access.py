"""The values of `holder.name` and `table[key]`."""

from dataclasses import replace

from rewriter.audit.reading import paths, values
from rewriter.audit.reading.call_shapes import Style
from rewriter.audit.reading.conditions import ALWAYS, DOUBT, PYTHON
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.name_lookup import as_setting
from rewriter.audit.reading.paths import Bases, Entry, Hop, Path, Step
from rewriter.audit.reading.values import (
    PROBING,
    UNKNOWN,
    Atom,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Module,
    Option,
    Ref,
    SignatureOf,
    SourceOf,
    Super,
    Value,
    VersionOf,
    just,
)

MODULES_TABLE = Ref(("sys", "modules"))

_LONGEST_PATH = 16
_LONGEST_KEY = 200  # Characters. No registry is looked up by a longer literal.
_SAME_FUNCTION = {"__func__", "__wrapped__", "fget", "__code__"}
_OF_SIGNATURE = {"co_varnames", "co_argcount", "__defaults__", "__signature__"}
VERSION_NAMES = {"__version__", "__version_info__", "__version_tuple__"}
_HOPS: dict[str, tuple[Step, ...]] = {
    "__class__": (Hop.CLASS,),
    "__dict__": (Hop.NAMESPACE,),
    "__globals__": (Hop.MODULE, Hop.NAMESPACE),
}
_NUMBERS_OF_VERSION = {"major": 0, "minor": 1, "micro": 2}
_WHOLE_VERSION = {"base_version", "public", "release", "version", "parsed_version", "vstring"}


def attribute(machine: Machine, holder: Value, name: str, *, is_soft: bool = False) -> Value:
    """`holder.name`. With `is_soft`, it is asked for in a way that does not raise."""
    if len(holder) == 1:
        atom, when = holder[0]
        return values.under(_attribute(machine, atom, name, is_soft), when) or UNKNOWN
    return values.union(
        values.under(_attribute(machine, atom, name, is_soft), when)
        for atom, when in holder
        if not isinstance(atom, Const)  # Nobody means to read an attribute of a fallback.
    )


def bound(function: Function, receiver: Value) -> Function:
    return replace(function, style=Style.OBJECT, given=(*function.given, receiver), is_bound=True)


def extended(path: Path, *steps: Step, is_soft: bool = False) -> Value:
    if len(path) >= _LONGEST_PATH:
        return UNKNOWN
    return just(Ref((*path, *steps), is_soft))


def _attribute(machine: Machine, holder: Atom, name: str, is_soft: bool) -> Value:
    match holder:
        case Ref(path):
            return _of_other_package(machine, path, name, is_soft)
        case Instance():
            return _of_instance(machine, holder, name, is_soft)
        case Module(module):
            return as_setting(machine.modules.attribute(module, name))
        case Class():
            return _of_class(machine, holder, name, is_soft)
        case Super(cls, receiver):
            own = _own_member(machine, cls.own_order[1:], name, receiver)
            return own or _of_bases(cls, receiver, name, is_soft)
        case Function() if name == "__name__":
            return just(Const(holder.name))
        case Function() | SourceOf() if name in _SAME_FUNCTION:
            return just(holder)
        case SignatureOf() if name in ("parameters", "args"):
            return just(holder)
        case VersionOf() if name in _WHOLE_VERSION:
            return just(holder)
        case VersionOf(package) if name in _NUMBERS_OF_VERSION:
            position = _NUMBERS_OF_VERSION[name]
            return just(VersionOf(package, position, position + 1))
    return PROBING if name in VERSION_NAMES else values.derived([just(holder)])


def _of_other_package(machine: Machine, path: Path, name: str, is_soft: bool) -> Value:
    if name in _SAME_FUNCTION:
        return just(Ref(path))
    if name in _OF_SIGNATURE:
        return just(SignatureOf(path))
    if name in _HOPS:
        return extended(path, *_HOPS[name])
    if name in VERSION_NAMES and isinstance(path[0], str):
        return just(VersionOf(path[0]))
    if path == ("sys",) and name in ("version_info", "version"):
        return just(VersionOf(PYTHON))
    if name == "TYPE_CHECKING":
        return just(Const(False))
    defined = machine.run.defined_by_exec.get((*path, name))
    return defined or extended(path, paths.name_step(name), is_soft=is_soft)


def _of_class(machine: Machine, cls: Class, name: str, is_soft: bool) -> Value:
    if name == "__name__":
        return just(Const(cls.name))
    if name == "__dict__":
        members = [machine.modules.settled(value) for value in cls.names.values()]
        return just(Items(tuple(just(Const(key)) for key in cls.names), tuple(members)))
    if name in ("__bases__", "__base__") and cls.ancestors:
        first = cls.ancestors[0]
        base = just(first if isinstance(first, Class) else Ref(first))
        return base if name == "__base__" else just(Items((base,)))
    if own := _own_member(machine, cls.own_order, name, cls):
        return values.union([as_setting(own), _assigned_by_methods(machine, cls, cls, name)])
    if name in cls.setters:
        return _assigned_by_methods(machine, cls, cls, name) or UNKNOWN
    return _inherited(cls, cls, name, is_soft)


def _of_instance(machine: Machine, instance: Instance, name: str, is_soft: bool) -> Value:
    cls = instance.cls
    if name == "__class__":
        return just(cls)
    if instance.fields is not None and name in instance.fields:
        return instance.fields[name]
    own = _own_member(machine, cls.own_order, name, instance)
    declared = [each.fields[name] for each in cls.own_order if name in each.fields]
    assigned = _assigned_by_methods(machine, cls, cls.any_instance, name)
    if not (own or declared or assigned or name in cls.setters):
        return _inherited(cls, instance, name, is_soft)
    value = values.union([own, *declared[:1], assigned])
    if any(isinstance(atom, Const) and when is ALWAYS for atom, when in value):
        return values.union([value, UNKNOWN])  # Anyone may give an instance another constant.
    return value


def _assigned_by_methods(
    machine: Machine, cls: Class, holder: Class | Instance, name: str
) -> Value:
    """All that this run and the class's methods assign to an attribute. Empty if nothing."""
    found = [machine.run.stores.get((holder, name), ())]
    for method in cls.setters.get(name, ()):
        assert method.owner is not None
        its_holder = method.owner if isinstance(holder, Class) else method.owner.any_instance
        found.append(machine.outcome_of(method).stores.get((its_holder, name), ()))
    return values.union(found) if any(found) else ()


def _own_member(
    machine: Machine, order: list[Class], name: str, receiver: Class | Instance
) -> Value:
    """A name from the first of these classes that has it, bound to `receiver`. Else empty."""
    owner = next((cls for cls in order if name in cls.names), None)
    if owner is None:
        return ()
    found = []
    for atom, when in machine.modules.settled(owner.names[name]):
        value = _as_member(machine, atom, receiver) if isinstance(atom, Function) else just(atom)
        found.append(values.under(value, when))
    return values.union(found)


def _as_member(machine: Machine, function: Function, receiver: Class | Instance) -> Value:
    """What reading a function from a class or an instance gives."""
    if function.style is Style.STATIC:
        return just(replace(function, style=Style.PLAIN))
    if function.style is Style.CLASS:
        return just(
            bound(function, just(receiver.cls if isinstance(receiver, Instance) else receiver))
        )
    if isinstance(receiver, Class) or function.style is Style.OBJECT:
        return just(function)
    if function.style is Style.PROPERTY:
        machine.observer.called_own(function)
        return values.union([as_setting(machine.outcome_of(function).result)])
    return just(bound(function, just(receiver)))


def _inherited(cls: Class, receiver: Class | Instance, name: str, is_soft: bool) -> Value:
    """An attribute that the project does not define, and that a base in another package may."""
    makes_up_names = any("__getattr__" in each.names for each in cls.own_order)
    return UNKNOWN if makes_up_names else _of_bases(cls, receiver, name, is_soft)


def _of_bases(cls: Class, receiver: Class | Instance, name: str, is_soft: bool) -> Value:
    """The same as `super()` gives it, which asks no `__getattr__`."""
    if not cls.foreign_bases or cls.is_open or name in _HOPS:
        return UNKNOWN
    bases = Bases(cls.foreign_bases)
    holder: Path = (bases, Hop.INSTANCE) if isinstance(receiver, Instance) else (bases,)
    return extended(holder, paths.name_step(name), is_soft=is_soft)


def entry(machine: Machine, table: Value, key: Value, *, is_soft: bool = False) -> Value:
    """`table[key]`."""
    return values.union(
        values.under(_entry(machine, atom, key, is_soft), when) for atom, when in table
    )


def _entry(machine: Machine, table: Atom, key: Value, is_soft: bool) -> Value:
    match table:
        case Ref() if table == MODULES_TABLE:
            return module_named(machine, key, is_soft=True)
        case Ref((*holder, Hop.NAMESPACE)):
            names = [name for name, _ in values.strings(key)]
            owner = just(Ref(tuple(holder)))
            return values.union(attribute(machine, owner, name, is_soft=is_soft) for name in names)
        case Ref(path):
            return values.union(extended(path, step, is_soft=is_soft) for step in key_steps(key))
        case Items():
            is_by_version = values.derived([key]) is PROBING
            return values.under(_picked(table, key), DOUBT if is_by_version else ALWAYS)
        case SourceOf():
            return just(table.blurred())
        case VersionOf(package, start=0) if isinstance(position := values.constant(key), int):
            return just(VersionOf(package, position, position + 1)) if position >= 0 else PROBING
    return values.derived([just(table)])


def key_steps(key: Value) -> list[Entry]:
    """How each thing that a key may be stands in a path."""
    return list(dict.fromkeys(Entry(_as_literal(atom)) for atom, _ in key))


def _as_literal(atom: Atom) -> str | None:
    if not isinstance(atom, Const):
        return None
    if isinstance(atom.value, int) and abs(atom.value) >= 10**_LONGEST_KEY:
        return None  # Python refuses to write out an integer of thousands of digits.
    return repr(atom.value)


def _picked(table: Items, key: Value) -> Value:
    """The items of a list or a dict that a key may select. A key that is not known selects all."""
    wanted = [each.value for each in values.only(key, Const)]
    is_known = len(wanted) == len(key)
    if table.values is None:
        if not is_known:
            return values.union(table.keys)
        positions = range(-len(table.keys), len(table.keys))
        return values.union(table.keys[n] for n in wanted if isinstance(n, int) and n in positions)
    picked = []
    for own_key, value in zip(table.keys, table.values, strict=True):
        if not is_known or any(each.value in wanted for each in values.only(own_key, Const)):
            picked.append(value)
    return values.union(picked)


def module_named(
    machine: Machine, name: Value, *, is_soft: bool = False, package: Value = ()
) -> Value:
    """The module that a string names, as for `import_module`. `package` is for a relative name."""
    found: list[Value] = []
    for atom, when in name:
        if isinstance(atom, Ref):
            found.append(values.under(_module_of(atom.path, is_soft), when))
            continue
        for text, _ in values.strings(just(atom)):
            for dotted in _absolute_names(text, package):
                module = machine.modules.named(dotted, machine.frame.scope.file.source)
                if isinstance(module, Ref):
                    module = replace(module, is_soft=is_soft)
                found.append((Option(module, when),))
    return values.union(found)


def _module_of(path: Path, is_soft: bool) -> Value:
    """The module that `x.__module__` or `module.__name__` names."""
    *holder, last = path
    if Hop.INSTANCE in holder:  # The object may be of a subclass from anywhere.
        return UNKNOWN
    if last == "__module__":
        return just(Ref((*holder, Hop.MODULE), is_soft))
    return just(Ref(tuple(holder), is_soft)) if last == "__name__" else UNKNOWN


def _absolute_names(text: str, package: Value) -> list[str]:
    dotted = text.lstrip(".")
    level = len(text) - len(dotted)
    if level == 0:
        names = [dotted]
    else:
        starts = [start.rsplit(".", level - 1)[0] for start, _ in values.strings(package)]
        names = [f"{start}.{dotted}".removesuffix(".") for start in starts]
    # `__main__` is whichever program is running, and no package.
    tops = {name: name.partition(".")[0] for name in names}
    return [name for name, top in tops.items() if top.isidentifier() and top != "__main__"]
