"""What a process says at its exit about transforms that were scheduled and are not in force."""

import atexit
import functools
import os
import sys
from collections.abc import Collection
from types import ModuleType

from rewriter.errors import RewriteError, warn
from rewriter.model import Outcome
from rewriter.runtime import status
from rewriter.runtime.schedule import omissions, scheduler
from rewriter.runtime.schedule.task import Task

_workers_with_report: set[int] = set()  # Ids of forked workers that have arranged their report.


# The cache makes a second call do nothing.
@functools.cache
def enable() -> None:
    """Arrange a report at the exit of this process, and in a job at that of its forked workers."""
    atexit.register(_report)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def _report(already_known: Collection[str] = ()) -> None:
    """Print or warn of each complaint once. Then end a strict job, if it has run stock code.

    A forked worker passes the complaints that its parent will report as `already_known`, and these
    are skipped.
    """
    tasks = scheduler.scheduled()
    strict = [task for task in tasks if task.is_strict]
    fatal = [line for line in _stock_modules(strict) if line not in already_known]
    for line in dict.fromkeys(_complaints() + _stock_copies(tasks)):
        if line in already_known or line in fatal:
            continue
        if _is_in_job():  # Training scripts often turn all warnings off.
            print(f"rewriter: {line}", file=sys.stderr, flush=True)
        else:
            warn(line)
    if fatal and strict[0].stop_job is not None:  # All tasks of a process end the same job.
        strict[0].stop_job(RewriteError("\n".join(fatal)))


def _stock_modules(tasks: list[Task]) -> list[str]:
    """A line for each module of these tasks that has run as stock: unseen, or as a copy."""
    missed = [line for task in tasks for line in omissions.missed_modules(task)]
    return list(dict.fromkeys(missed + _stock_copies(tasks)))


def _complaints() -> list[str]:
    """A line for each displaced change, and for each thing that a task has failed to install.

    Outside a job, displaced changes count only if they were scheduled, not installed by `rewrite`.
    If nothing is scheduled, there are no lines.
    """
    tasks = scheduler.scheduled()
    if not tasks:
        return []
    scheduled_names = {task.transform.name for task in tasks}
    is_in_job = _is_in_job()
    lines = []
    for result in status.installed_results():
        is_watched = is_in_job or result.transform in scheduled_names
        if is_watched and result.outcome == Outcome.FOREIGN:
            lines.append(
                f"{result.transform} is no longer in force on {result.target}: {result.reason}"
            )
    for task in tasks:
        lines += omissions.complaints(task)
    return lines


def _stock_copies(tasks: list[Task]) -> list[str]:
    """A line for each stock copy of these tasks' modules that has not been told of yet."""
    if not tasks:
        return []
    from rewriter.runtime.schedule import stock_copies

    return stock_copies.unheard_copies(tasks, scheduler.file_hook)


def _is_in_job() -> bool:
    """Whether this process got its transforms from `rewriter run` or `child_environment`."""
    return any(task.is_in_job for task in scheduler.scheduled())


def _after_fork() -> None:
    """In a job's forked child, arrange the report for the case that it is a pool's worker.

    A forked worker of `multiprocessing` skips `atexit`, but runs that package's own finalizers.
    """
    util = sys.modules.get("multiprocessing.util")
    if util is not None and _is_in_job():
        # A finalizer added now would be dropped as the worker starts. Only after that does the
        # worker run its after-fork callbacks, here `_report_at_worker_exit(util)`.
        util.register_after_fork(util, _report_at_worker_exit)


def _report_at_worker_exit(util: ModuleType) -> None:
    """Have this worker report, at its exit, the complaints that have arisen since the fork.

    `util` is the module `multiprocessing.util`.
    """
    # A worker's own worker inherits this callback and registers it too, and so is called twice.
    if os.getpid() not in _workers_with_report:
        _workers_with_report.add(os.getpid())
        # With no object and an `exitpriority`, this calls `_report(complaints)` at the exit.
        util.Finalize(None, _report, [_complaints()], exitpriority=0)
