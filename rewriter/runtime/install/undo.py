"""Taking changes out of force. Those that remain are replayed from the stock source or value.

A unit is a group of changes that are installed and removed together. `units` are always the tokens
by which such groups are known, as in `Change.unit`.
"""

from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType

from rewriter.errors import DriftError, warn
from rewriter.locate import Installed, find_functions
from rewriter.model import Define, Target
from rewriter.planning.subject import Change, Layer, Subject, changes_made
from rewriter.runtime.install import decorators, registry, transaction
from rewriter.runtime.install.functions import fronts
from rewriter.runtime.install.functions.live_function import LiveFunction
from rewriter.runtime.install.registry import BindingRecord, FunctionRecord, Swap, Write


def restore(what: object) -> None:
    """Remove the changes from a function, or from all that a target string names. Variants stay."""
    records = _records_named(Target.parse(what)) if isinstance(what, str) else _records_of(what)
    changes = [layer.change for record in records for layer in record.layers]
    remove(change for change in changes if not registry.is_provisional(change))


def _records_named(target: Target) -> list[FunctionRecord | BindingRecord]:
    """The records of all functions and bindings that a target stands for."""
    names = {target}
    if target.key is None:  # Not `TABLE[key]`, so it may be a glob or a function's re-export.
        names.update(function.target for function in find_functions(Installed(), target))
    functions = [record for _, record in registry.installed() if record.function.target in names]
    bindings = [
        record for record in registry.binding_records() if target.covers(record.binding.target)
    ]
    return [*functions, *bindings]


def _records_of(passed: object) -> list[FunctionRecord | BindingRecord]:
    """The records whose changes `restore(passed)` removes.

    After `rewrite("lib:f", assign(g))`, both `restore(g)` and `restore(stock_f)` mean the binding
    `lib:f`. Any other object means the function behind it.
    """
    value = decorators.without_descriptors(passed)
    if callable(value):
        bindings = [
            record for record in registry.binding_records() if _is_old_or_new_value(record, value)
        ]
        if bindings:
            return [*bindings]
    return [*_function_records(decorators.real_function(passed))]


def _function_records(live: FunctionType) -> Iterator[FunctionRecord]:
    """A function's record, and those of earlier functions of its name that are displaced.

    After a reload the caller has only the new function, and `status()` would list the changes of
    the old one for ever.
    """
    name = Target(str(live.__globals__.get("__name__")), live.__code__.co_qualname)
    for other, record in registry.installed():
        is_namesake = record.function.target == name
        if other is live or (is_namesake and fronts.why_displaced(other, record)):
            yield record


def _is_old_or_new_value(record: BindingRecord, value: object) -> bool:
    """Whether an object is a binding's stock value, or the one that we gave it."""
    old = decorators.without_descriptors(record.stock)
    new = decorators.without_descriptors(record.seen)
    return value is old or value is new


def remove(changes: Iterable[Change], also: Callable[[], object] | None = None) -> None:
    """Take changes out of force, all at once. Other changes to the same targets stay.

    A change takes its whole unit along: removing one part of a transform removes its other parts.
    Raises, with nothing removed, if a change that would remain depends on a removed one.

    `also` is the caller's own bookkeeping. It is called in the same transaction, so that both
    happen or neither.
    """
    units = {change.unit for change in changes}
    while True:  # A commit is refused if another thread has changed a record since the planning.
        function_swaps = _plan_swaps(units)
        binding_writes = _plan_writes(units)
        is_committed = registry.commit(function_swaps, binding_writes, also)
        if is_committed:
            _warn_of_overwritten(binding_writes)
            return


def _plan_swaps(units: set[object]) -> list[Swap]:
    """A `Swap` for each function that has a change of these units, which removes those changes."""
    return [
        swap_without(LiveFunction(live, record.function), units)
        for live, record in registry.installed()
        if _has_any(record.all_layers(), units)
    ]


def _plan_writes(units: set[object]) -> list[Write]:
    """A `Write` for each binding that has a change of these units, which removes those changes."""
    return [
        _write_without(record, units)
        for record in registry.binding_records()
        if _has_any(record.layers, units)
    ]


def _warn_of_overwritten(writes: list[Write]) -> None:
    """Warn of each binding that an undo has not put back, since it has someone else's value."""
    for write in writes:
        if not write.changes_slot:
            warn(f"{write.new.binding.target} is left as it is, since someone else has changed it")


def _has_any(layers: Iterable[Layer], units: set[object]) -> bool:
    return any(layer.change.unit in units for layer in layers)


def swap_without(subject: LiveFunction, units: set[object]) -> Swap:
    """Stage the removal of these units on `subject`, and return the `Swap` that carries it out.

    The function's variants lose them too. Raises `ForeignError` if someone else has swapped the
    function's code, and `DriftError` if a remaining change depends on them.
    """
    subject.verify()
    subject.undone_units = units
    subject.layers = _replay_without(subject, units)
    return subject.swap()


def _write_without(record: BindingRecord, units: set[object]) -> Write:
    """The `Write` that removes the changes of these units from a binding.

    If someone else has given the binding a value since, that value stays, and only the record loses
    the layers. Otherwise the remaining changes are replayed from the stock value.
    """
    from rewriter.runtime.install.bindings.live_binding import LiveBinding

    # The recorded module is meant, even if `sys.modules` has another by now.
    library = Installed({record.binding.source.module: record.module})
    subject = LiveBinding(record.binding, library)
    subject.resume(record)
    has_our_value = transaction.at_one_moment(lambda: record.is_in_place)
    if not has_our_value:
        return subject.write_record_only(*_layers_and_values_without(record, units))

    undone = [change for change in changes_made(record.layers) if change.unit in units]
    deletes_the_name = any(_has_define(change) for change in undone)
    if deletes_the_name:
        _check_nothing_reads(record, undone, units)
    return subject.write(_replay_without(subject, units))


def _layers_and_values_without(
    record: BindingRecord, units: set[object]
) -> tuple[list[Layer], list[object]]:
    """A record's layers that are not of these units, and the recorded value after each of them."""
    layers, values = [], []
    for layer, value in zip(record.layers, record.values, strict=True):
        if layer.change.unit not in units:
            layers.append(layer)
            values.append(value)
    return layers, values


def _has_define(change: Change) -> bool:
    return any(isinstance(edit, Define) for edit in change.part.edits)


def _replay_without(subject: Subject, units: set[object]) -> tuple[Layer, ...]:
    """A subject's layers without these units, made anew from the stock source or value.

    Raises `DriftError` if a remaining change depends on them. For example, after one change has
    turned `a` into `b` and another `b` into `c`, the second has no match without the first.
    """
    changes = [layer.change for layer in subject.layers]
    layers = subject.replay(change for change in changes if change.unit not in units)
    try:
        # A replay stops at the first change that drifts, which is thus the last layer.
        if layers and layers[-1].step.drifted:
            raise DriftError(layers[-1].step.reason)
        subject.admit(layers)
    except DriftError as error:
        undone = [change for change in changes if change.unit in units]
        dependent = layers[-1].change.transform.name if layers else "another"
        raise _still_needed_error(undone, dependent, str(error)) from None
    return layers


def _check_nothing_reads(defined: BindingRecord, undone: list[Change], units: set[object]) -> None:
    """Raise if a name that `define` added to a module is read by an edit that is to remain.

    `defined` is the name's record. `units` are about to be removed, and `undone` are their changes
    to that name, for the message.
    """
    module = defined.slot.container
    name = defined.slot.key
    if not isinstance(module, ModuleType):
        return
    for live, record in registry.installed():
        if live.__globals__ is not vars(module):
            continue
        for change in _changes_that_read(name, record.layers):
            if change.unit not in units:
                why = f"{record.function.qualname} reads {name}"
                raise _still_needed_error(undone, change.transform.name, why)


def _changes_that_read(name: str, layers: tuple[Layer, ...]) -> Iterator[Change]:
    """The changes that make a function read the global `name`, where it did not before them.

    If the first of two layers inserts `print(LIMIT)`, the code after both reads `LIMIT`, but only
    the first change is given.
    """
    was_read = False
    for layer in layers:
        if layer.step.build is not None:
            # `new_globals` includes those of earlier layers, so compare with the layer before.
            is_read = name in layer.step.build.new_globals
            if is_read and not was_read:
                yield layer.change
            was_read = is_read


def _still_needed_error(undone: list[Change], dependent: str, why: str) -> DriftError:
    names = ", ".join(change.transform.name for change in undone)
    return DriftError(f"undoing {names} would make {dependent} drift, so undo that first: {why}")
