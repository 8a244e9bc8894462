"""`schedule` and `run_phase`."""

import atexit
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from rewriter.errors import RewriteError, warn
from rewriter.locate import Installed
from rewriter.model import AT_IMPORT, Outcome, Report, Result, Target, Transform
from rewriter.planning.planner import Decision, validate
from rewriter.planning.stack import Change
from rewriter.runtime.install import applying, registry, undoing
from rewriter.runtime.schedule.deferring import DeferringPlanner, exists
from rewriter.runtime.schedule.hook import Watcher

# Under `rewriter run`, what ends the process instead of an error that `except` could swallow.
Stop = Callable[[RewriteError], None] | None


class Entry:
    """A scheduled transform. It stays scheduled once installed, since its modules may reload."""

    def __init__(self, transform: Transform, stop: Stop) -> None:
        self.transform, self.stop = transform, stop
        self.pending = transform.targets
        self.modules = {target.module for target in self.pending}  # Names and globs to watch.
        self.changes: list[Change] = []


_scheduled: dict[Transform, Entry] = {}
_open_phases = {AT_IMPORT}
registry.count_in(_scheduled)


def schedule(transforms: list[Transform], stop: Stop = None) -> Report:
    for transform in transforms:
        validate(transform)
    applying.check_fit(transforms)
    with registry.LOCK:
        new = [Entry(t, stop) for t in dict.fromkeys(transforms) if t not in _scheduled]
        _scheduled.update((entry.transform, entry) for entry in new)
        entries = [_scheduled[transform] for transform in dict.fromkeys(transforms)]
    try:
        return _report(entries, new)
    except BaseException:
        _cancel(new)
        raise


def run_phase(name: str) -> Report:
    with registry.LOCK:
        is_new = name not in _open_phases
        _open_phases.add(name)
        entries = [entry for entry in _entries() if entry.transform.phase == name]
    try:
        return _report(entries, entries if is_new else [])
    except BaseException:
        if is_new:
            _open_phases.discard(name)
        raise


@contextmanager
def isolated() -> Iterator[list[Transform]]:
    """On exit, cancel what was scheduled inside and close its phases. Gives what was there."""
    earlier, phases = _entries(), set(_open_phases)
    try:
        yield [entry.transform for entry in earlier]
    finally:
        _open_phases.intersection_update(phases)
        _cancel([entry for entry in _entries() if entry not in earlier])


def _cancel(entries: list[Entry]) -> None:
    """Remove what these have installed, and schedule them no more."""
    undoing.remove(change for entry in entries for change in entry.changes)
    with registry.LOCK:
        for entry in entries:
            if _scheduled.get(entry.transform) is entry:
                del _scheduled[entry.transform]
    _watch()


def pending(entries: Iterable[Entry] | None = None) -> list[Result]:
    results = []
    for entry in _entries() if entries is None else entries:
        name, phase = entry.transform.name, entry.transform.phase
        for target in entry.pending:
            cause = f"the import of {target.module}" if _is_open(entry) else f"the phase {phase}"
            results.append(Result(name, str(target), Outcome.PENDING, f"waits for {cause}"))
    return results


def _entries() -> list[Entry]:
    with registry.LOCK:
        return list(_scheduled.values())


def _is_open(entry: Entry) -> bool:
    return entry.transform.phase in _open_phases


def _report(entries: list[Entry], owned: list[Entry]) -> Report:
    _watch()  # First, so that no import falls between this look at `sys.modules` and the hook.
    decisions = _advance(entries, imported=None)
    settled = [f.result for f in decisions if f.result.outcome != Outcome.APPLIES]
    return Report([*settled, *pending(entries)], lambda: _cancel(owned))


_watcher = Watcher(lambda module: _advance(_entries(), module))


def _watch() -> None:
    with registry.LOCK:
        names = {name for entry in _entries() for name in entry.modules}
        names |= {name.partition(".")[0] for name in names}
        globs = [re.escape(name).replace(r"\*", "[^.]*") for name in names if "*" in name]
        fits_glob = re.compile("|".join(globs)).fullmatch if globs else lambda name: None
        _watcher.watch((lambda name: name in names or fits_glob(name)) if names else None)


def _advance(entries: list[Entry], imported: str | None) -> list[Decision]:
    """Install what these entries have for the modules that are loaded."""

    def planner() -> DeferringPlanner:
        return DeferringPlanner(imported, _watcher.running)

    due = [entry for entry in entries if _is_open(entry) and _is_due(entry, planner())]
    if not due:
        return []
    # What is checked from source must meet the edits that will have run before it.
    shared = {name for entry in due for name in entry.modules if "*" not in name}
    due = [e for e in _entries() if e in due or (_is_open(e) and e.pending and shared & e.modules)]
    try:
        decisions = applying.install([entry.transform for entry in due], planner)
    except RewriteError as error:
        for entry in due:
            if entry.stop:
                entry.stop(error)
            if entry.transform.name in error.transforms:
                _withdraw(entry)
        raise
    with registry.LOCK:
        for entry in due:
            _update(entry, [f for f in decisions if f.result.transform == entry.transform.name])
    _watch()
    asked = {entry.transform.name for entry in entries}
    return [decision for decision in decisions if decision.result.transform in asked]


def _withdraw(entry: Entry) -> None:
    """Take out the parts that earlier imports installed, since the rest cannot follow."""
    joint = [c for c in entry.changes if not any(target.is_glob for target in c.part.targets)]
    if joint:
        with suppress(RewriteError):  # Another change builds on them. The first error says more.
            undoing.remove(joint)
            entry.pending = entry.transform.targets


def _is_due(entry: Entry, planner: DeferringPlanner) -> bool:
    if any(planner.loaded(name) for name in entry.modules):
        return True
    # A module that an upgrade has removed is never imported. Its package still is.
    return any(
        any(planner.loaded(target.package) for target in part.targets)
        and not any(exists(target.module) for target in part.targets)
        for part in entry.transform.parts
    )


def _update(entry: Entry, decisions: list[Decision]) -> None:
    """Note what an entry has installed, and what it still waits for."""
    staged = [(each.change, each.result) for each in decisions if each.change]
    entry.changes += (change for change, result in staged if result.outcome == Outcome.APPLIED)
    waiting = [Target.parse(r.target) for _, r in staged if r.outcome == Outcome.APPLIES]
    met = [Target.parse(decision.result.target) for decision in decisions]
    in_range = not all(decision.objections for decision in decisions)
    is_unmet = {t: "*" in t.module and not any(map(t.covers, met)) for t in entry.pending}
    unmet = [t for t in entry.pending if not decisions or (in_range and is_unmet[t])]
    entry.pending = list(dict.fromkeys([*unmet, *waiting]))
    entry.modules |= {f.module for f in decisions if not f.alone}  # Where a re-export leads.


def _is_the_program(module: str) -> bool:
    program = os.path.realpath(sys.argv[0]) if sys.argv else ""
    if os.path.basename(program) != f"{module.rpartition('.')[2]}.py":
        return False
    source = Installed().source(module)
    return source is not None and os.path.realpath(source.path) == program


@atexit.register
def _warn_of_the_missed() -> None:
    planner = DeferringPlanner(None, ())
    for entry in _entries():
        name, phase = entry.transform.name, entry.transform.phase
        loaded = [target for target in entry.pending if planner.loaded(target.module)]
        if _is_open(entry):
            for module in (target.module for target in loaded if "*" not in target.module):
                warn(f"{name} is not in force in {module}, though that was imported")
            for module in filter(_is_the_program, (target.module for target in entry.pending)):
                warn(f"{name} was never installed: {module} was run, not imported")
        elif loaded or not entry.stop:  # A launcher has missed nothing.
            warn(
                f"{name} was never installed: it waits for run_phase({phase!r}), "
                "which this process did not call"
            )
