"""The place in a live object that a binding stands for: an attribute, or a table's entry."""

import abc
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType, ModuleType
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import Live, Target
from rewriter.runtime.install import decorators

ABSENT: Any = object()  # What is read from a slot that has no value.
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE.


class Attribute:
    """An attribute of a module or of any object. The other kinds of slot derive from it."""

    def __init__(self, target: Target, container: Any, key: Any) -> None:
        self.target = target
        self.container = container
        self.key = key

    def __eq__(self, other: Any) -> bool:
        if type(other) is not type(self):
            return False
        return other.container is self.container and other.key == self.key

    def __hash__(self) -> int:
        return id(self.container)

    def read(self) -> Any:
        try:
            return getattr(self.container, self.key, ABSENT)
        except Exception as error:
            raise _drift(f"{self.target} cannot be read", error) from error

    def holds(self, value: object) -> bool:
        """Whether this value is still here."""
        present = self.read()
        # `Live` compares by identity, but counts objects that one line made twice as the same.
        if Live(present) == Live(value):
            return True
        # Where each reading makes a new object nobody can tell, and we assume that it is.
        return present is not ABSENT and Live(present) != Live(self.read())

    def siblings(self) -> Iterable[str]:
        return dir(self.container)

    def check(self) -> None:
        """Raise `DriftError` if it is plain beforehand that nothing can be put here."""
        kind = type(self.container)
        # An offset of 0 means that instances have no `__dict__`. They may still take the name
        # through `__slots__` or a property, which the class would show.
        if not kind.__dictoffset__ and not hasattr(kind, self.key):
            raise DriftError(
                f"{self.target.container} is a {kind.__name__} without a __dict__, "
                f"so it can have no attribute {self.key}"
            )

    def write(self, value: object) -> Callable[[], None]:
        """Put a value here and return a function that takes it back, or raise `DriftError`."""
        old = self.read()
        times_before = self._times_key_is_stored()
        try:
            self._set(value)
        except Exception as error:
            raise _drift(f"{self.target} is read-only, or refuses this value", error) from error
        # The old value may still lie behind a new entry, in a base class or in a shared table.
        has_new_entry = self._times_key_is_stored() > times_before

        def take_back() -> None:
            try:
                if old is ABSENT or has_new_entry:
                    self._delete()
                else:
                    self._set(old)
            except Exception as error:
                raise _drift(f"{self.target} cannot be put back", error) from error

        present = self.read()
        # A container may accept a write in silence, and go on reading from somewhere else.
        is_unchanged = present is old and Live(old) != Live(value)
        if present is ABSENT or is_unchanged:
            if self._times_key_is_stored() > times_before:
                take_back()
            raise DriftError(
                f"{self.target} takes a new value, but does not give it back: "
                f"target the table that {type(self.container).__name__} really reads"
            )
        return take_back

    def _times_key_is_stored(self) -> int:
        """In how many of the container's own dicts the key stands. A write may add it to one."""
        return 1 if self.key in decorators.namespace_of(self.container) else 0

    def _set(self, value: object) -> None:
        setattr(self.container, self.key, value)

    def _delete(self) -> None:
        delattr(self.container, self.key)


class ClassAttribute(Attribute):
    """Its value is what a class's body would hold: a `classmethod`, and not a bound method."""

    def read(self) -> Any:
        for base in self.container.__mro__:
            if self.key in vars(base):
                return vars(base)[self.key]
        return ABSENT

    def check(self) -> None:
        if self.container.__flags__ & _IMMUTABLE_TYPE:
            raise DriftError(f"{self.target.container} is a class written in C, and is read-only")

    def _times_key_is_stored(self) -> int:
        return 1 if self.key in vars(self.container) else 0

    def _set(self, value: object) -> None:
        super()._set(value)
        abc.update_abstractmethods(self.container)

    def _delete(self) -> None:
        super()._delete()
        abc.update_abstractmethods(self.container)


class TableEntry(Attribute):
    """An entry of a dict, or of any other object that takes `table[key] = value`."""

    def __init__(self, target: Target, container: Any, key: Any) -> None:
        super().__init__(target, container, key)
        # A subclass of `dict` may give something else than it stores, which undo must not write
        # back. So its storage is read directly, unless it has this key from somewhere else.
        self._reads_storage = False
        if isinstance(container, dict):
            self._reads_storage = dict.__contains__(container, key) or key not in container

    def read(self) -> Any:
        """The entry's value, or `ABSENT`. Raises `DriftError` if the table cannot be read."""
        table = self.container
        if not hasattr(type(table), "__getitem__"):
            self.check()  # For its plainer message, that this is no table.
        try:
            # Looking up a missing key would add it to a `defaultdict`.
            if isinstance(table, Mapping) and self.key not in table:
                return ABSENT
            if self._reads_storage:
                return dict.get(self.container, self.key, ABSENT)
            return table[self.key]
        except LookupError:
            return ABSENT
        except Exception as error:
            raise _drift(f"{self.target} cannot be read", error) from error

    def siblings(self) -> Iterable[str]:
        if type(self.container) is not dict:
            return []  # Listing any other table would run its code.
        return [repr(key) for key in self.container]

    def check(self) -> None:
        kind = type(self.container)
        if not hasattr(kind, "__setitem__"):
            what = "a read-only table" if hasattr(kind, "__getitem__") else "no table"
            raise DriftError(
                f"{self.target.container} is a {kind.__name__}, which is {what}: assign() a new one"
            )

    @property
    def has_own_code(self) -> bool:
        """Whether Python code of the table's decides where an entry goes, or what it gives."""
        kind = type(self.container)
        return type(kind.__setitem__) is FunctionType or type(kind.__getitem__) is FunctionType

    def _times_key_is_stored(self) -> int:
        """In how many dicts the key stands: the table, and those that it holds and may write to."""
        tables = [self.container, *decorators.namespace_of(self.container).values()]
        if isinstance(self.container, Mapping):
            tables += getattr(self.container, "maps", ())  # Those of a `ChainMap`.
        dicts = [table for table in tables if isinstance(table, dict)]
        return sum(1 for table in dicts if dict.__contains__(table, self.key))

    def _set(self, value: object) -> None:
        self.container[self.key] = value

    def _delete(self) -> None:
        del self.container[self.key]


def resolve(module: ModuleType, target: Target) -> Attribute:
    """The slot that a target names in a loaded module. Raises if its container is not there."""
    container = _value_at(module, target.container, target)
    if target.key is not None:
        if target.key.is_name:  # As in `TABLE[SomeClass]`, where the module defines the key.
            key = _value_at(module, target.key.code, target)
        else:
            key = eval(target.key.code, {})  # A literal, as `Target.parse` has made sure.
        try:
            return TableEntry(target, container, key)
        except Exception as error:
            raise _drift(f"{target} cannot be read", error) from error
    name = _mangled(container, target.qualname.rpartition(".")[2])
    if isinstance(container, type):
        return ClassAttribute(target, container, name)
    return Attribute(target, container, name)


def _value_at(module: ModuleType, dotted: str, target: Target) -> Any:
    """What a dotted name means in the target's module. The empty name means the module."""
    if not dotted:
        return module
    value: object = module
    try:
        for name in dotted.split("."):
            value = getattr(value, _mangled(value, name))
    except AttributeError:
        raise DriftError(f"{target.module} has no {dotted}") from None
    except Exception as error:
        raise _drift(f"{target.module}:{dotted} cannot be read", error) from error
    return value


def _mangled(container: object, name: str) -> str:
    """The name that Python stores an attribute under: `_A__x` for `__x` in the class `A`."""
    if isinstance(container, type) and name.startswith("__") and not name.endswith("__"):
        return f"_{container.__name__.lstrip('_')}{name}"
    return name


def _drift(what: str, cause: Exception) -> DriftError:
    return DriftError(f"{what}: {type(cause).__name__}: {cause}")
