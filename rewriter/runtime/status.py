"""What is in force in this process, by a look at the live objects, and what is said at its exit."""

import atexit
import os
import sys
from collections.abc import Collection, Iterator
from types import FunctionType

from rewriter.errors import warn
from rewriter.model import Outcome, Result, Target
from rewriter.planning.subject import Layer, Subject
from rewriter.runtime.install import fronts, registry
from rewriter.runtime.schedule import missed, scheduler

_Row = tuple[
    int, object, Result
]  # When it came, and what a later one would have in common with it.


def results() -> list[Result]:
    # First, since looking at a lazy module loads it.
    stock = {entry: missed.stock(entry) for entry in scheduler.scheduled()}
    found = _installed()
    known = {(each.transform, each.target) for each in found if each.outcome == Outcome.FOREIGN}
    for entry, passed_by in stock.items():
        failed = [*entry.failures.values(), *passed_by]
        found += (result for result in failed if (result.transform, result.target) not in known)
        settled = {result.target for result in failed}
        found += (result for result in scheduler.pending(entry) if result.target not in settled)
    return found


def _installed() -> list[Result]:
    """In the order in which it came."""
    found = [row for live, record in registry.installed() for row in _on_function(live, record)]
    for bound in registry.rebound():
        from rewriter.runtime.install.rebinding import displacement

        subject, cause = Subject(bound.binding), displacement(bound)
        found += _rows(subject, bound.layers, bound.binding.target, {None: cause}, ())
    kept: dict[object, Result] = {}
    for _, same, result in sorted(found, key=lambda row: row[0]):
        if same not in kept or result.outcome != Outcome.FOREIGN:
            kept[same] = result
    return list(kept.values())


def _on_function(live: FunctionType, record: registry.Record) -> Iterator[_Row]:
    subject, variants = Subject(record.function), registry.variants(record)
    every = [layer for each in (record, *variants) for layer in each.layers]  # type: ignore[attr-defined]
    aliases = {None, *(layer.change.alias for layer in every)}
    causes = {alias: fronts.displacement(live, record, alias) for alias in aliases}
    notes = () if causes[None] else fronts.arrivals(live, record)
    # A reloaded module's function takes the place of the one that it has left behind.
    name = live if "<locals>" in record.function.qualname else record.function.target
    yield from _rows(subject, record.layers, name, causes, notes)
    subject.beneath = record.layers
    for variant in variants:
        yield from _rows(subject, variant.layers, variant, causes, notes)


def _rows(
    subject: Subject,
    layers: tuple[Layer, ...],
    name: object,
    causes: dict[Target | None, str | None],
    later_notes: tuple[str, ...],
) -> Iterator[_Row]:
    for index, layer in enumerate(layers):
        change, step, cause = layer.change, layer.step, causes[layer.change.alias]
        outcome = Outcome.APPLIED if step.is_made else Outcome.NOT_NEEDED
        said = (Outcome.FOREIGN, cause) if cause and step.is_made else (outcome, step.reason)
        notes = tuple(dict.fromkeys(step.notes + change.remarks + later_notes))
        revision = subject.revision(layers[:index], (layer,))
        result = Result(
            change.transform.name, str(subject.definition.target), *said, notes, revision
        )
        yield change.number, (name, change.part.edits), result


def _is_a_job() -> bool:
    return any(entry.stop for entry in scheduler.scheduled())


def _complaints() -> list[str]:
    entries = scheduler.scheduled()
    names, is_a_job = {entry.transform.name for entry in entries}, _is_a_job()
    displaced = [
        f"{each.transform} is no longer in force on {each.target}: {each.reason}"
        for each in (_installed() if entries else ())
        if each.outcome == Outcome.FOREIGN and (is_a_job or each.transform in names)
    ]
    return [*displaced, *(line for entry in entries for line in missed.complaints(entry))]


@atexit.register
def _complain(known: Collection[str] = ()) -> None:
    for line in (line for line in dict.fromkeys(_complaints()) if line not in known):
        if _is_a_job():  # Training scripts often turn all warnings off.
            print(f"rewriter: {line}", file=sys.stderr, flush=True)
        else:
            warn(line)


def _follow_into_worker() -> None:
    """A forked worker of `multiprocessing` skips `atexit`. It tells what is new since the fork."""
    if (util := sys.modules.get("multiprocessing.util")) and _is_a_job():

        def started(_: object) -> None:
            if _armed != [os.getpid()]:
                _armed[:] = [os.getpid()]
                util.Finalize(None, _complain, [_complaints()], exitpriority=0)

        util.register_after_fork(_complain, started)


_armed: list[int] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_follow_into_worker)
