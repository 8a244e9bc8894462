"""What `rewriter run --strict` adds: a transform that is out of range or unavailable ends the job.

The launcher and each of the job's processes check that from source, since a process may belong to
another environment. A process checks again at each import, since it may have changed its path.
A target's module that runs as stock ends the job too: see `stock_copies` and `exit_report`.
"""

import sys

from rewriter.errors import RewriteError
from rewriter.locate import Installed, guard
from rewriter.model import Outcome, Transform
from rewriter.planning.decision import Decision, out_of_range
from rewriter.planning.planner import Planner
from rewriter.runtime.schedule.task import Task


class StrictTask(Task):
    """A task of a strict job."""

    is_strict = True

    def after_commit(self, decisions: list[Decision]) -> None:
        """Also end the job, if these decisions show the transform out of range or unavailable."""
        super().after_commit(decisions)
        messages = _failures_among(decisions, [self.transform], Planner(Installed()))
        if messages and self.stop_job is not None:
            self.stop_job(RewriteError("\n".join(messages)))


def check_at_start(transforms: list[Transform], launch_folder: str) -> None:
    """Raise `RewriteError` if a transform is out of range or unavailable in this new process.

    The library may lie beside the program, and Python has not yet put that folder on the path. So
    this also looks in `launch_folder`, the launcher's working directory, as the launcher has.
    """
    path_before = list(sys.path)
    sys.path.append(launch_folder)
    try:
        messages = failures(transforms)
    finally:
        sys.path[:] = path_before
    if messages:
        raise RewriteError("\n".join(messages))


def failures(transforms: list[Transform]) -> list[str]:
    """Make a dry run, and return a message for each transform that is out of range or unavailable.

    A package that is not installed is no failure if the transform has a target with `**`, since
    the job itself may generate those modules.
    """
    library = Installed()
    messages = []
    present = []
    for transform in transforms:
        if any(library.has(target.package) for target in transform.targets):
            present.append(transform)
        elif not any(target.is_open_ended for target in transform.targets):
            package = transform.targets[0].package
            messages.append(f"{transform.name} is unavailable: {package} is not installed")
    planner = Planner(library)
    return messages + _failures_among(planner.plan(present), present, planner)


def _failures_among(
    decisions: list[Decision], transforms: list[Transform], planner: Planner
) -> list[str]:
    """The messages for the decisions on these transforms that are `out-of-range` or `unavailable`.

    As for `check --strict`, a transform is out of range only if all its parts are, since each part
    may be meant for other releases.
    """
    wholly_outside = set()
    for transform in transforms:
        if all(guard.objections(part, planner.library) for part in transform.parts):
            wholly_outside.add(transform.name)
    failed = []
    for decision in out_of_range(decisions):
        if decision.result.transform in wholly_outside:
            failed.append(decision)
    for decision in decisions:
        if decision.result.outcome == Outcome.UNAVAILABLE:
            failed.append(decision)
    return list(dict.fromkeys(planner.headline(decision) for decision in failed))
