"""The imports that this thread is in the middle of, and how to hear when one returns."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any


def imports() -> list[ModuleSpec]:
    """The modules whose bodies are running, the outermost last."""
    found = []
    frame: FrameType | None = sys._getframe()
    while frame:
        spec = frame.f_globals.get("__spec__") if frame.f_code.co_name == "<module>" else None
        if isinstance(spec, ModuleSpec) and getattr(spec, "_initializing", False):
            found.append(spec)
        frame = frame.f_back
    return found


def on_return(spec: Any, callback: Callable[[], object]) -> None:
    """Call back once that module has run, or has failed, before its importer goes on.

    No hook can be added to an import that has begun. But it ends by clearing this flag.
    """
    kind: Any = type(spec)

    def __setattr__(self: Any, name: str, value: object) -> None:
        if name != "_initializing" or value:
            kind.__setattr__(self, name, value)
            return
        object.__setattr__(self, "__class__", kind)
        try:
            setattr(self, name, value)  # To those who asked earlier.
        finally:
            callback()

    spec.__class__ = type(kind.__name__, (kind,), {"__setattr__": __setattr__, "__slots__": ()})


@contextmanager
def as_if_returned(modules: Iterable[str | None]) -> Iterator[None]:
    """A package gets a module as its attribute only when the import returns. New code needs it."""
    lent = []
    for name in filter(None, modules):
        above, _, last = name.rpartition(".")
        package = sys.modules.get(above)
        if isinstance(package, ModuleType) and name in sys.modules and last not in vars(package):
            vars(package)[last] = sys.modules[name]
            lent.append((vars(package), last))
    try:
        yield
    except BaseException:  # The import fails too, and must leave nothing behind.
        for namespace, last in lent:
            namespace.pop(last, None)
        raise
