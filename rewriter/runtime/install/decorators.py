"""Finding the real function behind decorators and descriptors, and what a name is bound to."""

import functools
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from rewriter.errors import RewriteError
from rewriter.model import held_objects

STAND_IN = "<stand-in>"  # An attribute that marks the function which `wrap` shows as `__wrapped__`.
_MAX_VISITS = 500  # How many objects a search looks at, since a chain of wrappers may be endless.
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

# A chain of objects, each of which refers to the next, such as (outer wrapper, inner, function).
Path = tuple[object, ...]


def real_function(passed: object) -> FunctionType:
    """The innermost function behind any decorators, descriptors and bound methods.

    That is the function whose `def` a user means by passing, say, a decorated method. Raises
    `RewriteError` if there is no such Python function.
    """
    current = passed
    for _ in range(_MAX_VISITS):
        attributes = function_attributes(current)
        if attributes:
            current = getattr(current, attributes[0])
            continue
        inner = _wrapped_by(current) or _decorated_without_wraps(current)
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
    """The names of the attributes in which a descriptor or bound method keeps functions, or ()."""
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
    """The path from `start` to each object that it may call, the shortest first.

    For a `classmethod` around a decorator's wrapper around `f`, the paths are `(method,)`,
    `(method, wrapper)` and `(method, wrapper, f)`. The search stops at `_MAX_VISITS` paths.
    """
    seen = {id(start)}
    queue: list[Path] = [(start,)]
    for path in queue:  # The queue grows as it is read.
        yield path
        for inner in _references(path[-1]):
            if id(inner) not in seen and _may_lead_to_function(inner):
                seen.add(id(inner))
                if len(queue) < _MAX_VISITS:
                    queue.append((*path, inner))


def _may_lead_to_function(value: object) -> bool:
    """Whether a search for a wrapped function goes on to a value: a callable or a descriptor."""
    if isinstance(value, type):
        return False  # A class would lead to all of its methods.
    return callable(value) or bool(function_attributes(value))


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
    """What a name such as "Class.method" is bound to in a module's namespace, or None.

    Only `__dict__`s are read, so no property is run. With `inherited`, a class's bases are searched
    too.
    """
    found: object = None
    class_name = ""
    for name in qualname.split("."):  # Each name is looked up in the value of the one before.
        key = _stored_name(name, class_name)
        try:
            found = namespace[key]
        except KeyError:
            # "Class.size.setter" names a property's setter, and is bound to that property.
            return found if key in ("setter", "deleter") else None
        class_name = key
        namespace = attributes_with_bases(found) if inherited else getattr(found, "__dict__", {})
    return found


def _stored_name(name: str, class_name: str) -> str:
    """The key under which a class stores an attribute: `_A__x` for `__x` in the class `A`."""
    is_private = name.startswith("__") and not name.endswith("__")
    prefix = class_name.lstrip("_")
    return f"_{prefix}{name}" if is_private and prefix else name


def attributes_with_bases(value: object) -> dict[str, Any]:
    """An object's `__dict__`. For a class, it includes all that the class inherits."""
    if not isinstance(value, type):
        return dict(getattr(value, "__dict__", {}))
    attributes: dict[str, Any] = {}
    for base in reversed(value.__mro__):
        attributes.update(vars(base))
    return attributes


def namespace_of(value: object) -> dict[str, Any]:
    """A copy of an object's `__dict__`, or an empty dict if it has none.

    The object's own `__getattribute__` is bypassed, since that would load a lazy module.
    """
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def owner_of(function: FunctionType, qualname: str) -> type | None:
    """The live class in whose body a method was defined, or None if none is found.

    `qualname` is the method's qualified name, such as "Class.method". The class must have that
    name, and an attribute that leads to `function`.
    """
    class_name = qualname.rpartition(".")[0]

    def is_owner(candidate: object) -> TypeGuard[type]:
        # Not `isinstance`, which would ask a proxy for its `__class__`.
        if not issubclass(type(candidate), type):
            return False
        if getattr(candidate, "__qualname__", "") != class_name:
            return False
        attributes = list(vars(candidate).values())  # A copy, since another thread may add one.
        return any(path_to(function, attribute) for attribute in attributes)

    by_name = value_named(function.__globals__, class_name)
    if is_owner(by_name):
        return by_name
    # A class made inside a function, or one that a decorator replaced, has no name to be found by.
    for candidate in _all_classes():
        if is_owner(candidate):
            return candidate
    return None


def _all_classes() -> Iterator[type]:
    """Every class of this process."""
    # Not from `gc.get_objects()`: that holds tuples which other threads are still building, and
    # those threads then fail with a `SystemError`.
    seen = {id(object)}
    queue: list[type] = [object]
    for cls in queue:  # The queue grows as it is read.
        yield cls
        subclasses: list[type] = type.__subclasses__(cls)
        queue += [subclass for subclass in subclasses if id(subclass) not in seen]
        seen.update(map(id, subclasses))


def _wrapped_by(value: object) -> object | None:
    """The `__wrapped__` of a value, or None if the value does not really wrap anything.

    Only of a plain function can that be doubted, by `_really_wraps`. Any other object is believed.
    """
    if isinstance(value, type | ModuleType):
        return None
    inner: object = getattr(value, "__wrapped__", None)
    if inner is not None and type(value) is FunctionType and not _really_wraps(value, inner):
        return None
    return inner


def _really_wraps(function: FunctionType, inner: object) -> bool:
    """Whether a function is a wrapper that calls `inner`, which is its `__wrapped__`.

    `functools.wraps` is also used only to borrow a name and a docstring. So the function has to
    refer to `inner`, or be defined inside another function, as a decorator's wrapper is.
    """
    if type(inner) is FunctionType and STAND_IN in vars(inner):
        return False  # `function` is the real one, to which our redirect gave a `__wrapped__`.
    code = function.__code__
    # A copy of a function shares its code, and does not call it. Closures are not taken for
    # copies: a decorator that is applied twice makes two with one code, and one wraps the other.
    is_copy_of_inner = code is getattr(inner, "__code__", None) and not code.co_freevars
    if is_copy_of_inner:
        return False
    refers_to_inner = any(used is inner for used in _objects_used_by(function))
    is_made_by_decorator = "<locals>" in code.co_qualname
    return refers_to_inner or is_made_by_decorator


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
    """Whether a decorator could have made a value: a nested function, or a callable object."""
    if type(value) is FunctionType:
        return "<locals>" in value.__code__.co_qualname
    return callable(value) and not isinstance(value, type)


def _references(value: object) -> Iterator[object]:
    """The objects that a value refers to directly, and so may call. Some may be None."""
    attributes = function_attributes(value)
    if attributes:
        yield from (getattr(value, name) for name in attributes)
    elif type(value) is FunctionType:
        yield _wrapped_by(value)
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

    The globals are left out for a nested function that `functools.wraps` has not renamed. If such a
    function is a wrapper, the function that it wraps is in its closure.
    """
    yield from held_objects(function)
    code = function.__code__
    is_nested = "<locals>" in function.__qualname__
    is_renamed = code.co_name != function.__name__
    if is_nested and not is_renamed:
        return
    for name in code.co_names:
        value = function.__globals__.get(name)
        if value is not None:
            yield value
