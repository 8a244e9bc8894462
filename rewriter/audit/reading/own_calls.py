"""Calls of the project's own functions.

To follow every one would take for ever, so there are three ways:

- A call that hands over code or a library's object may patch it. It is *followed* within the
  caller's run, under the caller's guards.
- A function that may return something telling is gone through *apart*, once for given arguments.
- Any other call is passed over. Its function gets a run of its own, as every function does.

A call that was *futile*, in that it changed nothing and told nothing, is not tried again and again.
"""

import ast
from dataclasses import replace

from rewriter.audit.reading import name_takers, paths, values
from rewriter.audit.reading.call_stack import (
    Given,
    annotated_result,
    enter,
    outcome_apart,
    unknown_arguments,
)
from rewriter.audit.reading.conditions import ALWAYS
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import (
    UNKNOWN,
    Atom,
    Class,
    Const,
    Function,
    Items,
    Pattern,
    Ref,
    Test,
    Value,
    is_code,
    just,
)

_DEEPEST_CALL = 8
_FEW_STATEMENTS = 4  # What such a function gives is always worked out.
# Distinct words in a function, which are far quicker to count than its nodes.
_SHORT = 40
_LONG = 80
_MOST_IDLE = 1_000  # Statements that are followed without a patch.
_FUTILE_TRIES = 3  # With other strings, of which one might have named something.
_DEFINING_WORDS = frozenset({"import", "class", "lambda", "global"})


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
    atoms = [atom for value in handed if value is not UNKNOWN for atom, _ in value]
    if machine.run.looks_for_patches and _may_patch_with(machine, function, atoms):
        return _followed(machine, function, whole, atoms)
    if not _may_tell_something(function):
        return annotated_result(machine, function)
    if _size(function) > _LONG:
        whole = unknown_arguments(function)  # So that one run serves all its calls.
    outcome = outcome_apart(machine, function, whole)
    for path, error in outcome.required.items():
        machine.require(just(Ref(path)), error)
    return outcome.result


def _followed(machine: Machine, function: Function, given: Given, handed: list[Atom]) -> Value:
    run = machine.run
    kind_of_call = (function.node, function.scope, frozenset(filter(_is_definition, handed)))
    has_names = any(map(_may_be_a_name, handed))
    futile_tries = machine.futile_tries.get(kind_of_call, 0)
    if futile_tries is not None and futile_tries >= (_FUTILE_TRIES if has_names else 1):
        return annotated_result(machine, function)
    if run.followed_calls == 0:
        run.idle_statements = 0
    elif run.idle_statements > _MOST_IDLE and not any(map(_is_foreign_definition, handed)):
        # As in a visitor that passes itself around. With nothing of a library's in its hands, it
        # can only make patches that its own run finds as well.
        return annotated_result(machine, function)
    effects_before = run.effects
    run.followed_calls += 1
    try:
        result = enter(machine, function, given)
    finally:
        run.followed_calls -= 1
    if run.effects != effects_before or _is_telling(result) or _size(function) <= _SHORT:
        machine.futile_tries[kind_of_call] = None
    elif futile_tries is not None and run.followed_calls < _DEEPEST_CALL // 2:
        # Deeper down, what it calls may have been passed over for the depth alone.
        machine.futile_tries[kind_of_call] = futile_tries + 1
    return result


def _is_definition(atom: Atom) -> bool:
    """Whether it is code, and not just some instance of a library's class."""
    return is_code(atom) and not (isinstance(atom, Ref) and paths.is_on_instance(atom.path))


def _is_foreign_definition(atom: Atom) -> bool:
    return isinstance(atom, Ref) and _is_definition(atom) and not paths.is_standard(atom.path)


def _is_telling(result: Value) -> bool:
    is_test = any(isinstance(atom, Test) or when is not ALWAYS for atom, when in result)
    is_probing = values.derived([result]) is values.PROBING
    return is_test or is_probing or any(_is_definition(atom) for atom, _ in result)


def _may_patch_with(machine: Machine, function: Function, handed: list[Atom]) -> bool:
    """Whether a function that is given these may patch one, or patch with one."""
    if any(map(_is_definition, handed)):
        return True
    # Most instances that are passed around are data, such as tensors.
    has_instance = any(map(is_code, handed))
    if has_instance and (_size(function) <= _SHORT or function.file.sets_attributes(function.node)):
        return True
    if not has_instance and not any(map(_may_be_a_name, handed)):
        return False
    return name_takers.takes_names(machine, function.node, function.scope, function.owner)


def _may_be_a_name(atom: Atom) -> bool:
    if isinstance(atom, Items):
        return any(_may_be_a_name(inner) for value in atom.sample for inner, _ in value)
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
    may_define = defines_function or not words.isdisjoint(_DEFINING_WORDS)
    return len(node.body) <= _FEW_STATEMENTS or may_define or name_takers.looks_up_names(function)


def _size(function: Function) -> int:
    return len(function.file.words(function.node))
