"""What a scheduled transform has not reached, though it might have."""

import os
import sys

from rewriter.locate import Installed, guard
from rewriter.model import Outcome, Result, Target, fits_glob, replaced
from rewriter.runtime.schedule import scheduler
from rewriter.runtime.schedule.deferring import within
from rewriter.runtime.schedule.scheduler import Entry

_LISTED = 3


def stock(entry: Entry) -> list[Result]:
    """Its functions in modules that were loaded without the hook hearing of it."""
    looking = scheduler.planner()
    loaded = {name for glob in entry.modules for name in looking.loaded(glob)}
    results = []
    for module in sorted(loaded - entry.met) if scheduler.is_open(entry) else ():
        if getattr(getattr(sys.modules[module], "__spec__", None), "_initializing", False):
            continue
        for decision in scheduler.planner(module).plan([entry.transform]):
            is_stock = decision.result.outcome == Outcome.APPLIES
            if decision.target.module == module and decision.failed:
                results.append(decision.result)
            elif decision.target.module == module and is_stock:
                reason = f"{module} was loaded by a way that rewriter does not see, and is stock"
                said = {"outcome": Outcome.FOREIGN, "reason": reason, "revision": None}
                results.append(replaced(decision.result, **said))
    return results


def complaints(entry: Entry) -> list[str]:
    """What to say when the process ends."""
    name, phase, looking = entry.transform.name, entry.transform.phase, scheduler.planner()
    if not scheduler.is_open(entry):
        loaded = any(looking.loaded(target.module) for target in entry.pending)
        said = f"it waits for run_phase({phase!r}), which this process did not call"
        # The process that only starts a job's workers has missed nothing.
        return [f"{name} was never installed: {said}"] if loaded or not entry.stop else []
    missed = stock(entry)
    found = [
        f"{name} is not in force in {each.target.partition(':')[0]}, though that was imported: "
        f"{each.reason}"
        for each in missed
    ]
    if entry.stop:  # In a job, the warnings at the time may have been filtered out.
        found += (
            f"{name} was never installed on {each.target}: it is {each.outcome}"
            for each in entry.failures.values()
        )
    for target in entry.pending:
        if _is_the_program(target.module):
            found.append(f"{name} was never installed: {target.module} was run, not imported")
        met = sorted(module for module in entry.met if fits_glob(module, target.module))
        if met and not missed and _selects_nothing(entry, target):
            modules = ", ".join(met[:_LISTED])
            found.append(f"{name} was never installed: nothing in {modules} fits {target}")
    return found


def _selects_nothing(entry: Entry, target: Target) -> bool:
    """False also where it is meant for modules that this process had no use for."""
    library = Installed()
    parts = [part for part in entry.transform.parts if target in part.targets]
    # In a list, the others are alternatives.
    others = ((t, p) for p in parts if not guard.objections(p, library) for t in p.targets)
    sought = [(m, t, p) for t, p in others for m in (*library.modules(t.module), *entry.met)]
    return bool(sought) and not any(
        fits_glob(module, t.module) and within(library, module, t, part)
        for module, t, part in sought
    )


def _is_the_program(module: str) -> bool:
    program = os.path.realpath(sys.argv[0]) if sys.argv else ""
    if os.path.basename(program) != f"{module.rpartition('.')[2]}.py":
        return False
    source = Installed().source(module)
    return source is not None and os.path.realpath(source.path) == program
