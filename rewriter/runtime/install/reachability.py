"""Whether a wrapper can call a function, judged by what it holds and by the names in its code.

Nothing is run. The search starts at the wrapper, and goes to each object that its code could take:
a cell of its closure, a global, or an attribute whose name the code spells.
"""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from rewriter.locate import nested_code
from rewriter.model import Value, held_objects
from rewriter.runtime.install import decorators

_MAX_VISITS = 5_000  # After this many objects the search gives up, and answers no.
_IMPLICIT_METHODS = frozenset({"__call__", "__get__", "__getattr__"})  # Run without being spelled.


class _Visit(Value):
    """An object that the search has come to."""

    value: Any
    selves: tuple[object, ...]  # What `self` may stand for in the code behind it, the latest last.
    names: frozenset[str]  # The names in the code of the last function on the way here.

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two visits that would lead to the same objects."""
        # A function is searched with the names in its own code, so `names` makes no difference.
        names = None if type(self.value) is FunctionType else self.names
        return id(self.value), id(self.selves[-1]), names


def can_call(start: object, live: FunctionType, owner: object, method: str = "") -> bool:
    """Whether a call of `start` may run `live`, by a breadth-first search from `start`.

    Say another patcher has put `def timed(self): return saved(self)` in a method's place. The
    search goes from `timed` to its global `saved`, and the answer is yes if that is `live`. A
    `__wrapped__` proves nothing, since `functools.wraps` sets it even if that is never called.

    `owner` is the class that has `start` as an attribute, or None. It stands for `self` in the code
    of `start`. If `start` is a factory that has replaced a class, `method` is the name of the
    method that callers will call on its result.
    """
    queue = [_Visit(start, selves=(owner,), names=frozenset([method]))]
    seen = set()
    for visit in queue:  # The queue grows as it is read.
        if visit.value is live:
            return True
        for following in _visits_after(visit, method):
            if following.key not in seen and len(queue) < _MAX_VISITS:
                seen.add(following.key)
                queue.append(following)
    return False


def _visits_after(visit: _Visit, method: str) -> list[_Visit]:
    """One step of the search in `can_call`: a visit to each object that this one may call.

    Which attributes are followed depends on the names in the code of the last function on the way.
    `method` counts as such a name in every function.
    """
    names = visit.names
    if type(visit.value) is FunctionType:
        names = _names_spelled_in(visit.value) | {method}
    try:
        selves = visit.selves + _new_selves(visit.value)
        reachable = _objects_in(visit.value, visit.selves, names)
    except Exception:  # A proxy may do anything when it is looked at.
        return []
    return [_Visit(found, selves, names) for found in reachable]


def _names_spelled_in(function: FunctionType) -> frozenset[str]:
    """The names that a function's code uses, and its strings, which `getattr` may be given."""
    names: set[str] = set()
    for code in nested_code(function.__code__):
        names.update(code.co_names)
        names.update(constant for constant in code.co_consts if type(constant) is str)
    return frozenset(names)


def _new_selves(value: Any) -> tuple[object, ...]:
    """A tuple of the object that the functions behind `value` get as `self`, or an empty tuple.

    That object is a bound method's instance, a partial's first argument, or an ordinary object
    itself. Functions, collections, classes, modules and descriptors bind no `self`.
    """
    kind = type(value)
    if kind is MethodType:
        return (value.__self__,)
    if issubclass(kind, partial):
        return tuple(value.args[:1])
    if issubclass(kind, FunctionType | dict | list | tuple | type | ModuleType):
        return ()
    if decorators.function_attributes(value):
        return ()
    return (value,)


def _objects_in(value: Any, selves: tuple[object, ...], names: frozenset[str]) -> list[object]:
    """The objects that `value` holds, and that a call by way of `value` may go on to call.

    `names` are the attribute and global names that the calling code uses, or those that `value`
    uses if it is a function. `selves` are the objects that `self` may stand for.
    """
    kind = type(value)
    if kind is FunctionType:
        return _objects_in_function(value, selves, names)
    if issubclass(kind, partial):
        return [value.func, *value.args, *value.keywords.values()]
    if issubclass(kind, dict):
        return [item for item in list(value.values()) if callable(item)]
    if issubclass(kind, list | tuple):
        return [item for item in list(value) if callable(item)]
    if issubclass(kind, type | ModuleType):
        return list(_attributes(value, names))
    attributes = decorators.function_attributes(value)
    if attributes:
        return [getattr(value, name) for name in attributes]
    return _objects_in_instance(value, names)


def _objects_in_instance(value: Any, names: frozenset[str]) -> list[object]:
    """An ordinary object's attributes of these names, and what runs if the object is called."""
    found = list(_attributes(value, names | _IMPLICIT_METHODS))
    is_callable_in_c = callable(value) and type(type(value).__call__) is not FunctionType
    if is_callable_in_c:  # Such as `lru_cache`. There is no code to read, so trust `__wrapped__`.
        found.append(getattr(value, "__wrapped__", None))
    return found


def _objects_in_function(
    function: FunctionType, selves: tuple[object, ...], names: frozenset[str]
) -> list[object]:
    """What a function can reach: its closure, its defaults, and all that `names` may mean.

    `names` are those in its code. Each may be a global, an attribute of the function, a module, or
    an attribute of one of `selves`, the objects that `self` may stand for.
    """
    found = list(held_objects(function))
    for table in (function.__globals__, vars(function), sys.modules):  # It may import as it runs.
        found += [table[name] for name in names if name in table]
    for instance in selves:
        found += _attributes(instance, names, with_overridden=True)
    return found


def _attributes(
    value: Any, names: frozenset[str], with_overridden: bool = False
) -> Iterator[object]:
    """The values of an object's attributes of these names. No property is run.

    `with_overridden` adds the overridden values in base classes, which `super()` can reach.
    """
    is_instance = not issubclass(type(value), type)
    tables = _attribute_tables(value)
    for name in names:
        stored = [table[name] for table in tables if name in table]
        if not with_overridden:
            stored = stored[:1]  # The first table that has the name hides those after it.
        for attribute in stored:
            # For a name in `__slots__`, the class holds a descriptor and the instance the value.
            if is_instance and type(attribute) is MemberDescriptorType:
                yield getattr(value, name, None)
            else:
                yield attribute


def _attribute_tables(value: Any) -> list[Mapping[str, object]]:
    """The `__dict__`s in which an attribute of an object or a class is looked up, in that order."""
    if issubclass(type(value), type):
        return [vars(base) for base in value.__mro__]
    return [decorators.namespace_of(value), *(vars(base) for base in type(value).__mro__)]
