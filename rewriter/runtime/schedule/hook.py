"""Calls back when a watched module has run, before whoever loaded it goes on."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any, cast


class Watcher:
    """It is a finder, for any loader that an import leads to.

    It is also `SourceFileLoader.exec_module`, for what no finder hears of: a module that is run
    from a path, or that an import hook in front of this one has found.
    """

    def __init__(self, loaded: Callable[[str, dict[str, ModuleType]], object]) -> None:
        """`loaded` takes the module's name, and the module if `sys.modules` does not list it."""
        self.loaded = loaded
        self.watches: Callable[[str], object] | None = None
        self.running: set[str] = set()  # Modules for which the call back is still to come.
        self._hidden: Any = None  # The `exec_module` that the loader's class had of its own.
        self._is_placed = False

    def watch(self, watches: Callable[[str], object] | None) -> None:
        """Take the first place among the finders, or with None leave them."""
        self.watches = watches
        others = [finder for finder in sys.meta_path if finder is not self]
        finders = [self, *others] if watches else others
        if finders != sys.meta_path:
            sys.meta_path = finders  # A new list, since another thread may be walking the old one.
        loader: Any = SourceFileLoader
        own = vars(loader).get("exec_module")
        if watches and not self._is_placed:
            self._hidden, loader.exec_module, self._is_placed = own, self, True
        elif not watches and own is self:  # Another patcher that is in front still calls this.
            loader.exec_module, self._is_placed = self._hidden, False
            if self._hidden is None:
                del loader.exec_module

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.watches or not self.watches(name):
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self)
                return spec  # type: ignore[no-any-return]
        return None

    def __get__(self, loader: Any, owner: type) -> Any:
        """Other modules get the plain method: their warnings would name a frame of ours."""
        if loader is None:
            return lambda loader, module: self.__get__(loader, owner)(module)
        inherited: Any = super(SourceFileLoader, cast(SourceFileLoader, loader))
        plain = self._hidden.__get__(loader, owner) if self._hidden else inherited.exec_module
        name = getattr(loader, "name", None)
        is_watched = isinstance(name, str) and self.watches and self.watches(name)
        return partial(self.run, plain) if is_watched and name not in self.running else plain

    def run(self, execute: Callable[[ModuleType], None], module: ModuleType) -> None:
        name = module.__name__
        # One that is listed may put another object in its place while it runs.
        unlisted = {} if sys.modules.get(name) is module else {name: module}
        self.running.add(name)
        try:
            execute(module)
        finally:
            self.running.discard(name)
        # Other threads wait for the module's import lock, so none can call stock code meanwhile.
        if unlisted or name in sys.modules:
            self.loaded(name, unlisted)


class _Loader:
    def __init__(self, inner: Any, watcher: Watcher) -> None:
        self._inner, self._watcher = inner, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ and module.__spec__.loader is self:  # type: ignore[comparison-overlap]
            module.__loader__ = module.__spec__.loader = self._inner
        self._watcher.run(lambda module: self._inner.exec_module(module), module)
