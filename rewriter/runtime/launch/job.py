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


class Job:
    """The transforms that a command's arguments name. They are loaded, so a wrong name raises."""

    def __init__(self, arguments: Sequence[object]) -> None:
        """Load the transforms that the arguments name, or else those in `pyproject.toml`."""
        path_length = len(sys.path)  # Loading may append folders, which other processes need too.
        names = [_as_name(argument) for argument in arguments] or configuration.configured()
        if not names:
            raise RewriteError("name a transform, or list some in [tool.rewriter] apply")
        self.transforms: list[Transform] = specs.load(names)
        # The job's processes may start in other folders.
        self.names = [specs.from_folder(name, os.getcwd()) for name in names]
        self.folders = _folders_to_import(names, added_by_loading=sys.path[path_length:])

    def variables(self, warns: bool, root: lineage.Process | None) -> dict[str, str]:
        """The variables that make a process part of this job, and of any job around it.

        With `warns`, drift is only a warning. `root` is the job's first process, which is ended if
        any process fails, or None if there is none to end.
        """
        return job_variables.encode(self.names, self.folders, warns, root)

    def command_environment(self) -> dict[str, str]:
        """The whole environment for the command that replaces this process and starts the job."""
        python_path = _SITE_FOLDER
        if os.environ.get("PYTHONPATH"):
            python_path += os.pathsep + os.environ["PYTHONPATH"]
        variables = self.variables(warns=False, root=lineage.this_process())
        return os.environ | variables | {"PYTHONPATH": python_path}


def _as_name(argument: object) -> str:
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
    # The other forms, a registered name and "file.py:NAME", need nothing on the path.
    modules = [name.partition(":")[0] for name in names if ":" in name and not specs.is_file(name)]
    if not modules:
        return []
    folders = [os.getcwd(), *added_by_loading, *map(_folder_of, modules)]
    return [folder for folder in folders if folder]


def _folder_of(module: str) -> str | None:
    """The `sys.path` folder in which a loaded module was found. None if that is site-packages."""
    top = sys.modules[module.partition(".")[0]]
    package_folders = list(getattr(top, "__path__", ()))
    place = package_folders[0] if package_folders else getattr(top, "__file__", None)
    folder = os.path.dirname(place or "")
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
        scheduler.schedule(_load_tasks(job_variables.transform_lists(), root))
    except RewriteError as error:
        _stop_for(error, root)
    except Exception:  # Python would print it and go on with stock code.
        _stop(traceback.format_exc(), root)


def _load_tasks(lists: list[TransformList], root: lineage.Process | None) -> list[Task]:
    """Add the lists' folders to `sys.path`, load their transforms, and return a task for each.

    A transform's drift is only a warning if every list that names it has `warns`. Otherwise drift
    ends this process and `root`, the job's first.
    """
    names = []
    strict_names = []
    for listed in lists:
        for folder in listed["folders"]:
            if folder not in sys.path:
                sys.path.append(folder)
        names += listed["transforms"]
        if not listed["warns"]:
            strict_names += listed["transforms"]
    transforms = specs.load(names)
    strict = specs.load(strict_names)
    stop_job = functools.partial(_stop_for, root=root)
    return [
        Task(transform, only_warns=transform not in strict, stop_job=stop_job)
        for transform in transforms
    ]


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
