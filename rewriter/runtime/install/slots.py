"""The place in a live object that a name or a table's entry stands for."""

import abc
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any

from rewriter.errors import DriftError
from rewriter.model import Live, Target
from rewriter.runtime.install import unwrapping

ABSENT: Any = object()
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE.


class Slot:
    """An attribute of a module or of any object."""

    def __init__(self, target: Target, holder: Any, key: Any) -> None:
        self.target, self.holder, self.key = target, holder, key

    def __eq__(self, other: Any) -> bool:
        return type(other) is type(self) and other.holder is self.holder and other.key == self.key

    def __hash__(self) -> int:
        return id(self.holder)

    def read(self) -> Any:
        try:
            return getattr(self.holder, self.key, ABSENT)
        except Exception as error:
            raise _failure(f"{self.target} cannot be read", error) from error

    def holds(self, value: object) -> bool:
        """True also if it makes a new object at each reading, so that nobody can tell."""
        now = self.read()
        return Live(now) == Live(value) or (now is not ABSENT and Live(now) != Live(self.read()))

    def siblings(self) -> Iterable[str]:
        return dir(self.holder)

    def check(self) -> None:
        """Raise `DriftError` if it is plain beforehand that nothing can be put here."""
        kind = type(self.holder)
        if not kind.__dictoffset__ and not hasattr(kind, self.key):
            what = f"{self.target.container} is a {kind.__name__} without a __dict__"
            raise DriftError(f"{what}, so it can have no attribute {self.key}")

    def write(self, value: object) -> Callable[[], None]:
        """Put a value here, or raise and change nothing. Gives what takes it back."""
        old, owned = self.read(), self._owned()
        try:
            self._set(value)
        except Exception as error:
            raise _failure(f"{self.target} is read-only, or refuses this value", error) from error
        # The old value may still lie behind the new, in a base class or in a shared table.
        is_laid_over = old is ABSENT or self._owned() > owned

        def take_back() -> None:
            try:
                self._delete() if is_laid_over else self._set(old)
            except Exception as error:
                raise _failure(f"{self.target} cannot be put back", error) from error

        if (now := self.read()) is ABSENT or (now is old and Live(old) != Live(value)):
            if self._owned() > owned:
                take_back()
            raise DriftError(
                f"{self.target} takes a new value, but does not give it back: "
                f"target the table that {type(self.holder).__name__} really reads"
            )
        return take_back

    def _owned(self) -> int:
        """In how many of the holder's own tables it stands."""
        return self.key in unwrapping.namespace_of(self.holder)

    def _set(self, value: object) -> None:
        setattr(self.holder, self.key, value)

    def _delete(self) -> None:
        delattr(self.holder, self.key)


class InClass(Slot):
    """Its value is what a class's body would hold: a `classmethod`, and no bound method."""

    def read(self) -> Any:
        tables = (vars(each) for each in self.holder.__mro__)
        return next((table[self.key] for table in tables if self.key in table), ABSENT)

    def check(self) -> None:
        if self.holder.__flags__ & _IMMUTABLE_TYPE:
            raise DriftError(f"{self.target.container} is a class written in C, and is read-only")

    def _owned(self) -> int:
        return self.key in vars(self.holder)

    def _set(self, value: object) -> None:
        super()._set(value)
        abc.update_abstractmethods(self.holder)

    def _delete(self) -> None:
        super()._delete()
        abc.update_abstractmethods(self.holder)


class InTable(Slot):
    def __init__(self, target: Target, holder: Any, key: Any) -> None:
        super().__init__(target, holder, key)
        # A subclass of `dict` may give something else than it holds, which undo must not store.
        self.is_stored = isinstance(holder, dict) and dict.__contains__(holder, key)
        self.is_stored = self.is_stored or (isinstance(holder, dict) and key not in holder)

    def read(self) -> Any:
        if not hasattr(type(self.holder), "__getitem__"):
            self.check()
        try:
            # Looking up a missing key would add it to a `defaultdict`.
            is_absent = isinstance(self.holder, Mapping) and self.key not in self.holder
            if not is_absent and self.is_stored:
                return dict.get(self.holder, self.key, ABSENT)
            return ABSENT if is_absent else self.holder[self.key]
        except LookupError:
            return ABSENT
        except Exception as error:
            raise _failure(f"{self.target} cannot be read", error) from error

    def siblings(self) -> Iterable[str]:
        return map(repr, self.holder if type(self.holder) is dict else ())

    def check(self) -> None:
        kind = type(self.holder)
        if not hasattr(kind, "__setitem__"):
            what = "a read-only table" if hasattr(kind, "__getitem__") else "no table"
            raise DriftError(
                f"{self.target.container} is a {kind.__name__}, which is {what}: assign() a new one"
            )

    @property
    def is_indirect(self) -> bool:
        """Whether the table's own code decides where an entry goes, or what it gives."""
        kind = type(self.holder)
        return FunctionType in (type(kind.__setitem__), type(kind.__getitem__))

    def _owned(self) -> int:
        tables = [self.holder, *unwrapping.namespace_of(self.holder).values()]
        tables += getattr(self.holder, "maps", ()) if isinstance(self.holder, Mapping) else ()
        return sum(dict.__contains__(each, self.key) for each in tables if isinstance(each, dict))

    def _set(self, value: object) -> None:
        self.holder[self.key] = value

    def _delete(self) -> None:
        del self.holder[self.key]


def resolve(module: ModuleType, target: Target) -> Slot:
    """Raises `DriftError` if what should hold it is not there."""
    holder = _at(module, target, target.container)
    if target.key:
        code = target.key.code
        key = _at(module, target, code) if target.key.is_name else eval(code, {})
        try:
            return InTable(target, holder, key)
        except Exception as error:
            raise _failure(f"{target} cannot be read", error) from error
    name = _mangled(holder, target.qualname.rpartition(".")[2])
    return (InClass if isinstance(holder, type) else Slot)(target, holder, name)


def _at(module: ModuleType, target: Target, dotted: str) -> Any:
    try:
        names = filter(None, dotted.split("."))
        return reduce(lambda holder, name: getattr(holder, _mangled(holder, name)), names, module)
    except AttributeError:
        raise DriftError(f"{target.module} has no {dotted}") from None
    except Exception as error:
        raise _failure(f"{target.module}:{dotted} cannot be read", error) from error


def _mangled(holder: object, name: str) -> str:
    is_private = isinstance(holder, type) and name.startswith("__") and not name.endswith("__")
    return f"_{getattr(holder, '__name__', '').lstrip('_')}{name}" if is_private else name


def _failure(what: str, error: Exception) -> DriftError:
    return DriftError(f"{what}: {type(error).__name__}: {error}")
