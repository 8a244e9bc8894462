"""Which methods, objects and transforms `only_instance=True` can take, and with what risks."""

from types import FunctionType, MethodType
from typing import Any

from rewriter.errors import RewriteError
from rewriter.model import Part, Target, Transform, Value
from rewriter.runtime.install import decorators

# The methods through which a class controls how its instances are copied and pickled.
_COPY_METHODS = ("__getstate__", "__reduce__", "__reduce_ex__")
# A method whose code has one of these names is taken to hand on the whole `__dict__`.
_WAYS_TO_WHOLE_DICT = {"__dict__", "vars", "super"}


class BoundMethod(Value):
    """An object, and the function of its class that one of its methods runs."""

    instance: object
    live: Any  # A function, which mypy would take for a method of this class.


def bound_method(passed: object) -> BoundMethod:
    """The instance and the function behind `model.forward`, even if a hook has wrapped the method.

    Raises `RewriteError` for what `only_instance=True` cannot change: a special method such as
    `__call__`, or an instance without a `__dict__`.
    """
    instance = _instance_behind(passed)
    live = _method_behind(passed, type(instance))
    name = live.__code__.co_name
    class_name = type(instance).__name__
    if name.startswith("__") and name.endswith("__"):
        raise RewriteError(
            f"only_instance=True cannot change {name}, which Python looks up on the class: "
            f"change it for every {class_name}, or change a method that it calls"
        )
    if type(instance).__dictoffset__ == 0:  # As with `__slots__`.
        raise RewriteError(
            f"this {class_name} has no __dict__, in which only_instance=True keeps a change"
        )
    return BoundMethod(instance, live)


def _instance_behind(passed: object) -> object:
    """The `self` of the nearest bound method behind an object. Raises without an instance."""
    refusal = "only_instance=True takes an object's method, as in model.forward, not"
    for found in decorators.objects_behind(passed):
        if type(found) is MethodType:
            if isinstance(found.__self__, type):
                raise RewriteError(f"{refusal} a class method")
            return found.__self__
    raise RewriteError(f"{refusal} {passed!r}")


def _method_behind(passed: object, cls: type) -> FunctionType:
    """The function behind `passed` that was defined in the body of `cls` or of a base class.

    If there is none, as for a method that was assigned later, it is the innermost function.
    """
    real = decorators.real_function(passed)
    class_names = {base.__qualname__ for base in cls.__mro__}
    # A wrapper without `functools.wraps` looks like the real function, but lies in no such class.
    for function in (real, *decorators.functions_behind(passed)):
        if function.__code__.co_qualname.rpartition(".")[0] in class_names:
            return function
    return real


def check_parts(transform: Transform, parts: tuple[Part, ...], method: Target) -> None:
    """Raise if one of these parts gives a binding a value, or lacks `method` among its targets."""
    for part in parts:
        if part.rebinds:
            raise RewriteError(
                f"only_instance=True changes a method, which {part.edits[0]} does not: "
                "use override(), or set the instance's attribute yourself"
            )
        if method not in part.targets:
            raise RewriteError(
                f"{transform.name} changes {part.targets[0]} too, so it cannot be installed "
                "with only_instance=True"
            )


def notes_on_class(cls: type) -> tuple[str, ...]:
    """Notes on the methods of a class that may lose a variant, or save it by mistake.

    A variant lies in the instance's `__dict__`. A `__getstate__` that picks some attributes loses
    it, and a `to_dict` that exports the whole `__dict__` saves it. Both are guessed from the names
    in the method's code.
    """
    notes = []
    for name, method in decorators.attributes_with_bases(cls).items():
        if type(method) is not FunctionType:
            continue
        if _may_drop_attributes(name, method):
            notes.append(
                f"copies and pickles may run stock, since {cls.__name__} has its own {name}"
            )
        elif _may_export_all_attributes(name, method):
            notes.append(f"{cls.__name__}.{name}() may hold the change: undo it before saving")
    return tuple(notes)


def _may_drop_attributes(name: str, method: FunctionType) -> bool:
    """Whether a method says what copies and pickles get, and seems not to give the whole dict."""
    return name in _COPY_METHODS and _WAYS_TO_WHOLE_DICT.isdisjoint(method.__code__.co_names)


def _may_export_all_attributes(name: str, method: FunctionType) -> bool:
    """Whether a method reads `__dict__`, and is named like `to_dict`, not `load_state_dict`."""
    is_export = name.endswith("_dict") and not name.startswith(("_", "load"))
    return is_export and "__dict__" in method.__code__.co_names
