"""Warning of a stock copy: a scheduled module's file that runs as something other than that module.

That happens with `runpy`, with `python lib/mod.py`, and when the file is loaded under another name.
The copy has functions of its own, which no target names, so they are not rewritten.
"""

import os
import sys
import weakref
from contextlib import suppress
from types import ModuleType

from rewriter.errors import RewriteError, warn
from rewriter.locate import Installed
from rewriter.model import fits_glob
from rewriter.runtime.schedule.file_hook import FileHook
from rewriter.runtime.schedule.scheduled_planner import select_in_module
from rewriter.runtime.schedule.task import Task

# For each task, the modules of whose copies the user has been told.
_told: "weakref.WeakKeyDictionary[Task, set[str]]" = weakref.WeakKeyDictionary()


def tell_of_run(
    task: Task, path: str, modules: list[str], imported_as: str | None, is_phase_open: bool
) -> None:
    """Tell the user if the file that is about to run will be a stock copy of one of `modules`.

    Those are the names that `path` spells. `imported_as` is the name under which the import hook
    is running the file, and None if the hook is not running it. A strict job is ended.
    """
    if imported_as is not None and _watches(task, imported_as):
        return  # The task will be installed in it under that name.
    for module in modules:
        is_missed_by_import_hook = module in sys.modules and module not in task.seen
        if is_phase_open and is_missed_by_import_hook:
            continue  # It is being loaded by hand under its own name, which `omissions` reports.
        line = _new_complaint(task, module, path)
        if line is None:
            continue
        if task.is_strict and task.stop_job is not None:
            task.stop_job(RewriteError(line))
        elif task.is_in_job:  # Training scripts often turn all warnings off.
            print(f"rewriter: {line}", file=sys.stderr, flush=True)
        else:
            warn(line)


def unheard_copies(tasks: list[Task], hook: FileHook) -> list[str]:
    """A line for each stock copy that is still there at the exit, and has not been told of.

    It was made before its task was scheduled, or by a means that `hook` does not hear. It can only
    be found if it is in `sys.modules`, or is the program.
    """
    lines = []
    for path, loaded_as in _loaded_files():
        for module in hook.likely_modules_at(path):
            # The file is no stock copy for a task that watches the name it was loaded under.
            passed_by = [task for task in tasks if not _watches(task, loaded_as)]
            lines += [_new_complaint(task, module, path) for task in passed_by]
    if sys.argv:  # Python has deleted `__main__.__file__` by the time that the process exits.
        program = sys.argv[0]
        for module in hook.modules_at(program):
            lines += [_new_complaint(task, module, program) for task in tasks]
    return [line for line in lines if line is not None]


def _loaded_files() -> list[tuple[str, str]]:
    """The path of each .py file in `sys.modules`, with the name under which it was run."""
    files = []
    for module in list(sys.modules.values()):
        # These two steps avoid `isinstance` and `vars`, which would load a lazy module.
        if not issubclass(type(module), ModuleType):
            continue
        namespace = ModuleType.__getattribute__(module, "__dict__")
        path = namespace.get("__file__")
        # A module may change its `__name__`, but its spec keeps the name that it was found by.
        name = getattr(namespace.get("__spec__"), "name", namespace.get("__name__"))
        if isinstance(path, str) and path.endswith(".py") and isinstance(name, str):
            files.append((path, name))
    return files


def _new_complaint(task: Task, module: str, path: str) -> str | None:
    """The line to say because the file at `path` is run as something other than `module`.

    It is None if that is not the file of `module`, if the task changes nothing in it, or if this
    function has returned the line before.
    """
    if module in _told.get(task, ()):
        return None
    if not _watches(task, module) or not _is_file_of(module, path) or not _changes(task, module):
        return None
    _told.setdefault(task, set()).add(module)
    name = task.transform.name
    if _is_the_program(module, path) and module not in task.seen:
        return (
            f"{name} was never installed: {module} was run, not imported; import it and call it, "
            f'as in python -c "from {module} import main; main()"'
        )
    return (
        f"{name} is not in force in a copy of {module}: {path} was run, or loaded under another "
        f"name, and that copy is stock; import {module} and call it instead"
    )


def _watches(task: Task, module: str) -> bool:
    """Whether a module fits one of the names and globs that a task watches."""
    return any(fits_glob(module, glob) for glob in task.watched)


def _is_the_program(module: str, path: str) -> bool:
    """Whether this process was started as `python PATH`, or as `python -m MODULE`."""
    if not sys.argv:
        return False
    if sys.argv[0] == "-m":  # It becomes the module's path once Python has found its code.
        return module in sys.orig_argv
    return _is_same_file(sys.argv[0], path)


def _is_file_of(module: str, path: str) -> bool:
    """Whether `path`, whose ending spells the name `module`, is that module's file."""
    library = Installed()
    source = library.source(module)
    if source is not None:
        return _is_same_file(source.path, path)
    # `python lib/mod.py` puts lib/ on the path and not the folder above, so `lib` may not be found.
    # Then the packages around the file tell. A file outside any package could be a namesake.
    package, dot, _ = module.partition(".")
    if not dot or library.has(package):
        return False
    return _name_by_packages(path) == module


def _name_by_packages(path: str) -> str:
    """The name that a file has by the packages around it: the folders with an `__init__.py`.

    It is "lib.mod" for /app/lib/mod.py, if /app/lib has such a file and /app has none.
    """
    folder, file = os.path.split(os.path.abspath(path))
    segments = [] if file == "__init__.py" else [file.removesuffix(".py")]
    while os.path.basename(folder) and os.path.exists(os.path.join(folder, "__init__.py")):
        folder, package = os.path.split(folder)
        segments.insert(0, package)
    return ".".join(segments)


def _changes(task: Task, module: str) -> bool:
    """Whether a task has a target in a module that it watches. A glob may select nothing there."""
    if module in task.watched:  # A target names it, or has led to it by a re-export.
        return True
    library = Installed()
    if library.source(module) is None:
        return True  # It fits a glob, and nothing shows that the glob would pass it over.
    return any(
        fits_glob(module, target.module) and select_in_module(library, module, target, part)
        for part in task.transform.parts
        for target in part.targets
    )


def _is_same_file(first: str, second: str) -> bool:
    """Whether two paths lead to one file. That works in a zip file too, if they are equal."""
    with suppress(OSError):
        return first == second or os.path.samefile(first, second)
    return False
