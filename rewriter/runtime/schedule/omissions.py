"""What a scheduled transform has not reached, though it might have."""

import os
import sys

from rewriter.locate import Installed, guard
from rewriter.model import Outcome, Part, Result, Target, fits_glob, replaced
from rewriter.runtime.schedule import scheduler
from rewriter.runtime.schedule.entry import Entry
from rewriter.runtime.schedule.import_stack import is_initializing
from rewriter.runtime.schedule.scheduled_planner import select_in_module

_MOST_MODULES_SHOWN = 3


def left_stock(entry: Entry) -> list[Result]:
    """Results for an entry's targets in modules that were loaded without the hook hearing of it."""
    if not scheduler.is_phase_open(entry):
        return []
    planner = scheduler.new_planner()
    loaded = {module for glob in entry.watched for module in planner.due_modules(glob)}
    results = []
    for module in sorted(loaded - entry.seen):
        if not is_initializing(getattr(sys.modules[module], "__spec__", None)):
            results += _left_stock_in(module, entry)
    return results


def _left_stock_in(module: str, entry: Entry) -> list[Result]:
    results = []
    for decision in scheduler.new_planner(module).plan([entry.transform]):
        if decision.target.module != module:
            continue
        if decision.failed:
            results.append(decision.result)
        elif decision.result.outcome == Outcome.APPLIES:
            reason = f"{module} was loaded by a way that rewriter does not see, and is stock"
            results.append(
                replaced(decision.result, outcome=Outcome.FOREIGN, reason=reason, revision=None)
            )
    return results


def complaints(entry: Entry) -> list[str]:
    """The lines to say about an entry when the process ends."""
    if not scheduler.is_phase_open(entry):
        return _complaints_of_phase(entry)
    name = entry.transform.name
    lines = []
    stock_results = left_stock(entry)
    for result in stock_results:
        module = result.target.partition(":")[0]
        lines.append(
            f"{name} is not in force in {module}, though that was imported: {result.reason}"
        )
    if entry.stop_job:  # In a job, the warnings at the time may have been filtered out.
        for failure in entry.failures.values():
            lines.append(f"{name} was never installed on {failure.target}: it is {failure.outcome}")
    for target in entry.pending:
        if _is_the_program(target.module):
            lines.append(f"{name} was never installed: {target.module} was run, not imported")
        seen = sorted(module for module in entry.seen if fits_glob(module, target.module))
        if seen and not stock_results and _selects_nothing_anywhere(entry, target):
            modules = ", ".join(seen[:_MOST_MODULES_SHOWN])
            lines.append(f"{name} was never installed: nothing in {modules} fits {target}")
    return lines


def _complaints_of_phase(entry: Entry) -> list[str]:
    """The complaint about an entry whose phase was never opened."""
    planner = scheduler.new_planner()
    is_library_used = any(planner.due_modules(target.module) for target in entry.pending)
    if entry.stop_job and not is_library_used:
        return []  # The process that only starts a job's workers has missed nothing.
    transform = entry.transform
    return [
        f"{transform.name} was never installed: "
        f"it waits for run_phase({transform.phase!r}), which this process did not call"
    ]


def _selects_nothing_anywhere(entry: Entry, target: Target) -> bool:
    """Whether a target and its alternatives fit nothing, even in modules that were not imported.

    If they do fit there, the transform is meant for modules that this process had no use for.
    """
    library = Installed()
    parts = [part for part in entry.transform.parts if target in part.targets]
    parts_in_range = [part for part in parts if not guard.objections(part, library)]
    if not parts_in_range:
        return False
    for part in parts_in_range:
        for alternative in part.targets:
            modules = [*library.modules(alternative.module), *entry.seen]
            if _selects_any(library, modules, alternative, part):
                return False
    return True


def _selects_any(library: Installed, modules: list[str], glob: Target, part: Part) -> bool:
    return any(
        fits_glob(module, glob.module) and select_in_module(library, module, glob, part)
        for module in modules
    )


def _is_the_program(module: str) -> bool:
    """Whether a module's file is the script that this process runs as `__main__`."""
    if not sys.argv:
        return False
    program = os.path.realpath(sys.argv[0])
    if os.path.basename(program) != f"{module.rpartition('.')[2]}.py":
        return False
    source = Installed().source(module)
    return source is not None and os.path.realpath(source.path) == program
