"""Goes through alternatives one by one from the same names, and merges what they leave."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from rewriter.audit.reading import conditions, values
from rewriter.audit.reading.conditions import ALWAYS, NEVER, Condition
from rewriter.audit.reading.machine import Machine
from rewriter.audit.reading.values import Value


@dataclass
class Branch:
    when: Condition  # That it is taken.
    reaches_end: Condition = ALWAYS  # Once it is taken.
    changes: dict[str, Value] = field(default_factory=dict)
    narrowed: dict[str, Value] = field(default_factory=dict)  # What its test shows of some names.


@contextmanager
def branch(
    machine: Machine,
    when: Condition,
    last_line: int | None,
    narrowed: dict[str, Value] | None = None,
) -> Iterator[Branch]:
    """Whatever the block sets is undone at its end, and kept in the `Branch` for `merge`.

    `last_line` ends the code that an error here keeps from running. With None, that is as before.
    """
    frame, guards = machine.frame, machine.run.guards
    taken = Branch(when, narrowed=narrowed or {})
    count, outer_end = len(guards), frame.end_of_branch
    machine.guard(when)
    if last_line is not None:
        frame.end_of_branch = last_line
    frame.scope.open_branch()
    for name, value in taken.narrowed.items():
        frame.scope.set(name, value)
    try:
        yield taken
    finally:
        taken.changes = frame.scope.close_branch()
        frame.end_of_branch = outer_end
        del guards[count:]


def merge(machine: Machine, branches: list[Branch]) -> Condition:
    """Give each name what any branch may leave in it. Gives the condition for going on."""
    scope = machine.frame.scope
    going_on = [each for each in branches if each.reaches_end is not NEVER]
    if len(going_on) == 1:
        for name, value in going_on[0].changes.items():
            scope.set(name, value)
    else:
        for name, value in _merged_names(scope.names, going_on).items():
            scope.set(name, value)
    if all(each.reaches_end is ALWAYS for each in branches):
        return ALWAYS
    return conditions.any_of(conditions.all_of([each.when, each.reaches_end]) for each in branches)


def _merged_names(before: dict[str, Value], branches: list[Branch]) -> dict[str, Value]:
    setters: dict[str, list[Branch]] = {}
    for each in branches:
        for name, value in each.changes.items():
            if value is not each.narrowed.get(name):  # What a test shows holds only in its branch.
                setters.setdefault(name, []).append(each)
    merged = {}
    for name, changers in setters.items():
        options = [values.under(each.changes[name], each.when) for each in changers]
        if name in before and len(changers) < len(branches):
            changer_ids = set(map(id, changers))
            others = (each.when for each in branches if id(each) not in changer_ids)
            options.append(values.under(before[name], conditions.any_of(others)))
        merged[name] = values.union(options)
    return merged
