"""`rewriter run`"""

import argparse
import os
import signal
import sys

from rewriter import configuration, selection
from rewriter.commands import options as shared
from rewriter.errors import RewriteError
from rewriter.launching import job
from rewriter.locate.installed import Installed
from rewriter.planning.planner import Finding, Planner, Request
from rewriter.transform import Transform, targets


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "rewriter run [TRANSFORM ...] -- COMMAND [ARGUMENT ...]"
    shared.add_transforms(parser)


def run(options: argparse.Namespace) -> int:
    if not options.command:
        raise RewriteError("give the command after `--`: rewriter run TRANSFORM -- python train.py")
    known = len(sys.path)
    specs = options.transforms or configuration.configured()
    if not specs:
        raise RewriteError("name a transform, or list some in [tool.rewriter] apply")
    # The job's processes may start in other folders.
    folders = [os.getcwd(), *sys.path[known:]]
    needs_folders = any(":" in spec and not selection.is_file(spec) for spec in specs)
    if not _holds(selection.load(specs)):
        return 1
    specs = [os.path.abspath(os.path.expanduser(s)) if selection.is_file(s) else s for s in specs]
    variables = job.environment(specs, folders if needs_folders else [])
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
    library = Installed()
    present = []
    for transform in transforms:
        if any(library.has(target.package) for target in targets(transform)):
            present.append(transform)
        else:  # The command may start another environment's Python.
            package = targets(transform)[0].package
            print(f"rewriter: {transform.name} needs {package}, which is not here", file=sys.stderr)
    planner = Planner(library)
    findings = planner.plan(map(Request.whole, present))

    def is_certain(failure: Finding) -> bool:
        """False for one of two definitions, if the other fits: that may be the one that runs."""
        alike = (f for f in findings if f.result.transform == failure.result.transform)
        return all(f.failed for f in alike if f.result.target == failure.result.target)

    failures = [finding for finding in findings if finding.failed and is_certain(finding)]
    for failure in failures:
        print(f"rewriter: {planner.headline(failure)}", file=sys.stderr)
    return not failures
