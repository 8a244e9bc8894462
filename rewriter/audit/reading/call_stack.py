"""Going into one of the project's functions, with its parameters bound."""

import ast
from dataclasses import dataclass, field, replace
from inspect import Parameter

from rewriter.audit.reading import values
from rewriter.audit.reading.call_shapes import Arguments, Style
from rewriter.audit.reading.machine import (
    NO_OBSERVER,
    Frame,
    Machine,
    Outcome,
    Run,
    TooLongError,
)
from rewriter.audit.reading.namespace import Namespace
from rewriter.audit.reading.values import (
    NONE,
    PARAMETER,
    UNKNOWN,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Pattern,
    Ref,
    Value,
    just,
)
from rewriter.locate.parameters import parameters_of

_STATEMENTS_APART = 600  # To learn what one function gives.


@dataclass
class Given:
    """The arguments of one call."""

    positional: list[Value] = field(default_factory=list)  # Up to any `*args` that is not known.
    named: dict[str, Value] = field(default_factory=dict)
    has_more_positional: bool = False
    has_more_named: bool = False

    @property
    def all(self) -> list[Value]:
        return [*self.positional, *self.named.values()]

    @property
    def shape(self) -> Arguments:
        count, names = len(self.positional), tuple(self.named)
        return Arguments(count, names, self.has_more_positional, self.has_more_named)

    def at(self, index: int, keyword: str = "") -> Value:
        """An argument by its position, or else by its name."""
        if index < len(self.positional):
            return self.positional[index]
        return self.named.get(keyword, UNKNOWN)

    def has(self, index: int, keyword: str) -> bool:
        return index < len(self.positional) or keyword in self.named


def outcome_apart(machine: Machine, function: Function, given: Given) -> Outcome:
    """What a call does, in a run of its own, so that the answer serves every caller."""
    # Values that only stand for themselves are left out of the key, so that more calls share it.
    positional = [_telling(value) for value in given.positional]
    named = {name: _telling(value) for name, value in given.named.items()}
    given = replace(given, positional=positional, named=named)
    key = (function.node, function.scope, tuple(positional), tuple(named.items()), given.shape)
    if key not in machine.outcomes:
        machine.outcomes[key] = Outcome(UNKNOWN)  # For a call that leads back to itself.
        machine.outcomes[key] = _run_apart(machine, function, given)
    machine.modules.consulted.update(machine.outcomes[key].consulted)
    return machine.outcomes[key]


def _telling(value: Value) -> Value:
    is_telling = any(isinstance(atom, Const | Pattern | Instance | Class) for atom, _ in value)
    return value if is_telling else values.derived([value])


def _run_apart(machine: Machine, function: Function, given: Given) -> Outcome:
    outer, consulted_by_caller = machine.run, machine.modules.consulted
    machine.modules.consulted = {function.file.path}
    run = machine.run = Run(function.place, NO_OBSERVER, _STATEMENTS_APART, followed_calls=1)
    try:
        result = enter(machine, function, given)
    except TooLongError:
        result = UNKNOWN  # The function's own run is the one that must not miss a site.
    finally:
        consulted = frozenset(machine.modules.consulted)
        machine.run, machine.modules.consulted = outer, consulted_by_caller
    return Outcome(result, run.required, run.stores, consulted, run.unpacking_calls)


def unknown_arguments(function: Function) -> Given:
    """The arguments of a caller that is not known. A method gets its class or any instance."""
    given = Given(has_more_positional=True, has_more_named=True)
    if function.owner is not None and function.style is not Style.STATIC:
        takes_class = function.style is Style.CLASS
        given.positional.append(
            just(function.owner if takes_class else function.owner.any_instance)
        )
    return given


def enter(machine: Machine, function: Function, given: Given) -> Value:
    """Go through a function's body with these arguments, and give what it may return."""
    node = function.node
    frame = Frame(Namespace(function.file, function.scope), function, arguments=given.all)
    frame.first_line = frame.last_line = node.lineno
    frame.outer_tries = len(machine.run.tries)
    machine.run.frames.append(frame)
    try:
        _bind_parameters(machine, function, given)
        if isinstance(node, ast.Lambda):
            return machine.evaluate(node.body)
        reaches_end = machine.execute(node.body)
    finally:
        machine.run.frames.pop()
    if frame.yielded:
        return just(Items(tuple(frame.yielded)))
    result = values.union([*frame.results, values.under(NONE, reaches_end)])
    if isinstance(node, ast.AsyncFunctionDef):
        return UNKNOWN
    return annotated_result(machine, function) if result is UNKNOWN else result


def _bind_parameters(machine: Machine, function: Function, given: Given) -> None:
    arguments = function.node.args
    annotations = {
        each.arg: each.annotation
        for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)
    }
    positional, named = list(given.positional), dict(given.named)
    may_be_given = given.has_more_positional or given.has_more_named
    for parameter in parameters_of(arguments):
        name = parameter.name
        if parameter.kind is Parameter.VAR_POSITIONAL:
            rest = Items(tuple(positional), is_complete=True)
            value = UNKNOWN if given.has_more_positional else just(rest)
        elif parameter.kind is Parameter.VAR_KEYWORD:
            keys = tuple(just(Const(key)) for key in named)
            value = just(Items(keys, tuple(named.values()))) if named else UNKNOWN
        elif positional and parameter.kind is not Parameter.KEYWORD_ONLY:
            value = positional.pop(0)
        elif name in named:
            value = named.pop(name)
        else:
            value = _default(function, name, may_be_given)
        annotation = annotations.get(name)
        if annotation is not None and values.is_unknown(value):
            instances = machine.instances_of(annotation)
            value = value if instances is UNKNOWN else instances
        machine.frame.scope.set(name, value)


def _default(function: Function, name: str, may_be_given: bool) -> Value:
    """The value of a parameter for which a call shows no argument."""
    default = function.defaults.get(name, UNKNOWN)
    if not may_be_given:
        return default
    # A default that is code is seldom replaced: `def f(x, original=lib.f)` only keeps it.
    return default if any(isinstance(atom, Ref | Function) for atom, _ in default) else PARAMETER


def annotated_result(machine: Machine, function: Function) -> Value:
    node = function.node
    if not isinstance(node, ast.FunctionDef) or node.returns is None:
        return UNKNOWN
    machine.run.frames.append(Frame(function.scope))  # The annotation's names are looked up there.
    try:
        return machine.instances_of(node.returns)
    finally:
        machine.run.frames.pop()
