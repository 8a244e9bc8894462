"""`schedule` and `run_phase`."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

from rewriter.errors import RewriteError, UnreadyError
from rewriter.locate import Installed
from rewriter.model import (
    AT_IMPORT,
    Outcome,
    Report,
    Result,
    Target,
    Transform,
    as_regex,
    fits_glob,
)
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.planner import validate
from rewriter.planning.subject import Change
from rewriter.runtime.install import applying, registry, undoing
from rewriter.runtime.schedule import unfinished
from rewriter.runtime.schedule.deferring import DeferringPlanner, exists
from rewriter.runtime.schedule.hook import Watcher

# Under `rewriter run`, what ends the process instead of an error that `except` could swallow.
Stop = Callable[[RewriteError], None] | None


class Entry:
    """A scheduled transform. It stays scheduled once installed, since its modules may reload."""

    def __init__(self, transform: Transform, warns: bool = False, stop: Stop = None) -> None:
        self.transform, self.warns, self.stop = transform, warns, stop
        self.pending = transform.targets
        self.modules = {target.module for target in self.pending}  # Names and globs to watch.
        self.changes: list[Change] = []
        self.met: set[str] = set()  # The modules that it has been planned for.
        self.failures: dict[Target, Result] = {}  # What it has only warned of.
        self.awaited = ""  # The import that has to return before it can be tried again.


_scheduled: dict[Transform, Entry] = {}
_open_phases = {AT_IMPORT}
registry.count_in(_scheduled)


def schedule(asked: list[Entry]) -> Report:
    """A transform that is scheduled already keeps its entry."""
    for entry in asked:
        validate(entry.transform)
    applying.check_fit([entry.transform for entry in asked])
    with registry.LOCK:
        entries = [*dict.fromkeys(_scheduled.setdefault(each.transform, each) for each in asked)]
    new = [entry for entry in entries if entry in asked]
    try:
        return _report(entries, new)
    except BaseException:
        _cancel(new)
        raise


def run_phase(name: str) -> Report:
    with registry.LOCK:
        is_new = name not in _open_phases
        _open_phases.add(name)
        entries = [entry for entry in scheduled() if entry.transform.phase == name]
    try:
        return _report(entries, entries if is_new else [])
    except BaseException:
        if is_new:
            _open_phases.discard(name)
        raise


@contextmanager
def isolated() -> Iterator[list[Transform]]:
    """On exit, cancel what was scheduled inside and close its phases. Gives what was there."""
    earlier, phases = scheduled(), set(_open_phases)
    try:
        yield [entry.transform for entry in earlier]
    finally:
        _open_phases.intersection_update(phases)
        _cancel([entry for entry in scheduled() if entry not in earlier])


def _cancel(entries: list[Entry]) -> None:
    """Remove what these have installed, and schedule them no more."""
    undoing.remove(change for entry in entries for change in entry.changes)
    with registry.LOCK:
        for entry in entries:
            if _scheduled.get(entry.transform) is entry:
                del _scheduled[entry.transform]
    _watch()


def scheduled() -> list[Entry]:
    with registry.LOCK:
        return list(_scheduled.values())


def is_open(entry: Entry) -> bool:
    return entry.transform.phase in _open_phases


def pending(entry: Entry) -> list[Result]:
    def cause(target: Target) -> str:
        if not is_open(entry):
            return f"the phase {phase}"
        if entry.awaited:
            return f"the import of {entry.awaited} to return"
        if target.is_glob and any(fits_glob(module, target.module) for module in entry.met):
            return "another module: those so far have no such definition"
        return f"the import of {target.module}"

    name, phase = entry.transform.name, entry.transform.phase
    return [Result(name, str(t), Outcome.PENDING, f"waits for {cause(t)}") for t in entry.pending]


def planner(imported: str | None = None, library: Installed | None = None) -> DeferringPlanner:
    return DeferringPlanner(imported, _watcher.running, library or Installed())


def _report(entries: list[Entry], owned: list[Entry]) -> Report:
    _watch()  # First, so that no import falls between this look at `sys.modules` and the hook.
    decisions = _advance(entries, planner)
    settled = [f.result for f in decisions if f.result.outcome != Outcome.APPLIES]
    waiting = [result for entry in entries for result in pending(entry)]
    return Report(settled + waiting, lambda: _cancel(owned))


def _loaded(module: str, unlisted: dict[str, ModuleType]) -> None:
    _advance(scheduled(), lambda: planner(module, Installed(unlisted)))


_watcher = Watcher(_loaded)


def _watch() -> None:
    with registry.LOCK:
        names = {name for entry in scheduled() for name in entry.modules}
        names |= {name.partition(".")[0] for name in names}
        globs = [as_regex(name) for name in names if "*" in name]
        by_glob = re.compile("|".join(globs)).fullmatch
        _watcher.watch((lambda name: name in names or by_glob(f"{name}.")) if names else None)


def _advance(
    entries: list[Entry], make_planner: Callable[[], DeferringPlanner], warns: bool = False
) -> list[Decision]:
    """Install what these entries have for the modules that are loaded."""
    looking = make_planner()
    due = [entry for entry in entries if is_open(entry) and _is_due(entry, looking)]
    if not due:
        return []
    # What is checked from source must meet the edits that will have run before it.
    shared = {name for entry in due for name in entry.modules if "*" not in name}
    due = [e for e in scheduled() if e in due or (is_open(e) and e.pending and shared & e.modules)]
    tolerated = {entry.transform.name for entry in due if entry.warns or warns}
    met = {e: {name for glob in e.modules for name in looking.loaded(glob)} for e in due}
    try:
        decisions = _install(due, make_planner, tolerated)
    except RewriteError as error:
        for entry in due:
            if entry.stop:
                entry.stop(error)
            if entry.transform.name in error.transforms:
                _withdraw(entry)
        raise
    for entry in met.keys() - due:
        entry.met |= met[entry]
    for entry in due:
        own = [each for each in decisions if each.result.transform == entry.transform.name]
        if any(each.failed and not each.alone for each in own):
            _withdraw(entry)
        with registry.LOCK:
            entry.met |= met[entry]
            _update(entry, own)
    _watch()
    asked = {entry.transform.name for entry in entries}
    return [decision for decision in decisions if decision.result.transform in asked]


def _install(
    due: list[Entry], make_planner: Callable[[], DeferringPlanner], tolerated: set[str]
) -> list[Decision]:
    """Those that meet a half-imported module leave `due`, until the outermost import returns."""
    if not any(part.rebinds for entry in due for part in entry.transform.parts):
        return applying.install([entry.transform for entry in due], make_planner, tolerated)
    looking, imports = make_planner(), unfinished.imports()

    def patient() -> DeferringPlanner:
        made = make_planner()
        made.can_wait = bool(imports)
        return made

    def postpone(entry: Entry) -> None:
        due.remove(entry)
        entry.awaited = imports[-1].name
        unfinished.on_return(imports[-1], lambda: _resume(entry, imports[-1].name, make_planner))

    for entry in [e for e in due if looking.must_wait(e.transform, [i.name for i in imports])]:
        postpone(entry)
    with unfinished.as_if_returned([looking.imported]):
        while True:
            try:
                return applying.install([entry.transform for entry in due], patient, tolerated)
            except UnreadyError as error:
                postpone(next(entry for entry in due if entry.transform.name == error.args[0]))


def _resume(entry: Entry, returned: str, make_planner: Callable[[], DeferringPlanner]) -> None:
    entry.awaited, looking = "", make_planner()
    is_gone = looking.imported and not looking.library.loaded(looking.imported)
    if entry not in scheduled() or is_gone:
        return
    try:
        with unfinished.as_if_returned([returned]):
            # An import that is failing has the better explanation.
            _advance([entry], make_planner, warns=returned not in sys.modules)
    except RewriteError as error:  # Its modules stay loaded, so no later import will raise again.
        said = Outcome.DRIFTED, str(error)
        entry.failures |= {t: Result(entry.transform.name, str(t), *said) for t in entry.pending}
        raise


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
        and not any(target.is_open_ended or exists(target.module) for target in part.targets)
        for part in entry.transform.parts
    )


def _update(entry: Entry, decisions: list[Decision]) -> None:
    """Note what an entry has installed, and what it still waits for."""
    staged = [(each.change, each) for each in decisions if each.change]
    entry.changes += (change for change, d in staged if d.result.outcome == Outcome.APPLIED)
    waiting = [d.target for _, d in staged if d.result.outcome == Outcome.APPLIES]
    for decision in decisions:
        entry.failures.pop(decision.target, None)
    refused = (*(each for each in decisions if each.failed), *out_of_range(decisions))
    entry.failures |= {decision.target: decision.result for decision in refused}

    def is_unmet(target: Target) -> bool:
        can_wait = "*" in target.module or target.is_open_ended
        # Alternatives for the same modules are met together: few modules have them all.
        lists = (part.targets for part in entry.transform.parts if target in part.targets)
        alike = [t for each in lists for t in each if t.module == target.module] or [target]
        return can_wait and not any(t.covers(each.target) for t in alike for each in decisions)

    in_range = not all(decision.objections for decision in decisions)
    unmet = [t for t in entry.pending if not decisions or (in_range and is_unmet(t))]
    entry.pending = list(dict.fromkeys([*unmet, *waiting]))
    entry.modules |= {d.target.module for d in decisions if not d.alone}  # Where a re-export leads.
