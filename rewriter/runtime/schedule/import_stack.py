"""The imports that this thread is in the middle of, and how to hear when one returns."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any


def is_initializing(spec: object) -> bool:
    """Whether the import system has begun to run the module with this spec, and not finished."""
    return bool(getattr(spec, "_initializing", False))


def unfinished_imports() -> list[ModuleSpec]:
    """The specs of the modules that this thread is in the middle of importing, outermost last."""
    specs = []
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_name == "<module>":
            spec = frame.f_globals.get("__spec__")
            if isinstance(spec, ModuleSpec) and is_initializing(spec):
                specs.append(spec)
        frame = frame.f_back
    return specs


def on_return(spec: ModuleSpec, callback: Callable[[], object]) -> None:
    """Call back once a module has run or has failed, before its importer goes on.

    No hook can be added to an import that has begun. But it ends with `spec._initializing = False`,
    so the spec gets a subclass that notices that assignment.
    """
    previous_class: Any = type(spec)

    def __setattr__(self: Any, name: str, value: object) -> None:
        is_returning = name == "_initializing" and not value
        if not is_returning:
            previous_class.__setattr__(self, name, value)
            return
        object.__setattr__(self, "__class__", previous_class)
        try:
            setattr(self, name, value)  # The previous class may be from another `on_return`.
        finally:
            callback()

    # An object can change its class only to one with the same layout, hence no new slots.
    body = {"__setattr__": __setattr__, "__slots__": ()}
    spec.__class__ = type(previous_class.__name__, (previous_class,), body)


@contextmanager
def as_if_returned(module: str | None) -> Iterator[None]:
    """Make `package.module` an attribute of its package early, before its import has returned.

    Python sets that attribute only afterwards, but new code that spells `package.module` needs it
    now. If the block raises, the import fails too, so the attribute is removed again. With None,
    this does nothing.
    """
    package_name, _, attribute = (module or "").rpartition(".")
    package = sys.modules.get(package_name)
    # There is nothing to do without a package, without the module, or if the name is taken.
    if (
        not isinstance(package, ModuleType)
        or module not in sys.modules
        or attribute in vars(package)
    ):
        yield
        return
    vars(package)[attribute] = sys.modules[module]
    try:
        yield
    except BaseException:
        vars(package).pop(attribute, None)
        raise
