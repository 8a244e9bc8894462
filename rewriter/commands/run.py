"""`rewriter run`"""

import argparse
import os
import signal
import sys

from rewriter.commands import dry_run, output
from rewriter.commands import options as shared
from rewriter.errors import RewriteError
from rewriter.loading import configuration, specs
from rewriter.locate import Installed
from rewriter.model import Transform
from rewriter.planning.planner import Decision, Planner
from rewriter.runtime.launch import job


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rewriter run [TRANSFORM ...] -- COMMAND [ARGUMENT ...]"
    shared.add_transforms(parser)


def run(options: argparse.Namespace) -> int:
    if not options.command:
        raise RewriteError("give the command after `--`: rewriter run TRANSFORM -- python train.py")
    known = len(sys.path)
    named = options.transforms or configuration.configured()
    if not named:
        raise RewriteError("name a transform, or list some in [tool.rewriter] apply")
    # The job's processes may start in other folders.
    folders = [os.getcwd(), *sys.path[known:]]
    needs_folders = any(":" in spec and not specs.is_file(spec) for spec in named)
    if not _holds(specs.load(named)):
        return 1
    named = [os.path.abspath(os.path.expanduser(s)) if specs.is_file(s) else s for s in named]
    variables = job.environment(named, folders if needs_folders else [])
    # Becoming the command passes signals, streams and the exit status through. Python ignores
    # these two signals, which the command would inherit.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    sys.stdout.flush()
    try:
        os.execvpe(options.command[0], options.command, variables)
    except OSError as error:
        raise RewriteError(f"cannot run {options.command[0]}: {error.strerror}") from None


def _holds(transforms: list[Transform]) -> bool:
    """Whether the installed source shows no drift. Says what it does show."""
    present, others = dry_run.by_presence(transforms)
    for other in others:  # The command may start another environment's Python.
        output.say(f"rewriter: {other.name} needs {other.targets[0].package}, which is not here")
    planner = Planner(Installed())
    decisions = planner.plan(present)

    def is_certain(failure: Decision) -> bool:
        """False for one of two definitions, if the other fits: that may be the one that runs."""
        alike = (f for f in decisions if f.result.transform == failure.result.transform)
        return all(f.failed for f in alike if f.result.target == failure.result.target)

    failures = [decision for decision in decisions if decision.failed and is_certain(decision)]
    for failure in failures:
        output.say(f"rewriter: {planner.headline(failure)}")
    return not failures
