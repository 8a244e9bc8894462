"""The place in a live object that a binding stands for: an attribute, or a table's entry."""

import abc
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import Live, Target
from rewriter.runtime.install import decorators

ABSENT: Any = object()  # What is read from a slot that has no value.
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE.


class Attribute:
    """An attribute of a module or of any object. The other kinds of slot derive from it.

    All of them implement the protocol `registry.Slot`.
    """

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
        """The attribute's value, or `ABSENT`. Raises `DriftError` if reading it fails."""
        try:
            return getattr(self.container, self.key, ABSENT)
        except Exception as error:
            raise _drift_error(f"{self.target} cannot be read", error) from error

    def holds(self, value: object) -> bool:
        """Whether the slot still has this value. True also where that cannot be told."""
        present = self.read()
        # `Live` compares by identity, but counts objects that one line made twice as the same.
        if Live(present) == Live(value):
            return True
        if present is ABSENT:
            return False
        # If two reads differ, as when a property makes a new object each time, nobody can tell.
        # Then assume that the value is still there.
        return Live(present) != Live(self.read())

    def siblings(self) -> Iterable[str]:
        return dir(self.container)

    def check(self) -> None:
        """Raise `DriftError` if the container's type shows that it cannot take the attribute."""
        kind = type(self.container)
        if kind.__dictoffset__ != 0:
            return  # Instances have a `__dict__`, which takes any name.
        # Without one, the class has to declare the name, in `__slots__` or as a property.
        if not hasattr(kind, self.key):
            raise DriftError(
                f"{self.target.container} is a {kind.__name__} without a __dict__, "
                f"so it can have no attribute {self.key}"
            )

    def restorer(self) -> Callable[[], None]:
        """A function that makes the slot as it is now, or raises `DriftError` if it cannot.

        It looks at the slot first, so it is right after any number of writes, also none.
        """
        return partial(self._put_back, self.read(), self._times_key_is_stored())

    def _put_back(self, old: object, times_stored_then: int) -> None:
        """Make the slot as it was when it had the value `old`, which may be `ABSENT`.

        Writing `old` again is not always right. If `Model.rate` was inherited from `Base`, a write
        has added an entry to `Model`, and deleting that entry brings the old value back. That case
        shows in `times_stored_then`, which is what `_times_key_is_stored` gave before the write.
        """
        times_stored_now = self._times_key_is_stored()
        has_new_entry = times_stored_now > times_stored_then
        is_changed = times_stored_now != times_stored_then or self.read() is not old
        try:
            if has_new_entry or (is_changed and old is ABSENT):
                self._delete()
            elif is_changed:
                self._set(old)
            self._refresh_container()
        except Exception as error:
            raise _drift_error(f"{self.target} cannot be put back", error) from error

    def write(self, value: object) -> None:
        """Put a value in the slot.

        Raises `DriftError` if the container refuses the value, or accepts it without effect. The
        caller then puts right what may have been stored, with a `restorer` from before.
        """
        old = self.read()
        try:
            self._set(value)
            self._refresh_container()
        except Exception as error:
            raise _drift_error(
                f"{self.target} is read-only, or refuses this value", error
            ) from error
        present = self.read()
        # A container may accept a write in silence, and go on reading from somewhere else.
        is_unchanged = present is old and Live(old) != Live(value)
        if present is ABSENT or is_unchanged:
            raise DriftError(
                f"{self.target} takes a new value, but does not give it back: "
                f"target the table that {type(self.container).__name__} really reads"
            )

    def _times_key_is_stored(self) -> int:
        """1 if the key is in the container's own `__dict__`, and else 0.

        `restorer` compares two counts, to see whether a write has added an entry. It is a count
        since a `TableEntry` looks in several dicts.
        """
        return 1 if self.key in decorators.namespace_of(self.container) else 0

    def _set(self, value: object) -> None:
        setattr(self.container, self.key, value)

    def _delete(self) -> None:
        delattr(self.container, self.key)

    def _refresh_container(self) -> None:
        """Update what the container derives from its attributes. Only a class has any such."""


class ClassAttribute(Attribute):
    """An attribute of a class. It reads the raw value: a `classmethod`, and not a bound method."""

    def read(self) -> Any:
        for base in self.container.__mro__:
            value = vars(base).get(self.key, ABSENT)  # In one step: another thread may delete it.
            if value is not ABSENT:
                return value
        return ABSENT

    def check(self) -> None:
        if self.container.__flags__ & _IMMUTABLE_TYPE:
            raise DriftError(f"{self.target.container} is a class written in C, and is read-only")

    def _times_key_is_stored(self) -> int:
        return 1 if self.key in vars(self.container) else 0

    def _refresh_container(self) -> None:
        abc.update_abstractmethods(self.container)


class TableEntry(Attribute):
    """An entry of a dict, or of any other object that takes `table[key] = value`."""

    def __init__(self, target: Target, container: Any, key: Any) -> None:
        super().__init__(target, container, key)
        # A subclass of `dict` may convert values in `__getitem__`, and undo must write back the
        # stored value. So such a table is read with `dict.get`, unless it claims to have the key
        # without storing it, as a lazy mapping does.
        self._reads_storage = False
        if isinstance(container, dict):
            is_stored = dict.__contains__(container, key)
            self._reads_storage = is_stored or key not in container

    def read(self) -> Any:
        """The entry's value, or `ABSENT`. Raises `DriftError` if the table cannot be read."""
        table = self.container
        if not hasattr(type(table), "__getitem__"):
            self.check()  # Raises "... is no table", which is plainer than the error below.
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
            raise _drift_error(f"{self.target} cannot be read", error) from error

    def siblings(self) -> Iterable[str]:
        if type(self.container) is not dict:
            return []  # Listing any other table would run its code.
        return [repr(key) for key in self.container.copy()]  # Another thread may add one.

    def check(self) -> None:
        """Raise `DriftError` if the container does not support `table[key] = value`."""
        kind = type(self.container)
        if not hasattr(kind, "__setitem__"):
            what = "a read-only table" if hasattr(kind, "__getitem__") else "no table"
            raise DriftError(
                f"{self.target.container} is a {kind.__name__}, which is {what}: assign() a new one"
            )

    @property
    def has_own_code(self) -> bool:
        """Whether the table's `__setitem__` or `__getitem__` is written in Python."""
        kind = type(self.container)
        return type(kind.__setitem__) is FunctionType or type(kind.__getitem__) is FunctionType

    def _times_key_is_stored(self) -> int:
        """How many dicts have the key, of the table itself and those that it may write to.

        A registry may read from a shared dict, and write to a second dict among its attributes. If
        a write raises this count, it has added an entry that hides the old one, and undo deletes
        that.
        """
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
    """The slot that a target names in a loaded module. Raises `DriftError` without a container.

    `lib:TABLE["key"]` gives a `TableEntry`, `lib:Model.rate` a `ClassAttribute`, and `lib:LIMIT` an
    `Attribute` of the module.
    """
    container = _value_at(module, target.container, target)
    if target.key is not None:
        if target.key.is_name:  # As in `TABLE[SomeClass]`, where the module defines the key.
            key = _value_at(module, target.key.code, target)
        else:
            key = eval(target.key.code, {})  # A literal, as `Target.parse` has made sure.
        try:
            return TableEntry(target, container, key)
        except Exception as error:
            raise _drift_error(f"{target} cannot be read", error) from error
    name = _mangled(container, target.qualname.rpartition(".")[2])
    if isinstance(container, type):
        return ClassAttribute(target, container, name)
    return Attribute(target, container, name)


def _value_at(module: ModuleType, dotted: str, target: Target) -> Any:
    """The value of a dotted name in a module, or the module itself for the empty name.

    Raises `DriftError` if there is no such value. `target` serves only for the message.
    """
    if not dotted:
        return module
    value: object = module
    try:
        for name in dotted.split("."):
            value = getattr(value, _mangled(value, name))
    except AttributeError:
        raise DriftError(f"{target.module} has no {dotted}") from None
    except Exception as error:
        raise _drift_error(f"{target.module}:{dotted} cannot be read", error) from error
    return value


def _mangled(container: object, name: str) -> str:
    """The name that Python stores an attribute under: `_A__x` for `__x` in the class `A`."""
    if isinstance(container, type) and name.startswith("__") and not name.endswith("__"):
        return f"_{container.__name__.lstrip('_')}{name}"
    return name


def _drift_error(what: str, cause: Exception) -> DriftError:
    return DriftError(f"{what}: {type(cause).__name__}: {cause}")
