"""`schedule` and `run_phase`."""

import atexit
import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

from rewriter.errors import RewriteError
from rewriter.install import installer, registry
from rewriter.install.registry import Entry
from rewriter.install.running import Running
from rewriter.locate.installed import Installed
from rewriter.locate.target import Target
from rewriter.planning import step
from rewriter.planning.planner import Finding, Request
from rewriter.report import Outcome, Report, Result
from rewriter.scheduling.hook import Watcher
from rewriter.scheduling.planner import DeferringPlanner, exists
from rewriter.transform import Transform, targets

# Under `rewriter run`, what ends the process instead of an error that `except` could swallow.
on_failure: Callable[[RewriteError], None] | None = None


def schedule(transforms: list[Transform], launched: bool = False) -> Report:
    for transform in transforms:
        for part in transform._parts:
            step.validate(part)
    installer.check_fit(transforms)
    with registry.LOCK:
        new = [Entry(t, launched) for t in dict.fromkeys(transforms) if t not in registry.SCHEDULED]
        registry.SCHEDULED.update((entry.transform, entry) for entry in new)
        entries = [registry.SCHEDULED[transform] for transform in dict.fromkeys(transforms)]
    try:
        return _report(entries, new)
    except BaseException:
        cancel(new)
        raise


def run_phase(name: str) -> Report:
    with registry.LOCK:
        is_new = name not in registry.OPEN_PHASES
        registry.OPEN_PHASES.add(name)
        entries = [entry for entry in _entries() if entry.transform._phase == name]
    try:
        return _report(entries, entries if is_new else [])
    except BaseException:
        if is_new:
            registry.OPEN_PHASES.discard(name)
        raise


def cancel(entries: list[Entry]) -> None:
    """Remove what these have installed, and schedule them no more."""
    installer.remove(change for entry in entries for change in entry.changes)
    with registry.LOCK:
        for entry in entries:
            if registry.SCHEDULED.get(entry.transform) is entry:
                del registry.SCHEDULED[entry.transform]
    _watch()


def pending(entries: Iterable[Entry] | None = None) -> list[Result]:
    results = []
    for entry in _entries() if entries is None else entries:
        name, phase = entry.transform.name, entry.transform._phase
        for target in entry.pending:
            cause = f"the import of {target.module}" if _is_open(entry) else f"the phase {phase}"
            results.append(Result(name, str(target), Outcome.PENDING, f"waits for {cause}"))
    return results


def _entries() -> list[Entry]:
    with registry.LOCK:
        return list(registry.SCHEDULED.values())


def _is_open(entry: Entry) -> bool:
    return entry.transform._phase in registry.OPEN_PHASES


def _report(entries: list[Entry], owned: list[Entry]) -> Report:
    _watch()  # First, so that no import falls between this look at `sys.modules` and the hook.
    findings = _advance(entries, imported=None)
    settled = [f.result for f in findings if f.result.outcome != Outcome.APPLIES]
    return Report([*settled, *pending(entries)], lambda: cancel(owned))


def _loaded(module: str) -> None:
    _advance(_entries(), module)


_watcher = Watcher(_loaded)


def _watch() -> None:
    with registry.LOCK:
        names = {name for entry in _entries() for name in entry.modules}
        names |= {name.partition(".")[0] for name in names}
        globs = [re.escape(name).replace(r"\*", "[^.]*") for name in names if "*" in name]
        fits_glob = re.compile("|".join(globs)).fullmatch if globs else lambda name: None
        _watcher.watch((lambda name: name in names or fits_glob(name)) if names else None)


def _advance(entries: list[Entry], imported: str | None) -> list[Finding]:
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
        requests = [Request.whole(entry.transform) for entry in due]
        findings, changes = installer.install(requests, planner, warn_on_drift=False)
    except RewriteError as error:
        if on_failure and any(entry.launched for entry in due):
            on_failure(error)
        for entry in due:
            if entry.transform.name in error._transforms:
                _withdraw(entry)
        raise
    with registry.LOCK:
        for entry in due:
            entry.changes += (c for c in changes if c.transform is entry.transform)
            _update(entry, [f for f in findings if f.result.transform == entry.transform.name])
    _watch()
    asked = {entry.transform.name for entry in entries}
    return [finding for finding in findings if finding.result.transform in asked]


def _withdraw(entry: Entry) -> None:
    """Take out the parts that earlier imports installed, since the rest cannot follow."""
    joint = [c for c in entry.changes if not any(target.is_glob for target in c.part._targets)]
    if joint:
        with suppress(RewriteError):  # Another change builds on them. The first error says more.
            installer.remove(joint)
            entry.pending = targets(entry.transform)


def _is_due(entry: Entry, planner: DeferringPlanner) -> bool:
    if any(planner.loaded(name) for name in entry.modules):
        return True
    # A module that an upgrade has removed is never imported. Its package still is.
    return any(
        any(planner.loaded(target.package) for target in part._targets)
        and not any(exists(target.module) for target in part._targets)
        for part in entry.transform._parts
    )


def _update(entry: Entry, findings: list[Finding]) -> None:
    """Note what an entry still waits for."""
    waiting = [
        Target.parse(finding.result.target)
        for finding in findings
        if finding.change and not isinstance(finding.subject, Running)
    ]
    met = [Target.parse(finding.result.target) for finding in findings]
    in_range = not findings or any(f.result.outcome != Outcome.OUT_OF_RANGE for f in findings)
    unmet = [
        target
        for target in entry.pending
        if in_range
        and (not findings or ("*" in target.module and not any(map(target.covers, met))))
    ]
    entry.pending = list(dict.fromkeys([*unmet, *waiting]))
    entry.modules |= {f.module for f in findings if not f.alone}  # Where a re-export leads.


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
        name, phase = entry.transform.name, entry.transform._phase
        loaded = [target for target in entry.pending if planner.loaded(target.module)]
        if _is_open(entry):
            for module in (target.module for target in loaded if "*" not in target.module):
                installer.warn(f"{name} is not in force in {module}, though that was imported")
            for module in filter(_is_the_program, (target.module for target in entry.pending)):
                installer.warn(f"{name} was never installed: {module} was run, not imported")
        elif loaded or not entry.launched:  # A launcher has missed nothing.
            installer.warn(
                f"{name} was never installed: it waits for run_phase({phase!r}), "
                "which this process did not call"
            )
