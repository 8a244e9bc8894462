"""What a function's name leads to: the function, a wrapper around it, or something in its place."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from rewriter.locate import Assignment, Function, defined, nested
from rewriter.model import carried
from rewriter.runtime.install import unwrapping
from rewriter.runtime.install.registry import Record

_MAX_VISITS = 5_000


def displacement(live: FunctionType, record: Record) -> str | None:
    """Why a rewritten function is no longer what a call of its name runs."""
    module, qualname = record.function.source.module, record.function.qualname
    if live.__code__ is not record.state.code:
        origin = live.__code__.co_filename
        return f"another patcher has swapped the code of {qualname}, for code from {origin}"
    if record.front is None:
        return None
    now = _bound_now(live, record)
    if now is record.front or _leads_to(live, now, _owner(live, record)):
        return None
    if now is None:
        return f"{qualname} has been deleted from {module}"
    for *_, other in unwrapping.behind(now):
        if type(other) is FunctionType and other is not live:
            made_by = other.__globals__.get("__name__"), other.__code__.co_qualname
            is_read_again = other.__code__.co_filename == record.stock.code.co_filename
            if is_read_again and made_by == (module, record.stock.code.co_qualname):
                how = "reloaded" if other.__globals__ is live.__globals__ else "imported anew"
                return f"{module} was {how}, which has put another {qualname} in its place"
    return (
        f"{qualname} has been rebound to {_shown(now)}, which does not call the rewritten function"
    )


def arrivals(live: FunctionType, record: Record) -> tuple[str, ...]:
    """A note on a wrapper that has come since the function was rewritten."""
    now = _bound_now(live, record) if record.front is not None else None
    return () if now is None or now is record.front else remarks(live, record.function, now)


def remarks(live: FunctionType, function: Function, front: object) -> tuple[str, ...]:
    """Notes on what others have put between a function's name and the function."""
    path = unwrapping.path_to(live, front)[:-1] or (front,)
    owner = unwrapping.named(live.__globals__, function.qualname.rpartition(".")[0])
    notes = []
    for other in (each for each in path if each is not live and _is_from_outside(each, function)):
        doubt = "" if _leads_to(live, other, owner) else ", and does not seem to call it"
        notes.append(f"{_shown(other)} stands in front of {function.qualname}{doubt}")
    return tuple(notes)


def _is_from_outside(value: object, function: Function) -> bool:
    """False for the library's own code, and for a decorator that it has taken from elsewhere."""
    if unwrapping.held_as(value):
        return False
    source = function.source
    package = _module_of(value).partition(".")[0]
    imported = {origin.partition(".")[0] for origin in source.outline.origins.values()}
    is_assigned = any(type(d) is Assignment for d in defined(source, function.qualname.__eq__))
    is_decorated = function.line < function.def_line or is_assigned
    is_known = package in imported or package in sys.stdlib_module_names
    return package != function.target.package and not (is_decorated and is_known)


def _namespace(live: FunctionType, record: Record) -> dict[str, Any]:
    listed = sys.modules.get(record.function.source.module) if record.is_listed else None
    return vars(listed) if type(listed) is ModuleType else live.__globals__


def _bound_now(live: FunctionType, record: Record) -> object:
    return unwrapping.named(_namespace(live, record), record.function.qualname, inherited=True)


def _owner(live: FunctionType, record: Record) -> object:
    return unwrapping.named(_namespace(live, record), record.function.qualname.rpartition(".")[0])


def _leads_to(live: FunctionType, start: object, owner: object) -> bool:
    """Whether code that runs from `start` has a way to the function.

    `__wrapped__` is none: `functools.wraps` also sets it on a function that never calls its model.
    """
    queue: list[tuple[object, frozenset[str]]] = [(start, frozenset())]
    seen = {(id(start), queue[0][1])}
    for value, names in queue:
        if value is live:
            return True
        if type(value) is FunctionType:
            words = (w for c in nested(value.__code__) for w in (*c.co_names, *c.co_consts))
            names = frozenset(word for word in words if type(word) is str)
        for inner in _within(value, names, owner):
            key = id(inner), frozenset() if type(inner) is FunctionType else names
            if key not in seen and len(queue) < _MAX_VISITS:
                seen.add(key)
                queue.append((inner, names))
    return False


def _within(value: Any, names: frozenset[str], owner: object) -> Iterator[object]:
    """What code that spells these names can take from a value."""
    tables: Iterable[Mapping[str, Any]] = ()
    with suppress(Exception):  # A proxy may do anything when it is asked for an attribute.
        if type(value) is FunctionType:
            yield from carried(value)
            # A method finds its class through `self`.
            tables = value.__globals__, vars(value), *map(vars, getattr(owner, "__mro__", ()))
        elif isinstance(value, type | ModuleType):
            tables = [unwrapping.attributes(value)]
        elif isinstance(value, dict | list | tuple):
            items = value.values() if isinstance(value, dict) else value
            yield from (item for item in list(items) if callable(item))
        elif isinstance(value, partial):
            yield from (value.func, *value.args, *value.keywords.values())
        else:
            yield from (getattr(value, name) for name in unwrapping.held_as(value))
            yield value.__self__ if type(value) is MethodType else None
            yield from filter(callable, list(getattr(value, "__dict__", {}).values()))
            yield getattr(value, "__wrapped__", None) if callable(value) else None
            tables = [unwrapping.attributes(value)]
        yield from (table[name] for table in tables for name in names if name in table)


def _module_of(value: object) -> str:
    is_function = type(value) is FunctionType
    return str(value.__globals__.get("__name__") if is_function else type(value).__module__)  # type: ignore[attr-defined]


def _shown(value: Any) -> str:
    """By its code, since `functools.wraps` gives it the name of another."""
    if names := unwrapping.held_as(value):
        return _shown(getattr(value, names[0]))
    if type(value) is not FunctionType:
        return f"a {type(value).__module__}.{type(value).__qualname__}"
    code = value.__code__
    return f"{_module_of(value)}:{code.co_qualname} ({code.co_filename}:{code.co_firstlineno})"
