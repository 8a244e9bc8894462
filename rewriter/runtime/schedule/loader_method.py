"""An object that takes the place of a method of `SourceFileLoader`, the loader of .py files.

A plain function in that place would add a frame to every import, which tracebacks would show, and
which a module's `warnings.warn(..., stacklevel=2)` would name. This object is a descriptor: Python
asks it for the method each time, and it hands out the plain method for a module of no interest.
"""

from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from typing import Any


class LoaderMethod:
    """The base of such descriptors. A subclass's `__get__` chooses what `loader.NAME` gives."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._is_in_loader = False  # Whether the loader's method leads to this object.
        self._replaced: Any = None  # The class's own method, if it had not only inherited one.

    def enter_loader(self) -> None:
        """Take the method's place, unless that has been done."""
        if self._is_in_loader:
            return
        present = vars(SourceFileLoader).get(self._name)
        if present is not self:  # It is, if an interrupt has cut this or `leave_loader` short.
            self._replaced = present
        setattr(SourceFileLoader, self._name, self)
        self._is_in_loader = True

    def leave_loader(self) -> None:
        """Put the method back. If another patcher has wrapped this object since, it has to stay."""
        if vars(SourceFileLoader).get(self._name) is not self:
            return
        self._is_in_loader = False
        if self._replaced is None:
            delattr(SourceFileLoader, self._name)
        else:
            setattr(SourceFileLoader, self._name, self._replaced)

    def plain_method(self, loader: Any, loader_class: type) -> Any:
        """The bound method that a loader would have without this object."""
        if self._replaced is not None:
            return self._replaced.__get__(loader, loader_class)
        return getattr(super(SourceFileLoader, loader), self._name)

    def as_function(self, loader_class: type) -> Callable[..., Any]:
        """What the class itself gives, as for `SourceFileLoader.exec_module(loader, module)`."""

        def method(loader: Any, *args: Any, **kwargs: Any) -> Any:
            return self.__get__(loader, loader_class)(*args, **kwargs)

        return method

    def __get__(self, loader: Any, loader_class: type) -> Any:
        raise NotImplementedError
