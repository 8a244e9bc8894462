"""Runs at the start of each Python process under `rewriter run`, which puts it on PYTHONPATH.

rewriter.pth covers a Python that has rewriter installed. This file also covers a Python that only
has rewriter on its path, and prints a warning in one that lacks it. That may be an old Python.
"""

import importlib
import os
import sys


def _run_shadowed_sitecustomize() -> None:
    """Run the environment's own `sitecustomize`, if it has one.

    Python imports only the first module of that name on its path, which is this file. So this file
    steps aside, by leaving `sys.modules` and `sys.path`, and imports the same name again.
    """
    this_module = sys.modules.pop("sitecustomize")
    this_folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != this_folder]
    try:
        importlib.import_module("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":  # There is one, and an import inside it has failed.
            raise
    finally:
        # The import that is running this file expects to find a module under its name.
        sys.modules.setdefault("sitecustomize", this_module)


def _join_the_job() -> None:
    """Schedule the transforms that `rewriter run` was given in this new process of its job.

    The job may start a Python of another environment, in which rewriter is not installed.
    """
    try:
        from rewriter.runtime.launch import job
    except ImportError as error:
        if os.environ.get("PYTHON_REWRITER_STRICT"):  # `rewriter run --strict` has set it.
            _exit_for_lack_of_rewriter(error)
        else:
            _tell_of_lack_of_rewriter(error)
    else:
        job.join()


def _exit_for_lack_of_rewriter(error: ImportError) -> None:
    """End this process with status 1, since a strict job must not run stock code."""
    print("rewriter:", sys.executable, "cannot have transforms:", error, file=sys.stderr)
    sys.stderr.flush()
    os._exit(1)  # While Python starts, a `SystemExit` would be a fatal error with a traceback.


def _tell_of_lack_of_rewriter(error: ImportError) -> None:
    """Say that this Python runs stock code, unless a parent in the same environment has said so.

    A process that says it notes its environment's folder in a variable, which its children inherit.
    """
    if os.environ.get("REWRITER_ABSENT_FROM") == sys.prefix:
        return
    os.environ["REWRITER_ABSENT_FROM"] = sys.prefix
    print("rewriter:", sys.executable, "runs without transforms:", error, file=sys.stderr)


try:
    _run_shadowed_sitecustomize()
finally:
    _join_the_job()
