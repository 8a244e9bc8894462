"""Finding the real function behind decorators and descriptors, and what a name is bound to."""

import functools
import gc
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from rewriter.errors import RewriteError
from rewriter.model import held_objects

STAND_IN = "<stand-in>"  # An attribute that marks the function which `wrap` shows as `__wrapped__`.
_MAX_VISITS = 500
# The attributes in which each kind of descriptor keeps its functions, the main one first.
_DESCRIPTORS: dict[type, tuple[str, ...]] = {
    MethodType: ("__func__",),
    classmethod: ("__func__",),
    staticmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    functools.cached_property: ("func",),
    functools.singledispatchmethod: ("func",),
    functools.partialmethod: ("func",),
}

# A chain of objects, each of which holds the next: a decorator, another, and then a function.
Path = tuple[object, ...]


def real_function(passed: object) -> FunctionType:
    """The function whose `def` a user means by an object, such as a decorated method."""
    current = passed
    for _ in range(_MAX_VISITS):
        attributes = function_attributes(current)
        if attributes:
            current = getattr(current, attributes[0])
            continue
        inner = _wrapped(current) or _decorated_without_wraps(current)
        if inner is None:
            break
        current = inner
    if isinstance(current, FunctionType):
        return current
    raise RewriteError(_why_no_function(passed, innermost=current))


def _why_no_function(passed: object, innermost: object) -> str:
    """The message for an object behind which `real_function` found only `innermost`."""
    if isinstance(innermost, type):
        return f"{innermost.__qualname__} is a class: give one of its methods"
    if not callable(passed):
        return f"{passed!r} is not a function, so it has no source to rewrite"
    if type(passed).__module__ in ("builtins", "functools"):
        return f"{passed!r} is not written in Python, so it has no source to rewrite"
    return f"this {type(passed).__name__} is no function: give one of its methods"


def function_attributes(value: object) -> tuple[str, ...]:
    """The attributes in which a descriptor or a bound method keeps functions. Else empty."""
    for kind, attributes in _DESCRIPTORS.items():
        if issubclass(type(value), kind):
            return attributes
    return ()


def without_descriptors(value: object) -> object:
    """The function in a `classmethod`, a `property` or a bound method. Else the value itself."""
    while attributes := function_attributes(value):
        value = getattr(value, attributes[0])
    return value


def paths_from(start: object) -> Iterator[Path]:
    """The path from an object to itself and to each object that it may call, the shortest first."""
    seen = {id(start)}
    queue: list[Path] = [(start,)]
    for path in queue:  # The queue grows as it is read.
        yield path
        for inner in _references(path[-1]):
            if id(inner) in seen or isinstance(inner, type):
                continue
            if callable(inner) or function_attributes(inner):
                seen.add(id(inner))
                if len(queue) < _MAX_VISITS:
                    queue.append((*path, inner))


def objects_behind(start: object) -> Iterator[object]:
    """An object and all that it may call, the nearest first."""
    return (path[-1] for path in paths_from(start))


def functions_behind(start: object) -> Iterator[FunctionType]:
    """The plain functions among `objects_behind`."""
    return (found for found in objects_behind(start) if type(found) is FunctionType)


def path_to(function: FunctionType, start: object) -> Path:
    """The path from an object to a function behind it. It is empty if there is no way."""
    for path in paths_from(start):
        if path[-1] is function:
            return path
    return ()


def value_named(namespace: dict[str, Any], qualname: str, inherited: bool = False) -> object:
    """What a module binds a name such as "Class.method" to, or None. No property is run.

    With `inherited`, a class's bases are searched too.
    """
    found: object = None
    class_name = ""
    for name in qualname.split("."):
        is_private = name.startswith("__") and not name.endswith("__")
        # Python stores `__x` in the class `A` as `_A__x`.
        key = f"_{class_name}{name}" if is_private and class_name else name
        if key not in namespace:
            # "Class.size.setter" is bound where "Class.size" is.
            return found if key in ("setter", "deleter") else None
        found = namespace[key]
        class_name = key.lstrip("_")
        namespace = _attributes_with_bases(found) if inherited else getattr(found, "__dict__", {})
    return found


def _attributes_with_bases(value: object) -> dict[str, Any]:
    """An object's `__dict__`. For a class, it includes all that the class inherits."""
    if not isinstance(value, type):
        return dict(getattr(value, "__dict__", {}).items())
    attributes: dict[str, Any] = {}
    for base in reversed(value.__mro__):
        attributes.update(vars(base))
    return attributes


def namespace_of(value: object) -> dict[str, Any]:
    """A copy of an object's `__dict__`. The object is not asked: a lazy module would be loaded."""
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def owner_of(function: FunctionType, qualname: str) -> type | None:
    """The class in whose body a function with this qualified name was defined."""
    class_name = qualname.rpartition(".")[0]

    def is_owner(candidate: object) -> TypeGuard[type]:
        if not issubclass(type(candidate), type):
            return False
        if getattr(candidate, "__qualname__", "") != class_name:
            return False
        return any(path_to(function, attribute) for attribute in vars(candidate).values())

    by_name = value_named(function.__globals__, class_name)
    if is_owner(by_name):
        return by_name
    # A class made inside a function, or one that a decorator replaced, has no name to be found by.
    for candidate in gc.get_objects():
        if is_owner(candidate):
            return candidate
    return None


def _wrapped(value: object) -> object | None:
    """The object that a value wraps, by its `__wrapped__`. None if it wraps nothing.

    `functools.wraps` is also used only to borrow a name and a docstring. So a function counts as a
    wrapper only if it holds or reads the inner object, or is a closure, as decorators make them.
    """
    if isinstance(value, type | ModuleType):
        return None
    inner: object = getattr(value, "__wrapped__", None)
    if inner is None or type(value) is not FunctionType:
        return inner
    if type(inner) is FunctionType and STAND_IN in vars(inner):
        return None  # Our own `wrap` or `override` has set it, on what is the real function.
    code = value.__code__
    # Two closures of one decorator share their code too, and one may well wrap the other.
    is_clone_of_inner = code is getattr(inner, "__code__", None) and not code.co_freevars
    if is_clone_of_inner:
        return None
    is_used = any(used is inner for used in _objects_used_by(value))
    is_made_by_decorator = "<locals>" in code.co_qualname
    return inner if is_used or is_made_by_decorator else None


def _decorated_without_wraps(value: object) -> FunctionType | None:
    """The function inside a decorator's wrapper that has no `__wrapped__`, or None.

    After `@decorator` above `def f`, the name `f` is bound to the wrapper. So this looks behind
    `value` for a function whose own name leads back to `value`.
    """
    if not _may_be_wrapper(value):
        return None
    for inner in functions_behind(value):
        if inner is value:
            continue
        front = value_named(inner.__globals__, inner.__code__.co_qualname)
        if without_descriptors(front) is value:
            return inner
    return None


def _may_be_wrapper(value: object) -> bool:
    """Whether a decorator could have made a value: it is a closure, or a callable object."""
    if type(value) is FunctionType:
        return "<locals>" in value.__code__.co_qualname
    return callable(value) and not isinstance(value, type)


def _references(value: object) -> Iterator[object]:
    """The objects that a value holds directly, and so may call."""
    attributes = function_attributes(value)
    if attributes:
        yield from (getattr(value, name) for name in attributes)
    elif type(value) is FunctionType:
        yield _wrapped(value)
        yield from _objects_used_by(value)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    else:
        with suppress(Exception):  # A proxy may do anything when it is asked for an attribute.
            yield getattr(value, "__wrapped__", None)
            yield from list(vars(value).values())
        if "<locals>" in type(value).__qualname__:  # A decorator made the class for this object.
            yield from list(vars(type(value)).values())


def _objects_used_by(function: FunctionType) -> Iterator[object]:
    """The objects that a function may call: its closure, its defaults and the globals it reads.

    A closure that `functools.wraps` has not renamed keeps what it decorates in a cell, so its
    globals are left out.
    """
    yield from held_objects(function)
    code = function.__code__
    is_plain_closure = code.co_name == function.__name__ and "<locals>" in function.__qualname__
    if not is_plain_closure:
        namespace = function.__globals__
        yield from (namespace[name] for name in code.co_names if name in namespace)
