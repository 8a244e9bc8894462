"""`rewriter run`"""

import argparse
import os
import signal
import sys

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
    if not options.command:
        raise RewriteError("give the command after `--`: rewriter run TRANSFORM -- python train.py")
    job = Job(options.transforms)
    if not _holds(job.transforms):
        return 1
    # Becoming the command passes signals, streams and the exit status through. Python ignores
    # these two signals, which the command would inherit.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    sys.stdout.flush()
    try:
        os.execvpe(options.command[0], options.command, job.as_command())
    except OSError as error:
        raise RewriteError(f"cannot run {options.command[0]}: {error.strerror}") from None


def _holds(transforms: list[Transform]) -> bool:
    """Whether the installed source shows no drift. Says what it does show."""
    present, others = dry_run.by_presence(transforms)
    # The command may start another environment's Python, or make the modules that `**` stands for.
    for other in (t for t in others if not any(target.is_open_ended for target in t.targets)):
        package = other.targets[0].package
        output.say(f"rewriter: {other.name} needs {package}, which is not here: it stays pending")
    planner = Planner(Installed())
    decisions = planner.plan(present)

    def is_certain(failure: Decision) -> bool:
        """False for one of two definitions, if the other fits: that may be the one that runs."""
        alike = (f for f in decisions if f.result.transform == failure.result.transform)
        return all(f.failed for f in alike if f.result.target == failure.result.target)

    # What `**` is meant for may not exist yet.
    decisions = [each for each in decisions if each.subject or not each.target.is_open_ended]
    failures = [decision for decision in decisions if decision.failed and is_certain(decision)]
    for failure in failures:
        output.say(f"rewriter: {planner.headline(failure)}")
    return not failures
