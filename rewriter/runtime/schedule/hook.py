"""An import hook that calls back when a watched module has run, before the import returns."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class Watcher:
    def __init__(self, loaded: Callable[[str], object]) -> None:
        self.loaded = loaded
        self.watches: Callable[[str], object] = lambda name: False
        self.running: set[str] = set()  # Modules for which the call back is still to come.

    def watch(self, watches: Callable[[str], object] | None) -> None:
        """Take the first place among the finders, or with None leave them."""
        others = [finder for finder in sys.meta_path if finder is not self]
        self.watches = watches or (lambda name: False)
        finders = [self, *others] if watches else others
        if finders != sys.meta_path:
            sys.meta_path = finders  # A new list, since another thread may be walking the old one.

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not self.watches(name):
            return None
        finders: list[Any] = sys.meta_path
        for finder in finders[finders.index(self) + 1 :] if self in finders else ():
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader, self)
                return spec  # type: ignore[no-any-return]
        return None


class _Loader:
    def __init__(self, inner: Any, watcher: Watcher) -> None:
        self._inner, self._watcher = inner, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        if module.__spec__ and module.__spec__.loader is self:  # type: ignore[comparison-overlap]
            module.__loader__ = module.__spec__.loader = self._inner
        self._watcher.running.add(name)
        try:
            self._inner.exec_module(module)
        finally:
            self._watcher.running.discard(name)
        # Other threads wait for the module's import lock, so none can call stock code meanwhile.
        if name in sys.modules:
            self._watcher.loaded(name)
