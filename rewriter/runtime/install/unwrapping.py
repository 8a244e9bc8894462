"""Decision the real function behind descriptors and decorators."""

import functools
import gc
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any

from rewriter.errors import RewriteError
from rewriter.model import held_objects

STAND_IN = "<stand-in>"  # Marks the function that `wrap` shows as `__wrapped__`.
_MAX_VISITS = 500
_HOLDERS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__",),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.singledispatchmethod: ("func",),
    functools.partialmethod: ("func",),
}


def real_function(given: object) -> FunctionType:
    """The function whose `def` a user means by an object."""
    current: Any = given
    for _ in range(_MAX_VISITS):
        if names := held_as(current):
            current = getattr(current, names[0])
        elif (inner := _wrapped(current) or _hidden(current)) is not None:
            current = inner
        else:
            break
    if isinstance(current, FunctionType):
        return current
    if isinstance(current, type):
        raise RewriteError(f"{current.__qualname__} is a class: give one of its methods")
    if callable(given) and type(given).__module__ not in ("builtins", "functools"):
        raise RewriteError(f"this {type(given).__name__} is no function: give one of its methods")
    kind = "is not written in Python" if callable(given) else "is not a function"
    raise RewriteError(f"{given!r} {kind}, so it has no source to rewrite")


def behind(start: object) -> Iterator[tuple[object, ...]]:
    """The path from an object to each that it may call, the nearest first."""
    seen = {id(start)}
    queue: list[tuple[object, ...]] = [(start,)]
    for path in queue:
        yield path
        for inner in _references(path[-1]):
            can_lead_on = callable(inner) or held_as(inner)
            if id(inner) not in seen and can_lead_on and not isinstance(inner, type):
                seen.add(id(inner))
                queue += [(*path, inner)][: _MAX_VISITS - len(queue)]


def named(namespace: dict[str, Any], qualname: str, inherited: bool = False) -> object | None:
    """What a module binds a qualified name to."""
    found: Any = None
    owner = ""
    for name in qualname.split("."):
        if name.startswith("__") and not name.endswith("__") and owner:
            name = f"_{owner}{name}"
        if name not in namespace:
            return found if name in ("setter", "deleter") else None
        found, owner = namespace[name], name.lstrip("_")
        namespace = _attributes(found) if inherited else getattr(found, "__dict__", {})
    return found  # type: ignore[no-any-return]


def namespace_of(value: object) -> dict[str, Any]:
    """An object's `__dict__`, without asking it: a lazy module would be loaded."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def first_function(value: object) -> object:
    """What a descriptor or a bound method holds, or else the value itself."""
    while names := held_as(value):
        value = getattr(value, names[0])
    return value


def _attributes(value: object) -> dict[str, Any]:
    """What an object holds, or a class with its bases. No property is run."""
    holders = reversed(value.__mro__) if isinstance(value, type) else [value]
    return {name: each for h in holders for name, each in getattr(h, "__dict__", {}).items()}


def path_to(function: FunctionType, start: object) -> tuple[object, ...]:
    """From an object to a function behind it. Empty if there is no way."""
    return next((path for path in behind(start) if path[-1] is function), ())


def owning_class(function: FunctionType, qualname: str) -> type | None:
    """The class in whose body a function was defined."""
    name = qualname.rpartition(".")[0]

    def holds(candidate: object) -> bool:
        if not issubclass(type(candidate), type) or getattr(candidate, "__qualname__", "") != name:
            return False
        return any(path_to(function, value) for value in vars(candidate).values())

    by_name = named(function.__globals__, name)
    # A class made inside a function, or one that a decorator replaced, has no name to be found by.
    return by_name if holds(by_name) else next(filter(holds, gc.get_objects()), None)  # type: ignore[return-value]


def held_as(value: object) -> tuple[str, ...]:
    return next((names for kind, names in _HOLDERS.items() if issubclass(type(value), kind)), ())


def _wrapped(value: Any) -> object | None:
    """`__wrapped__`, unless it only says where the docstring or the code was copied from."""
    if isinstance(value, type | ModuleType):
        return None
    inner = getattr(value, "__wrapped__", None)
    if inner is None or type(value) is not FunctionType:
        return inner
    code = value.__code__
    if type(inner) is FunctionType and STAND_IN in vars(inner):
        return None
    if code is getattr(inner, "__code__", None) and not code.co_freevars:
        return None
    refers = any(each is inner for each in _used(value))
    return inner if refers or "<locals>" in code.co_qualname else None


def _hidden(value: object) -> FunctionType | None:
    """The `def` whose name a decorator without `functools.wraps` has bound to `value`."""
    if type(value) is FunctionType and "<locals>" not in value.__code__.co_qualname:
        return None
    for *_, inner in behind(value) if callable(value) and not isinstance(value, type) else ():
        if type(inner) is not FunctionType or inner is value:
            continue
        if first_function(named(inner.__globals__, inner.__code__.co_qualname)) is value:
            return inner
    return None


def _references(value: Any) -> Iterator[object]:
    if names := held_as(value):
        yield from (getattr(value, name) for name in names)
    elif type(value) is FunctionType:
        yield from filter(lambda inner: inner is not None, [_wrapped(value)])
        yield from _used(value)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    else:
        with suppress(Exception):  # A proxy may do anything when it is asked for an attribute.
            yield getattr(value, "__wrapped__", None)
            yield from list(vars(value).values())
        if "<locals>" in type(value).__qualname__:  # A decorator made the class for this object.
            yield from list(vars(type(value)).values())


def _used(function: FunctionType) -> Iterator[object]:
    yield from held_objects(function)
    if function.__code__.co_name != function.__name__ or "<locals>" not in function.__qualname__:
        namespace = function.__globals__
        yield from (namespace[name] for name in function.__code__.co_names if name in namespace)
