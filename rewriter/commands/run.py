"""`rewriter run`: start a command, with transforms in force in all its Python processes."""

import argparse
import os
import signal
import sys
from typing import NoReturn

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.errors import RewriteError
from rewriter.locate import Installed
from rewriter.model import Transform
from rewriter.planning.decision import Decision
from rewriter.planning.planner import Planner
from rewriter.runtime.launch.job import Job


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rewriter run [TRANSFORM ...] -- COMMAND [ARGUMENT ...]"
    shared.add_transforms(parser)


def run(options: argparse.Namespace) -> int:
    """Become the command. This returns only if a transform is sure to drift, and then with 1."""
    if not options.command:
        raise RewriteError("give the command after `--`: rewriter run TRANSFORM -- python train.py")
    job = Job(options.transforms)
    if _may_start(job.transforms):
        _become(options.command, job)
    return 1


def _become(command: list[str], job: Job) -> NoReturn:
    """Replace this process with the command, which so keeps its streams and gets its signals."""
    # Python ignores these two signals, and the command would inherit that.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    sys.stdout.flush()
    try:
        os.execvpe(command[0], command, job.command_environment())
    except OSError as error:
        raise RewriteError(f"cannot run {command[0]}: {error.strerror}") from None


def _may_start(transforms: list[Transform]) -> bool:
    """Print what a dry run finds wrong, and give False if a transform is sure to drift.

    A library that is not installed does not stop the command.
    """
    present, absent = dry_run.split_by_installed(transforms)
    # A missing library gets only a warning, since the command may start another environment's
    # Python. A target with `**` gets none, since the command may make its modules.
    for transform in absent:
        if not any(target.is_open_ended for target in transform.targets):
            package = transform.targets[0].package
            output.say(
                f"rewriter: {transform.name} needs {package}, which is not here: it stays pending"
            )

    planner = Planner(Installed())
    decisions = [decision for decision in planner.plan(present) if not _may_come_later(decision)]
    failures = [decision for decision in decisions if _is_sure_to_fail(decision, decisions)]
    for failure in failures:
        output.say(f"rewriter: {planner.headline(failure)}")
    return not failures


def _may_come_later(decision: Decision) -> bool:
    """Whether it is about a `**` that has found nothing, and whose modules may not exist yet."""
    return decision.subject is None and decision.target.is_open_ended


def _is_sure_to_fail(decision: Decision, decisions: list[Decision]) -> bool:
    """Whether a decision has failed, and so have all others of its transform on that target.

    A target can have several definitions, as in the branches of an `if`. Source does not show
    which one will run, so one that fits is enough to go on.
    """
    if not decision.failed:
        return False
    result = decision.result
    return all(
        other.failed
        for other in decisions
        if other.result.transform == result.transform and other.result.target == result.target
    )
