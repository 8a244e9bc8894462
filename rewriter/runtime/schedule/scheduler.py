"""The schedule of this process, which installs transforms as their modules and phases come.

Three events call `_advance`: `schedule`, `run_phase`, and the import hook when a watched module has
run. It installs whatever is then due, and each entry notes what it still waits for.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec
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
from rewriter.planning.decision import Decision
from rewriter.planning.planner import validate
from rewriter.runtime.install import installer, registry, undo
from rewriter.runtime.schedule import import_stack
from rewriter.runtime.schedule.entry import Entry
from rewriter.runtime.schedule.import_hook import Watcher
from rewriter.runtime.schedule.scheduled_planner import ScheduledPlanner, is_installed

_MakePlanner = Callable[[], ScheduledPlanner]

_entries: dict[Transform, Entry] = {}
_open_phases = {AT_IMPORT}
registry.claim_names(_entries)


def schedule(asked: list[Entry]) -> Report:
    """Add entries, and install what is due. A transform that is scheduled keeps its old entry."""
    for entry in asked:
        validate(entry.transform)
    installer.check_names_and_order([entry.transform for entry in asked])
    with registry.LOCK:
        in_schedule = [_entries.setdefault(entry.transform, entry) for entry in asked]
    entries = list(dict.fromkeys(in_schedule))
    new = [entry for entry in entries if entry in asked]
    try:
        return _start(entries, cancelled_on_undo=new)
    except BaseException:
        _cancel(new)
        raise


def run_phase(name: str) -> Report:
    """Open a phase, and install what was waiting for it."""
    with registry.LOCK:
        was_open = name in _open_phases
        _open_phases.add(name)
        entries = [entry for entry in scheduled() if entry.transform.phase == name]
    try:
        return _start(entries, cancelled_on_undo=[] if was_open else entries)
    except BaseException:
        if not was_open:
            _open_phases.discard(name)
        raise


@contextmanager
def isolated() -> Iterator[list[Transform]]:
    """On exit, cancel what was scheduled inside, and close the phases that were opened inside.

    It gives the transforms that were scheduled before.
    """
    earlier = scheduled()
    earlier_phases = set(_open_phases)
    try:
        yield [entry.transform for entry in earlier]
    finally:
        _open_phases.intersection_update(earlier_phases)
        _cancel([entry for entry in scheduled() if entry not in earlier])


def scheduled() -> list[Entry]:
    with registry.LOCK:
        return list(_entries.values())


def is_phase_open(entry: Entry) -> bool:
    return entry.transform.phase in _open_phases


def pending_results(entry: Entry) -> list[Result]:
    """A result for each target that an entry still waits for."""
    name = entry.transform.name
    return [
        Result(name, str(target), Outcome.PENDING, f"waits for {_awaited(entry, target)}")
        for target in entry.pending
    ]


def _awaited(entry: Entry, target: Target) -> str:
    if not is_phase_open(entry):
        return f"the phase {entry.transform.phase}"
    if entry.awaited_import:
        return f"the import of {entry.awaited_import} to return"
    if target.is_glob and any(fits_glob(module, target.module) for module in entry.seen):
        return "another module: those so far have no such definition"
    return f"the import of {target.module}"


def new_planner(
    just_run: str | None = None, unlisted: dict[str, ModuleType] | None = None
) -> ScheduledPlanner:
    """A planner for all loaded modules, or for the one that has just run."""
    return ScheduledPlanner(just_run, _watcher.running, Installed(unlisted))


def _start(entries: list[Entry], cancelled_on_undo: list[Entry]) -> Report:
    """Watch for these entries' modules, and install what they have for those that are loaded."""
    _update_watcher()  # First, so that no import falls between the look at `sys.modules` and this.
    decisions = _advance(entries, new_planner)
    # What only "applies" was checked from source, and is among the pending results.
    results = [
        decision.result for decision in decisions if decision.result.outcome != Outcome.APPLIES
    ]
    for entry in entries:
        results += pending_results(entry)
    return Report(results, partial(_cancel, cancelled_on_undo))


def _cancel(entries: list[Entry]) -> None:
    """Remove what these entries have installed, and take them off the schedule."""
    undo.remove(change for entry in entries for change in entry.changes)
    with registry.LOCK:
        for entry in entries:
            if _entries.get(entry.transform) is entry:
                del _entries[entry.transform]
    _update_watcher()


def _on_module_loaded(module: str, unlisted: dict[str, ModuleType]) -> None:
    _advance(scheduled(), partial(new_planner, module, unlisted))


_watcher = Watcher(_on_module_loaded)


def _update_watcher() -> None:
    """Have the import hook watch the entries' modules and their top-level packages."""
    with registry.LOCK:
        names = {name for entry in scheduled() for name in entry.watched}
        if not names:
            _watcher.stop()
            return
        names |= {name.partition(".")[0] for name in names}
        # One expression for all globs, since every import in the process is tested.
        globs = re.compile("|".join(as_regex(name) for name in names if "*" in name))
        _watcher.start(lambda module: module in names or bool(globs.fullmatch(f"{module}.")))


def _advance(
    entries: list[Entry], make_planner: _MakePlanner, only_warns: bool = False
) -> list[Decision]:
    """Install what these entries have for the loaded modules, and return their decisions."""
    planner = make_planner()
    due = [entry for entry in entries if is_phase_open(entry) and _is_due(entry, planner)]
    if not due:
        return []
    batch = _with_others_on_same_modules(due)
    tolerated = {entry.transform.name for entry in batch if entry.only_warns or only_warns}
    modules_of = {entry: _due_modules(entry, planner) for entry in batch}
    try:
        decisions = _install(batch, make_planner, tolerated)
    except RewriteError as error:
        for entry in batch:
            if entry.stop_job:
                entry.stop_job(error)
            if entry.transform.name in error.transforms:
                entry.withdraw()
        raise

    for entry, modules in modules_of.items():
        if entry in batch:
            _take_note(entry, decisions, modules)
        else:  # It was postponed.
            entry.seen |= modules
    _update_watcher()
    names = {entry.transform.name for entry in entries}
    return [decision for decision in decisions if decision.result.transform in names]


def _is_due(entry: Entry, planner: ScheduledPlanner) -> bool:
    if any(planner.due_modules(glob) for glob in entry.watched):
        return True
    # A module that an upgrade has removed is never imported. Its package still is, and that is
    # the moment to report it.
    for part in entry.transform.parts:
        is_package_due = any(planner.due_modules(target.package) for target in part.targets)
        if is_package_due and not any(map(_may_be_imported, part.targets)):
            return True
    return False


def _may_be_imported(target: Target) -> bool:
    return target.is_open_ended or is_installed(target.module)


def _due_modules(entry: Entry, planner: ScheduledPlanner) -> set[str]:
    return {module for glob in entry.watched for module in planner.due_modules(glob)}


def _with_others_on_same_modules(due: list[Entry]) -> list[Entry]:
    """These entries and the pending ones that share a module with them, in the schedule's order.

    What is checked from source must meet the edits that will have run before it.
    """
    modules = {name for entry in due for name in entry.watched if "*" not in name}
    batch = []
    for entry in scheduled():
        is_waiting = is_phase_open(entry) and entry.pending
        if entry in due or (is_waiting and modules & entry.watched):
            batch.append(entry)
    return batch


def _take_note(entry: Entry, decisions: list[Decision], modules: set[str]) -> None:
    """Bring an entry up to date with a round of installing, which was for these modules."""
    own = [decision for decision in decisions if decision.result.transform == entry.transform.name]
    if any(decision.failed and not decision.by_glob for decision in own):
        entry.withdraw()
    with registry.LOCK:
        entry.seen |= modules
        entry.update(own)


def _install(batch: list[Entry], make_planner: _MakePlanner, tolerated: set[str]) -> list[Decision]:
    """Install a batch. An entry that meets a half-imported module is postponed, and leaves it."""
    if not any(part.rebinds for entry in batch for part in entry.transform.parts):
        return installer.install([entry.transform for entry in batch], make_planner, tolerated)

    unfinished = import_stack.unfinished_imports()
    unfinished_names = [spec.name for spec in unfinished]

    def make_waiting_planner() -> ScheduledPlanner:
        waiting_planner = make_planner()
        waiting_planner.can_wait = bool(unfinished)
        return waiting_planner

    planner = make_planner()
    for entry in list(batch):
        if planner.must_wait(entry.transform, unfinished_names):
            batch.remove(entry)
            _postpone(entry, unfinished[-1], make_planner)
    with import_stack.as_if_returned(planner.just_run):
        while True:
            transforms = [entry.transform for entry in batch]
            try:
                return installer.install(transforms, make_waiting_planner, tolerated)
            except UnreadyError as error:
                (name,) = error.args
                unready = next(entry for entry in batch if entry.transform.name == name)
                batch.remove(unready)
                _postpone(unready, unfinished[-1], make_planner)


def _postpone(entry: Entry, outermost_import: ModuleSpec, make_planner: _MakePlanner) -> None:
    """Try an entry again when the outermost import returns, by when every module has run."""
    entry.awaited_import = outermost_import.name
    resume = partial(_resume, entry, outermost_import.name, make_planner)
    import_stack.on_return(outermost_import, resume)


def _resume(entry: Entry, returned: str, make_planner: _MakePlanner) -> None:
    """Install a postponed entry, since the import of the module `returned` is over."""
    entry.awaited_import = ""
    planner = make_planner()
    is_module_gone = planner.just_run and not planner.library.loaded(planner.just_run)
    if entry not in scheduled() or is_module_gone:
        return
    # The error of an import that is failing is the better explanation, so ours is only a warning.
    has_import_failed = returned not in sys.modules
    try:
        with import_stack.as_if_returned(returned):
            _advance([entry], make_planner, only_warns=has_import_failed)
    except RewriteError as error:
        entry.fail(error)  # Its modules stay loaded, so no later import will raise again.
        raise
