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

    No hook can be added to an import that has begun. But Python ends it with the statement
    `spec._initializing = False`. So the spec's class is changed to a subclass whose `__setattr__`
    notices that assignment, changes the class back, and calls `callback`.
    """
    previous_class: Any = type(spec)

    def set_attribute(self: Any, name: str, value: object) -> None:
        """The subclass's `__setattr__`. At the end of the import it also calls back, once."""
        is_end_of_import = name == "_initializing" and not value
        if not is_end_of_import:
            previous_class.__setattr__(self, name, value)
            return
        object.__setattr__(self, "__class__", previous_class)
        try:
            # If an earlier `on_return` has made `previous_class`, this runs its callback too.
            setattr(self, name, value)
        finally:
            callback()

    # An object can change its class only to one with the same layout, hence no new slots.
    body = {"__setattr__": set_attribute, "__slots__": ()}
    listening_class = type(previous_class.__name__, (previous_class,), body)
    spec.__class__ = listening_class


@contextmanager
def as_if_returned(module: str | None) -> Iterator[None]:
    """Make `package.module` an attribute of its package early, before its import has returned.

    Python sets that attribute only afterwards, but new code that spells `package.module` needs it
    now. If the block raises, the import fails too, so the attribute is removed again. With None,
    this does nothing.
    """
    package_name, _, attribute = (module or "").rpartition(".")
    package = sys.modules.get(package_name)
    is_in_a_package = isinstance(package, ModuleType)
    if not is_in_a_package or module not in sys.modules or attribute in vars(package):
        yield  # There is no attribute to set, or its name is taken.
        return
    vars(package)[attribute] = sys.modules[module]
    try:
        yield
    except BaseException:
        vars(package).pop(attribute, None)
        raise
