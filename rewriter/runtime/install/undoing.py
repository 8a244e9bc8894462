"""Taking changes out of force."""

from collections.abc import Iterable

from rewriter.errors import DriftError
from rewriter.locate import Installed
from rewriter.model import Target
from rewriter.planning.stack import Change
from rewriter.runtime.install import fronts, registry, unwrapping
from rewriter.runtime.install.registry import Swap
from rewriter.runtime.install.running import Running


def restore(function: object) -> None:
    records = registry.installed()
    if isinstance(function, str):
        target = Target.parse(function)
        names = {target, *(found.target for found in Installed().functions(target))}
        chosen = [record for _, record in records if record.function.target in names]
    else:
        live = unwrapping.real_function(function)
        chosen = [record for other, record in records if other is live]
        # After a reload, its name still has the changes of the function that it replaced.
        name = Target(str(live.__globals__.get("__name__")), live.__code__.co_qualname)
        alike = ((other, record) for other, record in records if record.function.target == name)
        chosen += (record for other, record in alike if fronts.displacement(other, record))
    remove(layer.change for record in chosen for layer in record.layers)


def remove(changes: Iterable[Change]) -> None:
    """Take changes out of force, with the others of their units."""
    units = {change.unit for change in changes}
    while True:
        swaps = [
            _without(Running(live, record.function), units)
            for live, record in registry.installed()
            if any(layer.change.unit in units for layer in record.layers)
        ]
        if registry.commit(swaps):
            return


def _without(subject: Running, units: set[object]) -> Swap:
    subject.verify()
    changes = [layer.change for layer in subject.layers]
    layers = subject.replay(change for change in changes if change.unit not in units)
    try:
        if layers and layers[-1].step.drifted:
            raise DriftError(layers[-1].step.reason)
        subject.admit(layers)
    except DriftError as error:
        gone = ", ".join(change.transform.name for change in changes if change.unit in units)
        name = layers[-1].change.transform.name
        raise DriftError(
            f"undoing {gone} would make {name} drift, so undo that first: {error}"
        ) from None
    subject.layers = layers
    return subject.swap()
