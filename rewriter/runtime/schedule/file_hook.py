"""A hook that hears when the file of a watched module is run as something other than that module.

The import hook goes by modules' names, so it misses that. This one goes by paths, in two places:

- `SourceFileLoader.get_code`, which is called for a file that is loaded under any name, by
  `runpy.run_module` and by `python -m lib.mod`;
- `sys.path_hooks`, which are asked by `runpy.run_path` and by `python lib/mod.py`.

An audit hook would hear of `exec` too. But it cannot be removed, and slows down every `id()`.
"""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from rewriter.runtime.schedule.import_hook import Watcher
from rewriter.runtime.schedule.loader_method import LoaderMethod

# Takes a file's path, the watched modules whose file that may be, and the watched name under which
# the file is being imported, if there is one.
OnFileRun = Callable[[str, list[str], str | None], object]


class FileHook(LoaderMethod):
    """Calls `on_file_run` before a file runs whose path spells a name that `watcher` watches."""

    def __init__(self, watcher: Watcher, on_file_run: OnFileRun) -> None:
        super().__init__("get_code")
        self._watcher = watcher
        self._on_file_run = on_file_run
        # A watched module's path has a file or a folder with one of these names. Few others do.
        self._clues: set[str] = set()

    def start(self, globs: Iterable[str]) -> None:
        """Install both hooks, for the modules with these names or globs. It may be called again."""
        self._clues = {clue for glob in globs for clue in _clues_in_path(glob)}
        self.enter_loader()
        if self._path_hook not in sys.path_hooks:
            sys.path_hooks.append(self._path_hook)  # Last, so that no real folder gets to it.

    def stop(self) -> None:
        """Watch nothing, and remove both hooks."""
        self._clues = set()
        self.leave_loader()
        if self._path_hook in sys.path_hooks:
            # A new list, since another thread may be walking the old one.
            sys.path_hooks = [hook for hook in sys.path_hooks if hook != self._path_hook]

    def modules_at(self, path: str) -> list[str]:
        """The watched modules whose file this may be, judging by its path and by its links."""
        try:
            as_given, without_links = os.path.abspath(path), os.path.realpath(path)
        except OSError:  # The path is relative, and the working directory has been deleted.
            return []
        return self._watched(_possible_names(as_given) + _possible_names(without_links))

    def likely_modules_at(self, path: str) -> list[str]:
        """Like `modules_at`, but quick enough for every import.

        Following links is slow, so it is only done for a file that is named like a watched module.
        """
        folders_and_file = path.split(os.sep)
        if self._clues.isdisjoint(folders_and_file):
            return []
        if folders_and_file[-1] in self._clues or not os.path.isabs(path):
            return self.modules_at(path)
        return self._watched(_possible_names(path))

    def _watched(self, modules: list[str]) -> list[str]:
        return [module for module in dict.fromkeys(modules) if self._watcher.is_watched(module)]

    def __get__(self, loader: Any, loader_class: type) -> Any:
        """What `loader.get_code` gives: the plain method, or one that calls `on_file_run` first."""
        if loader is None:
            return self.as_function(loader_class)
        plain = self.plain_method(loader, loader_class)
        path = str(getattr(loader, "path", ""))
        candidates = self.likely_modules_at(path)
        if not candidates:
            return plain
        # It is no news that a watched module's file is imported under that module's own name.
        imported_as = loader.name if loader.name in self._watcher.running else None
        modules = [module for module in candidates if module != imported_as]
        if not modules:
            return plain

        def get_code(*args: Any, **kwargs: Any) -> Any:
            self._on_file_run(path, modules, imported_as)
            return plain(*args, **kwargs)

        return get_code

    def _path_hook(self, path: object) -> NoReturn:
        """Call `on_file_run` if Python is about to run a watched module's file as a script.

        A script may be a zip file or a folder, so Python first asks `sys.path_hooks` whether they
        can import from its path. An `ImportError` is the answer "no".
        """
        if isinstance(path, str) and (modules := self.modules_at(path)):
            self._on_file_run(path, modules, None)
        raise ImportError("rewriter imports from no path")


def _clues_in_path(glob: str) -> tuple[str, str]:
    """Two names, one of which is in the path of every module that fits a glob.

    They come from the last segment without a star: ("mod", "mod.py") for `lib.mod`, and ("models",
    "models.py") for `lib.models.**`. The first segment never has a star.
    """
    literal_segments = [segment for segment in glob.split(".") if "*" not in segment]
    return literal_segments[-1], f"{literal_segments[-1]}.py"


def _possible_names(path: str) -> list[str]:
    """Each name that the module in a file could have, given the file's absolute path.

    For /a/b/mod.py, and for /a/b/mod/__init__.py, those are "a.b.mod", "b.mod" and "mod".
    """
    if not path.endswith(".py"):
        return []
    without_suffix = path.removesuffix(".py").removesuffix(f"{os.sep}__init__")
    _drive, *segments = without_suffix.split(os.sep)
    return [".".join(segments[start:]) for start in range(len(segments))]
