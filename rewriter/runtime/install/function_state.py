"""The attributes of a function that an edit of its source would change, and how they are set."""

import sys
import warnings
from functools import partial
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR, Parameter
from types import CodeType, FunctionType
from typing import Any

from rewriter.model import Value

_MARKS = ("__signature__", "__wrapped__")  # The attributes that redirect `inspect`.
_KIND_FLAGS = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR


class AddedParameter(Value):
    """The evaluated default and annotation of a parameter from `add_parameter`."""

    default: object
    annotation: object = Parameter.empty


class FunctionState(Value):
    """What a function is at one moment. Installing and undoing move it between such states."""

    code: CodeType
    doc: str | None
    added: dict[str, AddedParameter]  # The parameters from `add_parameter`, by name.
    marks: dict[str, Any]  # Its `__signature__` and `__wrapped__`, as far as it has them.
    annotate: Any  # The stock function's `__annotate__`, which exists from Python 3.14.

    @property
    def added_defaults(self) -> dict[str, object]:
        return {name: parameter.default for name, parameter in self.added.items()}

    @property
    def added_annotations(self) -> dict[str, object]:
        return {
            name: parameter.annotation
            for name, parameter in self.added.items()
            if parameter.annotation is not Parameter.empty
        }


def state_of(function: FunctionType) -> FunctionState:
    """A function's present state. `added` is empty: only a record knows of added parameters."""
    attributes = vars(function)
    return FunctionState(
        code=function.__code__,
        doc=function.__doc__,
        added={},
        marks={name: attributes[name] for name in _MARKS if name in attributes},
        annotate=getattr(function, "__annotate__", None),
    )


def change_state(function: FunctionType, old: FunctionState, new: FunctionState) -> None:
    """Change a function in place from state `old` to `new`: code, defaults, docstring and so on.

    If that is cut short, a call with the two states exchanged gives the state `old` again.
    """
    _change_code_and_defaults(function, old, new)
    if old.added_annotations or new.added_annotations:
        set_added_annotations(function, new, removed=old.added_annotations)
    if new.doc != old.doc:
        function.__doc__ = new.doc
    attributes = vars(function)
    attributes.update(new.marks)  # `__signature__` and `__wrapped__`.
    for name in old.marks.keys() - new.marks.keys():
        attributes.pop(name, None)


def _change_code_and_defaults(
    function: FunctionType, old: FunctionState, new: FunctionState
) -> None:
    """Give a function the code of `new`, and the defaults of the parameters that `new` adds.

    Another thread may call the function at any moment, and must not lack an argument. So a new
    parameter gets its default before the code is swapped, and a removed one loses it afterwards.
    """
    defaults = (function.__kwdefaults__ or {}) | new.added_defaults
    if new.added:
        function.__kwdefaults__ = defaults
    _set_code(function, new.code)
    removed = old.added.keys() - new.added.keys()
    if removed:
        remaining = {name: value for name, value in defaults.items() if name not in removed}
        function.__kwdefaults__ = remaining or None


def set_added_annotations(
    function: FunctionType, state: FunctionState, removed: dict[str, object]
) -> None:
    """Annotate a function's added parameters as in `state`, and drop the `removed` annotations."""
    added = state.added_annotations
    if not state.annotate:  # The annotations are a plain dict, as always before Python 3.14.
        for name in removed:
            function.__annotations__.pop(name, None)
        function.__annotations__.update(added)
        return
    # From Python 3.14 annotations are evaluated when read, which may raise. So `__annotate__` is
    # replaced instead. It is rebuilt from the stock one, which has none of `removed`.
    annotate = partial(_annotate_with, state.annotate, added) if added else state.annotate
    function.__annotate__ = annotate  # type: ignore[attr-defined]


def _annotate_with(stock_annotate: Any, added: dict[str, Any], form: int) -> dict[str, Any]:
    """An `__annotate__` that gives the stock annotations and the added ones.

    `form` is the `annotationlib.Format` in which Python asks for them.
    """
    if sys.version_info >= (3, 14):
        import annotationlib

        if form == annotationlib.Format.STRING:
            added = annotationlib.annotations_to_string(added)
        return annotationlib.call_annotate_function(stock_annotate, form) | added
    raise NotImplementedError  # No function has an `__annotate__` before Python 3.14.


def _set_code(function: FunctionType, code: CodeType) -> None:
    """Set `__code__`, without Python 3.13's warning when, say, a function becomes a generator."""
    # The filters of `warnings` are shared by all threads, so they are touched only if need be.
    changes_kind = function.__code__.co_flags & _KIND_FLAGS != code.co_flags & _KIND_FLAGS
    if sys.version_info >= (3, 13) and changes_kind:
        # An edit that adds a `yield` changes the function's kind, as it would in the file.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            function.__code__ = code
    else:
        function.__code__ = code
