"""Which assignments change another package, and which statement is to be named for each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from rewriter.audit.reading import conditions, member_access, paths, values
from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.machine import Error, Frame, Intent, Machine
from rewriter.audit.reading.paths import WILD, Anything, Bases, Computed, Hop, Path
from rewriter.audit.reading.values import (
    Atom,
    BoundMethod,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Ref,
    Unknown,
    Value,
    Wrapped,
)
from rewriter.audit.sites.replacements import holds_code
from rewriter.audit.sites.site import Form

# Python keeps these for describing an object. To set one changes nothing that the object does.
_LABELS = frozenset(
    {"__doc__", "__name__", "__qualname__", "__module__", "__signature__", "__wrapped__"}
    | {"__annotations__", "__version__", "__spec__", "__path__", "__file__"}
)
_RECEIVERS = ("self", "cls")
_DEEPEST_CARRIER = 3  # As in a list of tuples of functions.


@dataclass(frozen=True)
class Change:
    """One thing in another package that an assignment may change."""

    path: Path
    when: Condition
    form: Form = Form.SET
    is_one_of: bool = False


def changed_attributes(machine: Machine, holder: Value, name: Value, new: Value) -> list[Change]:
    """What `setattr(holder, name, new)` changes. An empty `new` stands for a deletion."""
    names = [(text, when) for text, when in values.strings(name) if text not in _LABELS]
    is_one_of = len(names) > 1 or len(values.only(holder, Ref)) > 1
    form = Form.SET if new else Form.DELETE
    changes = []
    for text, when_named in names:
        for atom, when_held in holder:
            when = conditions.all_of([when_named, when_held])
            if not isinstance(atom, Ref) or _is_held_by_an_object(atom.path):
                if isinstance(atom, Ref | Unknown) and _is_method(machine, text, new):
                    changes.append(Change((Anything(), text), when))
            elif text == "__code__":
                changes.append(Change(atom.path, when, form, is_one_of))
            elif text == "__class__":
                changes.append(Change(atom.path, when, Form.CLASS_SWAP, is_one_of))
            else:
                changes.append(Change((*atom.path, paths.name_step(text)), when, form, is_one_of))
        if text == "__class__" and values.only(holder, Unknown):
            changes += _swaps_by_base(new, when_named)
    return changes


def changed_entries(machine: Machine, table: Value, key: Value, new: Value) -> list[Change]:
    """What `table[key] = new` changes."""
    form = Form.SET if new else Form.DELETE
    changes = []
    for ref, when in values.options_of(table, Ref):
        if ref.path[-1] is Hop.NAMESPACE:
            holder = values.under(values.just(Ref(ref.path[:-1])), when)
            changes += changed_attributes(machine, holder, key, new)
        elif ref == member_access.MODULES_TABLE:
            modules = values.only(member_access.module_named(machine, key), Ref) if new else []
            changes += (Change(module.path, when, Form.MODULE) for module in modules)
        elif not paths.is_on_instance(ref.path) and not isinstance(ref.path[0], Bases):
            steps = member_access.key_steps(key)
            changes += (Change((*ref.path, step), when, form) for step in steps)
    return changes


def _is_held_by_an_object(path: Path) -> bool:
    """Whether it is an attribute of an instance, which may hold an object of any class."""
    return paths.is_on_instance(path[:-1]) or isinstance(path[0], Bases)


def _is_method(machine: Machine, name: str, new: Value) -> bool:
    """On an object that is not known, whether this sets more than its data or a callback."""
    if WILD in name:
        return False
    for atom, _ in new:
        if isinstance(atom, BoundMethod | Wrapped):
            return True
        if isinstance(atom, Function):
            is_bound_by_hand = atom.is_bound and not _is_own(atom.given[-1])
            has_read_the_old_one = name in machine.frame.attributes_read
            if is_bound_by_hand or has_read_the_old_one or takes_receiver(atom):
                return True
    return False


def _is_own(value: Value) -> bool:
    return any(isinstance(atom, Instance | Class) for atom, _ in value)


def takes_receiver(function: Function) -> bool:
    """Whether it is written as a method, by Python's convention for the first parameter."""
    parameters = [*function.node.args.posonlyargs, *function.node.args.args]
    return not function.given and bool(parameters) and parameters[0].arg in _RECEIVERS


def _swaps_by_base(new: Value, when: Condition) -> Iterator[Change]:
    """`thing.__class__ = Mine` is meant for an instance of what `Mine` derives from."""
    for cls in values.only(new, Class):
        for base in cls.foreign_bases[:1]:
            yield Change((*base, Hop.INSTANCE), when, Form.CLASS_SWAP)


def is_mere_data(change: Change, new: Value) -> bool:
    """Whether it sets the state of an object, or of Python itself, as any program does."""
    if holds_code(new):
        return False
    is_state = paths.is_standard(change.path) or paths.is_on_instance(change.path)
    return is_state or change.path[-1] == Computed(WILD)


def puts_original_back(change: Change, new: Value, written: ast.expr | None) -> bool:
    is_original = [isinstance(atom, Ref) and atom.path == change.path for atom, _ in new]
    if holds_code(new) or not any(is_original):
        return False
    # A call that gives the original or else something unknown may well have wrapped it.
    return all(is_original) or not isinstance(written, ast.Call)


def author_depth(frames: list[Frame], change: Change, new: Value) -> int:
    """How many frames there are down to the one that makes the patch.

    A helper that is handed the replacement or the name only passes it on. So for
    `put(Runner, "step", mine)` the site is that call, and not the `setattr` in `put`.
    """
    own = {_identity(atom) for atom, _ in new if not isinstance(atom, Unknown)}
    own.add(Const(change.path[-1]))
    depth = len(frames)
    while depth > 1:
        frame = frames[depth - 1]
        handed = (_identity(atom) for value in frame.arguments for atom in _carried(value))
        if own.isdisjoint(handed):
            break
        depth -= 1
    return depth


def _identity(atom: Atom) -> object:
    """What stays the same when a function is bound or wrapped."""
    if isinstance(atom, Wrapped) and atom.wrapper is not None:
        return atom.wrapper.node
    return atom.node if isinstance(atom, Function) else atom


def _carried(value: Value, depth: int = 0) -> Iterator[Atom]:
    """What a value is, and what it has in it."""
    for atom, _ in value:
        yield atom
        contents: list[Value] = []
        if isinstance(atom, Items):
            contents = [*atom.keys, *(atom.values or ())]
        elif isinstance(atom, Instance) and atom.fields is not None:
            contents = list(atom.fields.values())
        elif isinstance(atom, Class):
            contents = list(atom.names.values())
        elif isinstance(atom, Const) and isinstance(atom.value, str):
            yield Const(atom.value.rpartition(".")[2])  # The name at the end of "Runner.step".
        if depth < _DEEPEST_CARRIER:
            for inner in contents:
                yield from _carried(inner, depth + 1)


def guard_of(machine: Machine, change: Change, depth: int) -> Condition:
    """When the change is made, given that the run has begun."""
    run = machine.run
    # What a helper makes of a signature or a version does not excuse its caller's patch.
    guards = [
        guard.condition
        for guard in run.guards
        if guard.depth <= depth or not conditions.has_doubt(guard.condition)
    ]
    needs = [need for block in run.tries for need in block.needs]
    return conditions.all_of([change.when, *guards, *needs])


def needs_of(machine: Machine, change: Change, intent: Intent) -> tuple[tuple[Path, Error], ...]:
    """The steps of the change's path that the run has read, with the error if one is gone."""
    required = machine.run.required
    length = len(change.path) - (1 if Intent.MAY_CREATE in intent else 0)
    starts = (change.path[:count] for count in range(1, length + 1))
    return tuple((start, required[start]) for start in starts if start in required)
