"""`rewriter run`: start a command, with transforms in force in all its Python processes."""

import argparse
import os
import shlex
import shutil
import signal
import subprocess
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
    parser.usage = "rewriter run [--strict] [TRANSFORM ...] -- COMMAND [ARGUMENT ...]"
    shared.add_transforms(parser)
    shared.add_strict(parser)


def run(options: argparse.Namespace) -> int:
    """Run the command, whose exit status becomes ours. Returns 1 if a transform is sure to fail."""
    if not options.command:
        raise RewriteError("give the command after `--`: rewriter run TRANSFORM -- python train.py")
    job = Job(options.transforms)
    present, absent = dry_run.split_by_installed(job.transforms)
    failures = _sure_failures(present)
    if options.strict:
        from rewriter.runtime.launch import strict_job

        failures += strict_job.failures(job.transforms)
    else:
        _warn_of_missing_libraries(absent)
    for failure in dict.fromkeys(failures):
        output.say(f"rewriter: {failure}")
    if failures:
        return 1
    environment = job.command_environment(options.strict)
    sys.stdout.flush()
    try:
        # On Windows `os.execvpe` starts a new process and ends this one, so no shell would wait.
        if sys.platform == "win32":
            return _run_as_child(options.command, environment)
        _exec_command(options.command, environment)
    except OSError as error:
        program = options.command[0]
        raise RewriteError(f"cannot run {program}: {_why_not_run(program, error)}") from None


def _why_not_run(program: str, error: OSError) -> str:
    """Why a program has not started, with the remedy if it is a file that is there."""
    if os.path.isfile(program):
        if program.lower().endswith(".py"):
            return f"it is a Python script, so write `python {shlex.quote(program)}`"
        if isinstance(error, FileNotFoundError):
            if not os.path.dirname(program):
                return f"it is not on PATH, so write `./{shlex.quote(program)}`"
            return "the interpreter in its first line was not found"
    return str(error.strerror)


def _exec_command(command: list[str], environment: dict[str, str]) -> NoReturn:
    """Replace this process with the command, so that it keeps our streams and gets our signals."""
    # Python ignores these two signals. Reset them, or the command would ignore them too.
    for name in ("SIGPIPE", "SIGXFSZ"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def _run_as_child(command: list[str], environment: dict[str, str]) -> int:
    """Run the command with our streams, wait for it, and return its exit status."""
    # The console sends Ctrl-C and Ctrl-Break to the child too, which decides what they mean. The
    # handler does nothing. With `SIG_IGN` in its place, the child could inherit the ignoring.
    for name in ("SIGINT", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, frame: None)
    # By itself, Windows would look beside this Python before it looks on PATH, and only for .exe.
    program = shutil.which(command[0]) or command[0]
    status = subprocess.call([program, *command[1:]], env=environment)
    # Windows gives an unsigned status, such as 0xC000013A after Ctrl-C. `sys.exit` needs it signed.
    return int.from_bytes((status % 2**32).to_bytes(4), signed=True)


def _warn_of_missing_libraries(absent: list[Transform]) -> None:
    """Print a line for each of these transforms, whose libraries are not installed.

    That does not stop the command, which may start another environment's Python.
    """
    for transform in absent:
        if any(target.is_open_ended for target in transform.targets):
            continue  # The command may itself generate the modules for a target with `**`.
        package = transform.targets[0].package
        output.say(
            f"rewriter: {transform.name} needs {package}, which is not here: it stays pending"
        )


def _sure_failures(transforms: list[Transform]) -> list[str]:
    """Make a dry run, and return a message for each failure that the command is sure to meet."""
    planner = Planner(Installed())
    decisions = [decision for decision in planner.plan(transforms) if not _may_come_later(decision)]
    failures = [decision for decision in decisions if _is_sure_to_fail(decision, decisions)]
    return [planner.headline(failure) for failure in failures]


def _may_come_later(decision: Decision) -> bool:
    """Whether a target with `**` has found no definition. Its modules may not exist yet."""
    return decision.subject is None and decision.target.is_open_ended


def _is_sure_to_fail(decision: Decision, decisions: list[Decision]) -> bool:
    """Whether a decision has failed, as have all of its transform's decisions on the same target.

    A target can have several definitions, as in the branches of an `if`. Source does not show which
    definition will run, so the command may start if any of them fits.
    """
    if not decision.failed:
        return False
    result = decision.result
    return all(
        other.failed
        for other in decisions
        if other.result.transform == result.transform and other.result.target == result.target
    )
