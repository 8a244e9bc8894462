"""What a scheduled transform has not reached, though it might have."""

import sys

from rewriter.locate import Installed, guard
from rewriter.model import Outcome, Part, Result, Target, fits_glob, replaced
from rewriter.runtime.schedule import scheduler
from rewriter.runtime.schedule.import_stack import is_initializing
from rewriter.runtime.schedule.scheduled_planner import select_in_module
from rewriter.runtime.schedule.task import Task

_MOST_MODULES_SHOWN = 3


def left_stock(task: Task) -> list[Result]:
    """Failure results for a task's targets in loaded modules that the import hook has missed.

    There are none while the task waits for its phase.
    """
    if not scheduler.is_phase_open(task):
        return []
    planner = scheduler.new_planner()
    loaded = {module for glob in task.watched for module in planner.due_modules(glob)}
    results = []
    for module in sorted(loaded - task.seen):
        if is_initializing(getattr(sys.modules[module], "__spec__", None)):
            continue  # The module is still being imported, so the hook may yet report it.
        results += _left_stock_in(module, task)
    return results


def _left_stock_in(module: str, task: Task) -> list[Result]:
    """Plan a task for one module that the hook missed, and return its failures there.

    A change that would have applied counts as a failure too, with the outcome `foreign`.
    """
    results = []
    for decision in scheduler.new_planner(module).plan([task.transform]):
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


def complaints(task: Task) -> list[str]:
    """The lines to say about a task when the process ends.

    If the task's phase never came, only that is said. Otherwise there is a line for:

    - each target in a module that the import hook missed;
    - in a job, each failure that was only warned of;
    - each pending glob that selects nothing, though modules that fit it were imported.
    """
    if not scheduler.is_phase_open(task):
        return _complaints_of_phase(task)
    name = task.transform.name
    missed = missed_modules(task)
    lines = list(missed)
    if task.is_in_job:  # In a job, the warnings at the time may have been filtered out.
        for failure in task.failures.values():
            lines.append(f"{name} was never installed on {failure.target}: it is {failure.outcome}")
    if not missed:  # A glob's definitions might be in a module that the hook missed.
        lines += _complaints_of_empty_globs(task)
    return lines


def missed_modules(task: Task) -> list[str]:
    """A line for each of a task's targets in a module that the import hook has missed."""
    name = task.transform.name
    lines = []
    for result in left_stock(task):
        module = result.target.partition(":")[0]
        lines.append(
            f"{name} is not in force in {module}, though that was imported: {result.reason}"
        )
    return lines


def _complaints_of_empty_globs(task: Task) -> list[str]:
    """A line for each pending glob that has met some of its modules, and selects nothing in any.

    An example is `lib.*:Runner.step` after `lib.a` was imported, if no module has such a method.
    """
    lines = []
    for target in task.pending:
        met = sorted(module for module in task.seen if fits_glob(module, target.module))
        if met and _selects_nothing_anywhere(task, target):
            modules = ", ".join(met[:_MOST_MODULES_SHOWN])
            name = task.transform.name
            lines.append(f"{name} was never installed: nothing in {modules} fits {target}")
    return lines


def _complaints_of_phase(task: Task) -> list[str]:
    """The line about a task whose phase was never opened.

    There is none in a job's process that has imported none of the task's modules.
    """
    planner = scheduler.new_planner()
    is_library_used = any(planner.due_modules(target.module) for target in task.pending)
    if task.is_in_job and not is_library_used:
        return []  # The process that only starts a job's workers has missed nothing.
    transform = task.transform
    return [
        f"{transform.name} was never installed: "
        f"it waits for run_phase({transform.phase!r}), which this process did not call"
    ]


def _selects_nothing_anywhere(task: Task, target: Target) -> bool:
    """Whether a target and the other targets of its parts select nothing in any module at all.

    Installed modules that were never imported count too. If a target selects something there, the
    transform is fine, and this process just did not use those modules.
    """
    library = Installed()
    parts = [part for part in task.transform.parts if target in part.targets]
    parts_in_range = [part for part in parts if not guard.objections(part, library)]
    if not parts_in_range:
        return False  # It is not meant for this release, which is another complaint.
    for part in parts_in_range:
        for alternative in part.targets:
            modules = [*library.modules(alternative.module), *task.seen]
            if _selects_any(library, modules, alternative, part):
                return False
    return True


def _selects_any(library: Installed, modules: list[str], glob: Target, part: Part) -> bool:
    """Whether a glob selects a definition in any of these modules."""
    return any(
        fits_glob(module, glob.module) and select_in_module(library, module, glob, part)
        for module in modules
    )
