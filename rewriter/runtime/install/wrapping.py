"""The state of a function that `wrap` has put inside a wrapper."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from rewriter.locate import parameter_names
from rewriter.model import replaced
from rewriter.planning.functions import trampolines
from rewriter.runtime.install import annotating, placement, unwrapping
from rewriter.runtime.install.registry import State


def wrapped(
    live: FunctionType, inner: State, edited: CodeType, wrapper: Any, shown: placement.Listing
) -> State:
    """`edited` is the code inside all wrappers."""
    original = _like(live, inner, inner.code)
    names, count = parameter_names(edited), edited.co_argcount
    keywords = names[count : count + edited.co_kwonlyargcount]
    bound = {"wrapper": wrapper, "original": original, "isawaitable": inspect.isawaitable}
    bound["flattened"] = partial(_flattened, wrapper, original, names[:count], keywords)
    code, spelled_out = (placement.place(each, shown, bound) for each in trampolines(edited))
    # The trampoline takes the arguments as they were passed, so the signature is stated. What reads
    # it from the code that `inspect.unwrap` leads to finds a function that is wrapped as well.
    stand_in = _like(live, inner, spelled_out)
    vars(stand_in)[unwrapping.STAND_IN] = True
    if unwrapping.STAND_IN in getattr(vars(stand_in).get("__wrapped__"), "__dict__", ()):
        del vars(stand_in)["__wrapped__"]
    marks = {"__signature__": _signature(original), "__wrapped__": stand_in}
    return replaced(inner, code=code, marks=inner.marks | marks)


def _like(live: FunctionType, state: State, code: CodeType) -> FunctionType:
    """Another function, which is to a caller what `live` is in that state."""
    other = placement.with_code(live, code)
    defaults = {name: value[0] for name, value in state.added.items()}
    other.__kwdefaults__ = (live.__kwdefaults__ or {}) | defaults or None
    if not state.annotate:
        other.__annotations__ = dict(live.__annotations__)
    annotating.change(other, state.annotate, {}, state.annotations)
    other.__qualname__, other.__module__ = live.__qualname__, live.__module__
    other.__doc__ = state.doc
    vars(other).update(state.marks)
    return other


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    if sys.version_info >= (3, 14):
        import annotationlib

        return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)
    return inspect.signature(function)


def _flattened(
    wrapper: Any, original: Any, leading: tuple[str, ...], keywords: tuple[str, ...], *values: Any
) -> Any:
    """A call from a tracer that has made every parameter positional, `*args` and `**kwargs` too."""
    code, names = original.__code__, leading + keywords
    flags = code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    counts = {"co_argcount": len(values), "co_posonlyargcount": 0, "co_kwonlyargcount": 0}
    flat = placement.with_code(original, code.replace(co_flags=flags, **counts))

    def call(*args: Any, **kwargs: Any) -> Any:
        given = _signature(original).bind(*args, **kwargs)
        given.apply_defaults()
        return flat(*(given.arguments[name] for name in names), *values[len(names) :])

    named = dict(zip(keywords, values[len(leading) :], strict=False))
    return wrapper(call, *values[: len(leading)], **named)
