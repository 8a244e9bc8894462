"""Whether a wrapper can call a function, by what its code holds and the names that it spells."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

from rewriter.locate import nested_code
from rewriter.model import held_objects
from rewriter.runtime.install import unwrapping

_MAX_VISITS = 5_000
_PROTOCOLS = frozenset({"__call__", "__get__", "__getattr__"})  # Run without being spelled.

# A value, and the objects that `self` may stand for in the code behind it.
_Lead = tuple[Any, tuple[object, ...]]


def leads_to(live: FunctionType, start: object, owner: object, also: str = "") -> bool:
    """`owner` is the class that holds `start`, and `also` a name that callers take from its result.

    `__wrapped__` is no way: `functools.wraps` also sets it where the original is never called.
    """
    queue: list[tuple[_Lead, frozenset[str]]] = [((start, (owner,)), frozenset([also]))]
    seen = set()
    for (value, selves), names in queue:
        if value is live:
            return True
        if type(value) is FunctionType:
            words = (
                w for code in nested_code(value.__code__) for w in (*code.co_names, *code.co_consts)
            )
            names = frozenset([also, *(word for word in words if type(word) is str)])
        with suppress(Exception):  # A proxy may do anything when it is looked at.
            for inner, others in _leads(value, selves, names):
                key = id(inner), id(others[-1]), type(inner) is FunctionType or names
                if key not in seen and len(queue) < _MAX_VISITS:
                    seen.add(key)
                    queue.append(((inner, others), names))
    return False


def _leads(value: Any, selves: tuple[object, ...], names: frozenset[str]) -> Iterator[_Lead]:
    """What code that spells these names can take from a value."""
    kind, found = type(value), list[object]()
    if kind is FunctionType:
        found += held_objects(value)
        for table in (value.__globals__, vars(value), sys.modules):  # It may import as it runs.
            found += (table[name] for name in names if name in table)
        found += (each for holder in selves for each in _attributes(holder, names, shadowed=True))
    elif kind is MethodType:
        found, selves = [value.__func__], (*selves, value.__self__)
    elif issubclass(kind, partial):
        found, selves = [value.func, *value.args, *value.keywords.values()], selves + value.args[:1]
    elif issubclass(kind, dict | list | tuple):
        found += filter(callable, list(value.values() if issubclass(kind, dict) else value))
    elif issubclass(kind, type | ModuleType):
        found += _attributes(value, names)
    elif held := unwrapping.held_as(value):
        found += (getattr(value, name) for name in held)
    else:
        found, selves = list(_attributes(value, names | _PROTOCOLS)), (*selves, value)
        if callable(value) and type(kind.__call__) is not FunctionType:  # Its code cannot be read.
            found.append(getattr(value, "__wrapped__", None))
    return ((each, selves) for each in found)


def _attributes(value: Any, names: frozenset[str], shadowed: bool = False) -> Iterator[object]:
    """No property is run. `shadowed` adds what only `super()` reaches."""
    is_class = issubclass(type(value), type)
    classes = value.__mro__ if is_class else type(value).__mro__
    own = {} if is_class else unwrapping.namespace_of(value)
    for name in names:
        found = [table[name] for table in (own, *map(vars, classes)) if name in table]
        for each in found if shadowed else found[:1]:
            is_slot = type(each) is MemberDescriptorType and not is_class
            yield getattr(value, name, None) if is_slot else each
