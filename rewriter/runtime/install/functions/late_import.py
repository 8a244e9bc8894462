"""A wrapper or replacement that is named by a string, and imported at its first call."""

import importlib
from types import ModuleType
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import Target
from rewriter.runtime.install import class_cell, pickled_names

__name__ = pickled_names.adopt(__name__)


class Late(ModuleType):
    """Imports a function when its attribute `loaded` is first read, and keeps it there.

    It is a module, since `torch.compile` would trace into the `__getattr__` of any other object.
    """

    def __init__(self, target: Target, owner: type | None) -> None:
        """`owner` is the class that a `super()` in the function is to mean."""
        super().__init__(str(target))
        self.target = target
        self.owner = owner

    def __getattr__(self, name: str) -> Any:
        """Import the function at the first read of `loaded`. Later reads find it in `__dict__`."""
        if name != "loaded":
            raise AttributeError(name)
        function = _import_function(self.target)
        if self.owner:
            function = class_cell.with_class(function, self.owner)
        self.loaded = function
        return function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.loaded(*args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        return Late, (self.target, self.owner)


def _import_function(target: Target) -> Any:
    """Import the function that a target names. Any failure is raised as a `DriftError`."""
    try:
        found: Any = importlib.import_module(target.module)
        for name in target.qualname.split("."):
            container = found
            found = getattr(container, name)
    except Exception as error:
        raise DriftError(f"{target} cannot be imported: {type(error).__name__}: {error}") from error
    is_class_method = isinstance(container, type) and getattr(found, "__self__", None) is container
    # Unbind a class method, so that the redirected call's first argument becomes its `cls`.
    return found.__func__ if is_class_method else found
