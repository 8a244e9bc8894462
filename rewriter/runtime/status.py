"""What is in force in this process, by a look at the live objects, and what is said at its exit."""

import atexit
import os
import sys
from collections.abc import Collection

from rewriter.errors import warn
from rewriter.model import Outcome, Result
from rewriter.planning.stack import Subject
from rewriter.runtime.install import fronts, registry
from rewriter.runtime.schedule import missed, scheduler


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
    found: list[tuple[int, object, Result]] = []
    for live, record in registry.installed():
        subject, target = Subject(record.function), str(record.function.target)
        for index, layer in enumerate(record.layers):
            change, step = layer.change, layer.step
            outcome = Outcome.APPLIED if step.build else Outcome.NOT_NEEDED
            cause = fronts.displacement(live, record, change.alias)
            arrivals = () if cause else fronts.arrivals(live, record)
            notes = tuple(dict.fromkeys(step.notes + change.remarks + arrivals))
            said = (Outcome.FOREIGN, cause) if cause and step.build else (outcome, step.reason)
            revision = subject.revision(record.layers[:index], (layer,))
            # A reloaded module's function takes the place of the one that it has left behind.
            key = (live if "<locals>" in target else target, change.part.edits)
            result = Result(change.transform.name, target, *said, notes, revision)
            found.append((change.number, key, result))
    kept: dict[object, Result] = {}
    for _, same, result in sorted(found, key=lambda row: row[0]):
        if same not in kept or result.outcome != Outcome.FOREIGN:
            kept[same] = result
    return list(kept.values())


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
