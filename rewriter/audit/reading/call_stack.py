"""Calls of the project's own functions: which are followed, and how their parameters are bound.

To follow every call would take for ever. So there are three ways:

- A call that hands over code or a library's object may patch it. It is followed within the caller's
  run, under the caller's guards.
- A function that may return something telling is gone through apart, once for given arguments.
- Any other call is passed over. Its function gets a run of its own, as every function does.
"""

import ast
from dataclasses import dataclass, field, replace
from inspect import Parameter

from rewriter.audit.reading import name_takers, paths, values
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
    Atom,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Pattern,
    Ref,
    SourceOf,
    Value,
    VersionOf,
    Wrapped,
    just,
)
from rewriter.locate.parameters import parameters_of

_DEEPEST_CALL = 8
_STATEMENTS_APART = 600  # To learn what one function gives.
_SHORT_FUNCTION = 4  # Statements. What such a function gives is always worked out.
_FEW_WORDS = 80  # Distinct ones, in a function that may hand its argument on to another.
_ITEMS_SAMPLED = 3
_DEFINING_WORDS = frozenset({"import", "class", "lambda", "global"})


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


def call_function(machine: Machine, function: Function, given: Given) -> Value:
    """What a call of one of the project's functions gives."""
    frames = machine.run.frames
    is_running = any(frame.function and frame.function.node is function.node for frame in frames)
    if is_running or machine.run.followed_calls >= _DEEPEST_CALL:
        return UNKNOWN
    named = {**dict(function.given_by_name), **given.named}
    whole = replace(given, positional=[*function.given, *given.positional], named=named)
    # The class that a class method is bound to is not handed to it.
    handed = whole.all[1:] if function.is_bound and values.only(whole.at(0), Class) else whole.all
    if _may_patch_with(machine, function, handed):
        machine.run.followed_calls += 1
        try:
            return enter(machine, function, whole)
        finally:
            machine.run.followed_calls -= 1
    if not _may_tell_something(function):
        return _annotated_result(machine, function)
    if len(function.file.words(function.node)) > _FEW_WORDS:
        whole = unknown_arguments(function)  # So that one run of a long function serves all calls.
    outcome = outcome_apart(machine, function, whole)
    for path, error in outcome.required.items():
        machine.require(just(Ref(path)), error)
    return outcome.result


def _may_patch_with(machine: Machine, function: Function, arguments: list[Value]) -> bool:
    """Whether a function that is given these may patch one, or patch with one."""
    atoms = [atom for argument in arguments if argument is not UNKNOWN for atom, _ in argument]
    code = [atom for atom in atoms if is_code(atom)]
    if not all(isinstance(atom, Ref) for atom in code):
        return True
    # Most of a library's objects that are passed around are data, such as a dtype or a tensor.
    if code and (_is_short(function) or function.file.sets_attributes(function.node)):
        return True
    has_name = any(_may_be_a_name(atom) for atom in atoms)
    may_hand_on = any(isinstance(ref, Ref) and not paths.is_on_instance(ref.path) for ref in code)
    if may_hand_on and len(function.file.words(function.node)) <= _FEW_WORDS:
        return True
    if not code and not has_name:
        return False
    return name_takers.takes_names(machine, function.node, function.scope, function.owner)


def _is_short(function: Function) -> bool:
    node = function.node
    return isinstance(node, ast.Lambda) or len(function.file.words(node)) <= _FEW_WORDS // 2


def is_code(atom: Atom) -> bool:
    """Whether it is code or another package's object, or carries some."""
    match atom:
        case Ref(path):
            is_made_here = paths.Hop.RESULT in path or paths.Hop.INSTANCE in path[:-1]
            return not is_made_here and path[0] != "builtins"
        case Items(keys, entries):
            sample = (*keys[:_ITEMS_SAMPLED], *(entries or ())[:_ITEMS_SAMPLED])
            return any(is_code(inner) for value in sample for inner, _ in value)
        case Instance(fields=fields):
            return fields is not None
        case Const(str(text)):
            return "." in text and all(part.isidentifier() for part in text.split("."))
    return isinstance(atom, Function | Class | SourceOf | VersionOf | Wrapped)


def _may_be_a_name(atom: Atom) -> bool:
    if isinstance(atom, Items):
        return any(_may_be_a_name(inner) for key in atom.keys[:_ITEMS_SAMPLED] for inner, _ in key)
    return isinstance(atom, Pattern) or (isinstance(atom, Const) and isinstance(atom.value, str))


def _may_tell_something(function: Function) -> bool:
    """Whether it may return code, a library's object, or an answer about one."""
    node = function.node
    if isinstance(node, ast.Lambda):
        return True
    words = function.file.words(node)
    if "return" not in words and "yield" not in words:
        return False
    defines_function = any(isinstance(statement, ast.FunctionDef) for statement in node.body)
    is_short = len(node.body) <= _SHORT_FUNCTION
    may_define = defines_function or not words.isdisjoint(_DEFINING_WORDS)
    return is_short or may_define or name_takers.looks_up_names(function)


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
    return Outcome(result, run.required, run.stores, consulted)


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
    return _annotated_result(machine, function) if result is UNKNOWN else result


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


def _annotated_result(machine: Machine, function: Function) -> Value:
    node = function.node
    if not isinstance(node, ast.FunctionDef) or node.returns is None:
        return UNKNOWN
    machine.run.frames.append(Frame(function.scope))  # The annotation's names are looked up there.
    try:
        return machine.instances_of(node.returns)
    finally:
        machine.run.frames.pop()
