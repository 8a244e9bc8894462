"""wrapt's ways to wrap something in place, and to wait for a module's import."""

from rewriter.audit.reading import member_access, name_takers, values
from rewriter.audit.reading.call_stack import Given
from rewriter.audit.reading.idiom_table import Invocation, function_idiom
from rewriter.audit.reading.import_statements import load_module
from rewriter.audit.reading.invocation import invoke
from rewriter.audit.reading.machine import Intent
from rewriter.audit.reading.member_reads import read_by_name
from rewriter.audit.reading.stores import replace_attribute, set_attribute
from rewriter.audit.reading.values import (
    NONE,
    UNKNOWN,
    Const,
    Function,
    Items,
    Option,
    Pattern,
    Pending,
    Value,
    Wrapped,
    just,
)

name_takers.add_words(["wrap_function_wrapper", "wrap_object", "resolve_path", "when_imported"])


def _targets(call: Invocation) -> list[tuple[Value, Value]]:
    """The holder and the name for wrapt's first two arguments, as in `("lib", "Runner.step")`."""
    machine, given = call.machine, call.given
    start = given.at(0, "target" if "target" in given.named else "module")
    names = tuple(option for option in start if isinstance(option.atom, Const | Pattern))
    if names:
        modules = member_access.module_named(machine, names)
        load_module(machine, modules)
        start = values.union([modules, tuple(option for option in start if option not in names)])
    targets = []
    for dotted, when in values.strings(given.at(1, "name")):
        *steps, last = dotted.split(".")
        holder = values.under(start, when)
        for step in steps:
            holder = read_by_name(machine, holder, step)
        targets.append((holder, just(Const(last))))
    return targets


def _wrapped(wrapper: Value) -> Value:
    functions = values.options_of(wrapper, Function)
    options = tuple(Option(Wrapped(function), when) for function, when in functions)
    return options or just(Wrapped(None))


@function_idiom("wrapt.*.wrap_function_wrapper", "wrapt.*.wrap_object")
def wrap_in_place(call: Invocation) -> Value:
    wrapper = call.given.at(2, "wrapper")
    for holder, name in _targets(call):
        replace_attribute(call.machine, holder, name, _wrapped(wrapper))
    return wrapper if call.node is None else UNKNOWN  # As a decorator, it keeps the function.


@function_idiom("wrapt.*.patch_function_wrapper", "wrapt.*.transient_function_wrapper")
def wrapping_decorator(call: Invocation) -> Value:
    given = call.given
    target = given.at(0, "target" if "target" in given.named else "module")
    return just(Pending("wrapt.*.wrap_function_wrapper", (target, given.at(1, "name"))))


@function_idiom("wrapt.*.wrap_object_attribute")
def wrap_field(call: Invocation) -> Value:
    """It puts a descriptor on a class, for an attribute that only instances have."""
    for holder, name in _targets(call):
        set_attribute(call.machine, holder, name, just(Wrapped(None)), intent=Intent.MAY_CREATE)
    return UNKNOWN


@function_idiom("wrapt.*.resolve_path")
def resolve_path(call: Invocation) -> Value:
    triples = []
    for holder, name in _targets(call):
        original = read_by_name(call.machine, holder, str(values.constant(name)))
        triples.append(just(Items((holder, name, original), is_complete=True)))
    return values.union(triples)


@function_idiom("wrapt.*.apply_patch")
def apply_patch(call: Invocation) -> Value:
    given = call.given
    set_attribute(call.machine, given.at(0), given.at(1), given.at(2), call.written(2))
    return NONE


@function_idiom("wrapt.*.FunctionWrapper", "wrapt.*.BoundFunctionWrapper", "wrapt.*.ObjectProxy")
def proxy(call: Invocation) -> Value:
    return _wrapped(call.given.at(1, "wrapper"))


@function_idiom("wrapt.*.decorator", "wrapt.*.function_wrapper")
def decorator_of(call: Invocation) -> Value:
    return just(Pending("wrapt.*.decorated", (call.given.at(0, "wrapper"),)))


@function_idiom("wrapt.*.decorated")  # No function of wrapt's: it takes `decorator_of`'s call.
def decorated(call: Invocation) -> Value:
    """The project's own function keeps its parameters. Anything else is wrapped."""
    wrapper, function = call.given.at(0), call.given.at(1)
    return function if values.only(function, Function) else _wrapped(wrapper)


@function_idiom("wrapt.*.register_post_import_hook")
def call_after_import(call: Invocation) -> Value:
    _run_hook(call, hook=call.given.at(0, "hook"), name=call.given.at(1, "name"))
    return NONE


@function_idiom("wrapt.*.when_imported")
def hook_decorator(call: Invocation) -> Value:
    if len(call.given.positional) < 2:
        return just(Pending("wrapt.*.when_imported", (call.given.at(0, "name"),)))
    _run_hook(call, hook=call.given.at(1), name=call.given.at(0))
    return call.given.at(1)


def _run_hook(call: Invocation, *, hook: Value, name: Value) -> None:
    """The hook gets the module. If that is gone it never runs, and so its patches are dead."""
    module = member_access.module_named(call.machine, name)
    invoke(hook, Invocation(call.machine, Given([module])))
