"""Refusing a new class that would hide the changes on the methods of the class that it replaces.

With `Model.forward` edited, `assign(Other)` on `Model` is fine if `Other` inherits or calls that
method. Otherwise the edit would stop running in silence.
"""

import sys
from collections.abc import Iterable
from typing import Any

from rewriter.model import Target, Value
from rewriter.planning import conflicts
from rewriter.planning.subject import Change, Subject, changes_made
from rewriter.runtime.install import decorators, registry, transaction
from rewriter.runtime.install.functions import fronts
from rewriter.runtime.install.functions.live_function import LiveFunction
from rewriter.runtime.install.reachability import can_call


class EditedFunction(Value):
    """A function with the changes on it that a new value for its class could hide."""

    live: Any  # A function, which mypy would take for a method of this class.
    target: Target
    changes: list[Change]


def edited_functions(staged: Iterable[Subject]) -> list[EditedFunction]:
    """The functions with changes in force, and those that a plan is about to change.

    `staged` are that plan's subjects. A function that is both appears twice.
    """
    edited = transaction.at_one_moment(_functions_in_force)
    for subject in staged:
        if isinstance(subject, LiveFunction) and subject.has_staged_changes:
            changes = changes_made(subject.layers)
            edited.append(EditedFunction(subject.live, subject.definition.target, changes))
    return edited


def _functions_in_force() -> list[EditedFunction]:
    edited = []
    for live, record in registry.installed():
        if fronts.why_displaced(live, record) is None:
            changes = changes_made(record.all_layers())
            edited.append(EditedFunction(live, record.function.target, changes))
    return edited


def check(assigned: Target, assignment: Change, functions: Iterable[EditedFunction]) -> None:
    """Raise `DriftError` if the new value of `assigned` hides one of these edited functions.

    `assignment` is the change that has already given `assigned`, usually a class, that value. A
    method is hidden if a call of its name no longer leads to it.
    """
    namespace = decorators.namespace_of(sys.modules.get(assigned.module))
    if not namespace:
        return  # The module is not in `sys.modules`, so there is no new value to look at.
    for function in functions:
        is_edited_member = function.changes and function.target.lies_in(assigned)
        if is_edited_member and not _still_runs(function, namespace):
            hidden = function.changes[0].transform.name
            raise conflicts.conflict_error(
                assignment.transform.name, hidden, assigned.qualname, "assigns"
            )


def _still_runs(function: EditedFunction, namespace: dict[str, Any]) -> bool:
    """Whether a call of the function's name in its module may lead to the function."""
    target = function.target
    owner = decorators.value_named(namespace, target.container, inherited=True)
    front = decorators.value_named(namespace, target.qualname, inherited=True)
    # What has taken the class's place may be a function that makes its instances.
    is_factory = front is None and not isinstance(owner, type)
    if is_factory:
        name = target.qualname.rpartition(".")[2]
        return can_call(owner, function.live, owner=None, method=name)
    return can_call(front, function.live, owner)
