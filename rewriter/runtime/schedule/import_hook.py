"""An import hook that calls back when a watched module has run, before its importer goes on."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, cast

from rewriter.runtime.schedule.loader_method import LoaderMethod

# Takes a module's name, and `{name: module}` if `sys.modules` does not list the module, else `{}`.
OnLoaded = Callable[[str, dict[str, ModuleType]], object]


class Watcher(LoaderMethod):
    """Calls `on_loaded` after a watched module has run. It hooks into imports in two ways.

    It is a finder in `sys.meta_path`, which works whatever loader an import uses. It is also a
    descriptor in the place of `SourceFileLoader.exec_module`, for the modules that this finder is
    not asked about: those that are run from a path, or found by an earlier finder.
    """

    def __init__(self, on_loaded: OnLoaded) -> None:
        super().__init__("exec_module")
        self.on_loaded = on_loaded
        self.running: set[str] = set()  # Watched modules whose bodies are being run.
        self.is_watched: Callable[[str], bool] = _never  # It takes a module's name.

    def start(self, is_watched: Callable[[str], bool]) -> None:
        """Install both hooks, and watch the modules whose names `is_watched` accepts.

        Calling it again replaces `is_watched`, and moves this finder back to the front of
        `sys.meta_path`.
        """
        self.is_watched = is_watched
        _set_finders([self, *self._other_finders()])
        self.enter_loader()

    def stop(self) -> None:
        """Watch nothing, and remove both hooks."""
        self.is_watched = _never
        _set_finders(self._other_finders())
        self.leave_loader()

    def _other_finders(self) -> list[Any]:
        return [finder for finder in sys.meta_path if finder is not self]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """For a watched module, the spec from the later finders, with its loader wrapped.

        This is the protocol of `sys.meta_path`, in which None passes the module on to the next
        finder.
        """
        finders: list[Any] = sys.meta_path
        if not self.is_watched(name) or self not in finders:
            return None
        for finder in finders[finders.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _WatchedLoader(spec.loader, self)
                return cast(ModuleSpec, spec)
        return None

    def __get__(self, loader: Any, loader_class: type) -> Any:
        """What `loader.exec_module` gives: the plain method, wrapped if the module is watched.

        Python calls this since this object has that method's place in `SourceFileLoader`. `loader`
        is None if the method is read from the class. The wrapped method calls `on_loaded` too.
        """
        if loader is None:
            return self.as_function(loader_class)
        plain = self.plain_method(loader, loader_class)
        name = getattr(loader, "name", None)
        is_watched = isinstance(name, str) and self.is_watched(name)
        # A module in `running` came through our finder, and `_WatchedLoader` has called `run`.
        if is_watched and name not in self.running:
            return partial(self.run, plain)
        # Other modules get the plain method, or their warnings would name a frame of ours.
        return plain

    def run(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        """Run a module's body with `execute`, a loader's `exec_module`. Then call `on_loaded`."""
        name = module.__name__
        # A module that is run from a path may not be in `sys.modules`. Look before it runs, since
        # a module may replace or remove its own entry there.
        was_listed = sys.modules.get(name) is module
        self.running.add(name)
        try:
            execute(module)
        finally:
            self.running.discard(name)
        # Other threads wait for the module's import lock, so none can call stock code meanwhile.
        if not was_listed:
            self.on_loaded(name, {name: module})  # Nothing else could find it by its name.
        elif name in sys.modules:
            self.on_loaded(name, {})


def _never(module: str) -> bool:
    return False


def _set_finders(finders: list[Any]) -> None:
    if finders != sys.meta_path:
        sys.meta_path = finders  # A new list, since another thread may be walking the old one.


class _WatchedLoader:
    """Wraps a loader to run its module through `Watcher.run`. The module keeps the real loader."""

    def __init__(self, inner: Any, watcher: Watcher) -> None:
        self._inner = inner
        self._watcher = watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: ModuleType) -> None:
        """Give the module its real loader back, and run it by way of the watcher."""
        spec: Any = module.__spec__
        if spec and spec.loader is self:
            module.__loader__ = spec.loader = self._inner
        self._watcher.run(self._execute, module)

    def _execute(self, module: ModuleType) -> None:
        """Run a module's body with the real loader.

        This method exists to delay the lookup of `exec_module` until the module is in
        `Watcher.running`. Any earlier, `Watcher.__get__` would wrap it too, and report it twice.
        """
        self._inner.exec_module(module)
