"""What a process says at its exit about transforms that were scheduled and are not in force."""

import atexit
import functools
import os
import sys
from collections.abc import Collection
from types import ModuleType

from rewriter.errors import warn
from rewriter.model import Outcome
from rewriter.runtime import status
from rewriter.runtime.schedule import omissions, scheduler

_workers_with_report: set[int] = set()  # Process ids.


# The cache makes a second call do nothing.
@functools.cache
def enable() -> None:
    """Report at the exit of this process, and of the workers that it forks."""
    atexit.register(_report)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_follow_into_worker)


def _report(already_known: Collection[str] = ()) -> None:
    """Print or warn of each complaint once, but for those that a parent process will tell."""
    for line in dict.fromkeys(_complaints()):
        if line in already_known:
            continue
        if _is_in_job():  # Training scripts often turn all warnings off.
            print(f"rewriter: {line}", file=sys.stderr, flush=True)
        else:
            warn(line)


def _complaints() -> list[str]:
    """A line for each change that was displaced, and for all that a task has not reached.

    Outside a job, what the program has installed itself with `rewrite` is left out.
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


def _is_in_job() -> bool:
    """Whether this process got its transforms from `rewriter run` or `child_environment`."""
    return any(task.is_in_job for task in scheduler.scheduled())


def _follow_into_worker() -> None:
    """A forked worker of `multiprocessing` skips `atexit`, but runs finalizers of its own."""
    util = sys.modules.get("multiprocessing.util")
    if util is not None and _is_in_job():
        # A worker drops all finalizers as it starts, and then makes these calls. Each gets the
        # object that it was registered with.
        util.register_after_fork(util, _report_at_worker_exit)


def _report_at_worker_exit(util: ModuleType) -> None:
    """Arrange to tell what is new since the fork. The parent tells the rest."""
    if os.getpid() not in _workers_with_report:  # A worker's worker inherits its registration.
        _workers_with_report.add(os.getpid())
        # With no object and an `exitpriority`, this calls `_report(complaints)` at the exit.
        util.Finalize(None, _report, [_complaints()], exitpriority=0)
