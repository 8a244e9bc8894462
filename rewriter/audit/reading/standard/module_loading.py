"""Importing by a string, and asking which release is installed."""

from rewriter.audit.reading import member_access, paths, values
from rewriter.audit.reading.idiom_table import Invocation, function_idiom
from rewriter.audit.reading.import_statements import load_module
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.member_reads import read_by_name
from rewriter.audit.reading.values import (
    PROBING,
    UNKNOWN,
    Class,
    Const,
    Module,
    Option,
    Pattern,
    Ref,
    Value,
    VersionOf,
    just,
)


@function_idiom("importlib.import_module", "pytest.importorskip")
def import_module(call: Invocation) -> Value:
    name, package = call.given.at(0, "name"), call.given.at(1, "package")
    is_optional = call.name == "importorskip"
    module = member_access.module_named(call.machine, name, package=package, is_soft=is_optional)
    load_module(call.machine, module)
    return module


@function_idiom("builtins.__import__", "importlib.__import__")
def import_builtin(call: Invocation) -> Value:
    module = member_access.module_named(call.machine, call.given.at(0, "name"))
    load_module(call.machine, module)
    if call.given.has(3, "fromlist"):
        return module
    tops = []  # Without a `fromlist` it gives the top-level package.
    for atom, when in module:
        if isinstance(atom, Ref):
            tops.append(Option(Ref(atom.path[:1]), when))
        elif isinstance(atom, Module):
            tops.append(Option(Module(atom.name.partition(".")[0]), when))
    return tuple(tops) or UNKNOWN


@function_idiom("importlib.util.find_spec", "pkgutil.find_loader")
def find_spec(call: Invocation) -> Value:
    module = member_access.module_named(call.machine, call.given.at(0, "name"), is_soft=True)
    return tuple(option for option in module if isinstance(option.atom, Ref)) or UNKNOWN


@function_idiom("pkgutil.resolve_name")
def resolve_name(call: Invocation) -> Value:
    return object_or_named(call.machine, call.given.at(0))


def object_or_named(machine: Machine, value: Value) -> Value:
    """The value, with each dotted name in it replaced by what it names."""
    found: list[Value] = []
    for atom, when in value:
        if isinstance(atom, Const | Pattern):
            names = values.strings(just(atom))
            found += (values.under(_object_named(machine, name), when) for name, _ in names)
        else:
            found.append((Option(atom, when),))
    return values.union(found)


def holders_named(machine: Machine, dotted: Value) -> list[tuple[Value, Value]]:
    """For a string such as "lib.Runner.step", the object before the last dot and the name."""
    pairs = []
    for text, when in values.strings(dotted):
        holder, _, name = text.rpartition(".")
        if holder:
            pairs.append((values.under(_object_named(machine, holder), when), just(Const(name))))
    return pairs


def _object_named(machine: Machine, dotted: str) -> Value:
    """What "package.module.Class" or "package.module:Class" names. It raises if that is gone."""
    top, *names = dotted.replace(":", ".").split(".")
    value = member_access.module_named(machine, just(Const(top)))
    for name in names:
        value = read_by_name(machine, value, name)
    return value


@function_idiom(
    "importlib.metadata.version",
    "importlib.metadata.distribution",
    "importlib_metadata.version",
    "importlib_metadata.distribution",
    "pkg_resources.get_distribution",
)
def installed_version(call: Invocation) -> Value:
    names = [name for name, _ in values.strings(call.given.at(0)) if paths.WILD not in name]
    return tuple(option for name in names for option in just(VersionOf(name))) or PROBING


@function_idiom("types.ModuleType", "types.SimpleNamespace")
def empty_object(call: Invocation) -> Value:
    """The project's own object: what is put on it patches nothing."""
    cls = Class(call.name, call.machine.frame.scope.file, line=0, ancestors=(), is_open=True)
    return just(values.Instance(cls, dict(call.given.named)))
