"""A job: a tree of processes that all have the same transforms.

The launcher makes a `Job`, and starts the first process with its variables. Every Python that
inherits those calls `join` as it starts, by way of rewriter.pth or `site/sitecustomize.py`.
"""

import functools
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from rewriter.errors import RewriteError
from rewriter.loading import configuration, specs
from rewriter.model import Transform
from rewriter.runtime import exit_report
from rewriter.runtime.launch import job_variables, lineage
from rewriter.runtime.launch.job_variables import TransformList
from rewriter.runtime.schedule import scheduler
from rewriter.runtime.schedule.task import Task

_SITE_FOLDER = os.path.join(os.path.dirname(__file__), "site")
# For `site/sitecustomize.py`, which cannot decode the job's variables where rewriter is missing.
_STRICT_VARIABLE = "PYTHON_REWRITER_STRICT"


class Job:
    """The transforms that a command's arguments name. They are loaded, so a wrong name raises."""

    def __init__(self, arguments: Sequence[object]) -> None:
        """Load the transforms that the arguments name, or else those in `pyproject.toml`."""
        entries_before = len(sys.path)
        names = [_as_name(argument) for argument in arguments] or configuration.configured()
        if not names:
            raise RewriteError("name a transform, or list some in [tool.rewriter] apply")
        self.transforms: list[Transform] = specs.load(names)
        # The job's processes may start in other folders.
        self.names = [specs.from_folder(name, os.getcwd()) for name in names]
        # Loading may have appended folders to the path, which other processes will need too.
        added_by_loading = sys.path[entries_before:]
        self.folders = _folders_to_import(names, added_by_loading)

    def variables(
        self, warns: bool, root: lineage.Process | None, strict: bool = False
    ) -> dict[str, str]:
        """The variables that make a process part of this job, and of any job around it.

        With `warns`, drift is only a warning. `root` is the job's first process, which is ended if
        any process fails, or None if there is none to end. With `strict`, a process also fails if a
        transform is out of range or unavailable there.
        """
        return job_variables.encode(self.names, self.folders, warns, root, strict)

    def command_environment(self, strict: bool) -> dict[str, str]:
        """The whole environment for the command that starts the job."""
        python_path = _SITE_FOLDER
        if os.environ.get("PYTHONPATH"):
            python_path += os.pathsep + os.environ["PYTHONPATH"]
        variables = self.variables(warns=False, root=lineage.this_process(), strict=strict)
        if strict:
            variables[_STRICT_VARIABLE] = "1"
        return os.environ | variables | {"PYTHONPATH": python_path}


def _as_name(argument: object) -> str:
    """A transform's name or path as a string. Raises for an object, which no variable can hold."""
    name = os.fspath(argument) if isinstance(argument, os.PathLike) else argument
    if not isinstance(name, str):
        raise RewriteError(
            f"another process cannot be given {name!r}: name it, as in 'patches.py:NAME'"
        )
    return name


def _folders_to_import(names: Sequence[str], added_by_loading: list[str]) -> list[str]:
    """The folders that another process needs on `sys.path` to load these transforms.

    Only names of the form "module:attribute" need any. `added_by_loading` are the folders that
    loading the transforms has added to this process's path.
    """
    modules = []
    for name in names:
        module, colon, _ = name.partition(":")
        if colon and not specs.is_file(name):  # "file.py:NAME" needs nothing on the path.
            modules.append(module)
    if not modules:
        return []
    folders = [os.getcwd(), *added_by_loading, *map(_folder_of, modules)]
    return [folder for folder in folders if folder]


def _folder_of(module: str) -> str | None:
    """The `sys.path` folder in which a loaded module was found: /app for /app/pkg/fixes.py.

    It is None for site-packages, since each process is to use that of its own environment.
    """
    top_name, _, _ = module.partition(".")
    top = sys.modules[top_name]
    package_folders: list[str] = list(getattr(top, "__path__", ()))
    if package_folders:
        folder = os.path.dirname(package_folders[0])
    else:
        folder = os.path.dirname(getattr(top, "__file__", None) or "")
    if os.path.basename(folder) in ("site-packages", "dist-packages"):
        return None
    return folder


def for_children(arguments: Sequence[object], warns: bool) -> dict[str, str]:
    """The variables that `child_environment` returns. `sys.path` is left as it was."""
    path_before = list(sys.path)
    sys.path.append(os.getcwd())  # `rewriter run` finds modules in the working directory too.
    try:
        return Job(arguments).variables(warns, root=None)
    finally:
        sys.path[:] = path_before


# Both rewriter.pth and `sitecustomize` may call this. The cache makes the second call do nothing.
@functools.cache
def join() -> None:
    """Schedule the job's transforms in this process as it starts. If that fails, end the job."""
    exit_report.enable()
    root = None  # The job's first process. Stays None if reading its variable fails.
    try:
        root = job_variables.root_process()
        lists = job_variables.transform_lists()
        tasks = _load_tasks(lists, root)
        _check_strict_lists(lists)
        scheduler.schedule(tasks)
    except RewriteError as error:
        _stop_for(error, root)
    except Exception:  # Python would print it and go on with stock code.
        _stop(traceback.format_exc(), root)


def _load_tasks(lists: list[TransformList], root: lineage.Process | None) -> list[Task]:
    """Load the transforms in a job's lists, and return a task for each.

    Nested jobs may name one transform in several lists. Then the sternest list counts: drift is
    only a warning if all of them have `warns`, and the task is strict if any of them is. A failure
    ends this process and `root`, the job's first.
    """
    for listed in lists:
        for folder in listed["folders"]:
            if folder not in sys.path:
                sys.path.append(folder)
    transforms = _transforms_in(lists)
    fatal_on_drift = _transforms_in([listed for listed in lists if not listed["warns"]])
    strict = _transforms_in([listed for listed in lists if "strict_from" in listed])

    stop_job = functools.partial(_stop_for, root=root)
    tasks: list[Task] = []
    for transform in transforms:
        if transform in strict:
            from rewriter.runtime.launch.strict_job import StrictTask

            tasks.append(StrictTask(transform, stop_job=stop_job))
        else:
            only_warns = transform not in fatal_on_drift
            tasks.append(Task(transform, only_warns=only_warns, stop_job=stop_job))
    return tasks


def _transforms_in(lists: list[TransformList]) -> list[Transform]:
    return specs.load(name for listed in lists for name in listed["transforms"])


def _check_strict_lists(lists: list[TransformList]) -> None:
    """Raise if a transform that was given to `run --strict` is out of range or unavailable here."""
    for listed in lists:
        if "strict_from" in listed:
            from rewriter.runtime.launch import strict_job

            strict_job.check_at_start(_transforms_in([listed]), listed["strict_from"])


def _stop_for(error: RewriteError, root: lineage.Process | None) -> NoReturn:
    _stop(f"rewriter: {error}", root)


def _stop(message: str, root: lineage.Process | None) -> NoReturn:
    """Print a message and end this process at once. Also end `root`, if it is an ancestor."""
    with suppress(Exception):
        print(message, file=sys.stderr, flush=True)
    with suppress(Exception):
        sys.stdout.flush()
    # A parent may ignore this exit, or replace its worker for ever, as a pool does.
    if root and lineage.is_ancestor(root):
        with suppress(OSError):
            os.kill(root.id, signal.SIGTERM)
    os._exit(1)
