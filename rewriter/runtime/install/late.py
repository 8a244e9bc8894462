"""A function that is named by a string, and imported at its first call."""

import importlib
from types import ModuleType
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import Target
from rewriter.runtime.install import inheriting


class Late(ModuleType):
    """`loaded` is the function. `torch.compile` would trace the import, were this no module."""

    def __init__(self, target: Target, owner: type | None) -> None:
        super().__init__(str(target))
        self.target, self.owner = target, owner

    def __getattr__(self, name: str) -> Any:
        if name != "loaded":
            raise AttributeError(name)
        try:
            found: Any = importlib.import_module(self.target.module)
            for part in self.target.qualname.split("."):
                holder, found = found, getattr(found, part)
        except Exception as error:
            said = f"{type(error).__name__}: {error}"
            raise DriftError(f"{self.target} cannot be imported: {said}") from error
        if isinstance(holder, type) and getattr(found, "__self__", None) is holder:
            found = found.__func__  # A class method takes `cls`, as its source says.
        self.loaded = inheriting.with_class(found, self.owner) if self.owner else found
        return self.loaded

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.loaded(*args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        return Late, (self.target, self.owner)
