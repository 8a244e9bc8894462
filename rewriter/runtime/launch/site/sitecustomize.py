"""Runs at the start of each Python process under `rewriter run`, which puts it on PYTHONPATH.

rewriter.pth covers a Python that has rewriter installed. This file also covers a Python that only
has rewriter on its path, and prints a warning in one that lacks it. That may be an old Python.
"""

import importlib
import os
import sys


def _run_shadowed_sitecustomize() -> None:
    """Take this folder off `sys.path`, and run the environment's own `sitecustomize`, if any."""
    # With this module and its folder out of the way, importing the same name finds the next one.
    this = sys.modules.pop(__name__)
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:  # There is one, and an import inside it has failed.
            raise
    finally:
        # The import that is running this file expects to find a module under its name.
        sys.modules.setdefault(__name__, this)


def _join_the_job() -> None:
    """Schedule the job's transforms, or say once that this environment lacks rewriter.

    Under `rewriter run --strict`, a Python that lacks rewriter exits with 1.
    """
    try:
        from rewriter.runtime.launch import job
    except ImportError as error:
        if os.environ.get("PYTHON_REWRITER_STRICT"):
            print("rewriter:", sys.executable, "cannot have transforms:", error, file=sys.stderr)
            sys.stderr.flush()
            os._exit(1)  # A `SystemExit` here would be a fatal error with a traceback.
        if os.environ.get("REWRITER_ABSENT_FROM") != sys.prefix:
            os.environ["REWRITER_ABSENT_FROM"] = sys.prefix  # Its children need not say it again.
            print("rewriter:", sys.executable, "runs without transforms:", error, file=sys.stderr)
    else:
        job.join()


try:
    _run_shadowed_sitecustomize()
finally:
    _join_the_job()
