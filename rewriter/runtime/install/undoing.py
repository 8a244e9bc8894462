"""Taking changes out of force."""

from collections.abc import Iterable
from types import ModuleType

from rewriter.errors import DriftError, warn
from rewriter.locate import Installed, find_functions
from rewriter.model import Define, Target
from rewriter.planning.subject import Change, Layer, Subject, changes_made, last_build
from rewriter.runtime.install import fronts, registry, unwrapping
from rewriter.runtime.install.registry import Rebound, Record, Swap, Write
from rewriter.runtime.install.running import Running


def restore(what: object) -> None:
    records, rebound = registry.installed(), registry.rebound()
    if isinstance(what, str):
        target = Target.parse(what)
        found = () if target.key else find_functions(Installed(), target)
        names = {target, *(each.target for each in found)}
        chosen = [record for _, record in records if record.function.target in names]
        rebound = [each for each in rebound if target.covers(each.binding.target)]
    else:
        value = unwrapping.first_function(what)
        rebound = [each for each in rebound if callable(value) and _has_had(each, value)]
        chosen = [] if rebound else _records_of(what)
    stacks = (record.layers for some in (chosen, rebound) for record in some)
    remove(layer.change for layers in stacks for layer in layers)


def remove(changes: Iterable[Change]) -> None:
    """Take changes out of force, with the others of their units."""
    units = {change.unit for change in changes}

    def has_any(layers: tuple[Layer, ...]) -> bool:
        return any(layer.change.unit in units for layer in layers)

    while True:
        swaps = [
            without(Running(live, record.function), units)
            for live, record in registry.installed()
            if has_any(record.layers) or any(has_any(v.layers) for v in registry.variants(record))
        ]
        writes = [_unbound(each, units) for each in registry.rebound() if has_any(each.layers)]
        if registry.commit(swaps, writes):
            break
    for write in (each for each in writes if not each.is_written):
        warn(f"{write.new.binding.target} is left as it is, since someone else has changed it")


def without(subject: Running, units: set[object]) -> Swap:
    subject.verify()
    subject.leaving = units
    subject.layers = _remaining(subject, units)
    return subject.swap()


def _remaining(subject: Subject, units: set[object]) -> tuple[Layer, ...]:
    changes = [layer.change for layer in subject.layers]
    layers = subject.replay(change for change in changes if change.unit not in units)
    try:
        if layers and layers[-1].step.drifted:
            raise DriftError(layers[-1].step.reason)
        subject.admit(layers)
    except DriftError as error:
        gone = [change for change in changes if change.unit in units]
        raise _needed(gone, layers[-1].change if layers else None, str(error)) from None
    return layers


def _unbound(record: Rebound, units: set[object]) -> Write:
    from rewriter.runtime.install.rebinding import Rebinding

    subject = Rebinding(record.binding, Installed({record.binding.source.module: record.module}))
    subject.look(record)
    if not record.slot.holds(record.seen):
        pairs = zip(record.layers, record.values, strict=True)
        kept = [pair for pair in pairs if pair[0].change.unit not in units]
        return subject.note(tuple(p[0] for p in kept), tuple(p[1] for p in kept), is_written=False)
    gone = [change for change in changes_made(record.layers) if change.unit in units]
    if any(isinstance(edit, Define) for change in gone for edit in change.part.edits):
        _check_unread(record, gone, units)
    return subject.write(_remaining(subject, units))


def _check_unread(record: Rebound, gone: list[Change], units: set[object]) -> None:
    """A name that was added to a module stays for as long as an edited function reads it."""
    holder, name = record.slot.holder, record.slot.key
    for live, other in registry.installed() if isinstance(holder, ModuleType) else ():
        for layer in other.layers if live.__globals__ is vars(holder) else ():
            before = last_build(other.layers[: other.layers.index(layer)])
            is_new = not before or name not in before.new_globals
            reads = layer.step.build and name in layer.step.build.new_globals and is_new
            if reads and layer.change.unit not in units:
                raise _needed(gone, layer.change, f"{other.function.qualname} reads {name}")


def _needed(gone: list[Change], by: Change | None, why: str) -> DriftError:
    names, other = ", ".join(change.transform.name for change in gone), by and by.transform.name
    return DriftError(
        f"undoing {names} would make {other or 'another'} drift, so undo that first: {why}"
    )


def _has_had(record: Rebound, value: object) -> bool:
    return any(unwrapping.first_function(each) is value for each in (record.stock, record.seen))


def _records_of(function: object) -> list[Record]:
    live, records = unwrapping.real_function(function), registry.installed()
    # After a reload, its name still has the changes of the function that it replaced.
    name = Target(str(live.__globals__.get("__name__")), live.__code__.co_qualname)
    return [
        record
        for other, record in records
        if other is live or (record.function.target == name and fronts.displacement(other, record))
    ]
