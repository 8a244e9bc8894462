"""The state of a function that `wrap` has put inside a wrapper."""

import inspect
from types import FunctionType
from typing import Any

from rewriter.model import replaced
from rewriter.planning.functions import trampoline
from rewriter.runtime.install import placement
from rewriter.runtime.install.registry import State


def wrapped(live: FunctionType, inner: State, wrapper: Any, shown: placement.Listing) -> State:
    original = placement.with_code(live, inner.code)
    defaults = {name: value[0] for name, value in inner.added.items()}
    annotations = {name: value[1] for name, value in inner.added.items() if value[1:]}
    original.__kwdefaults__ = (live.__kwdefaults__ or {}) | defaults or None
    original.__annotations__ = live.__annotations__ | annotations
    original.__qualname__, original.__module__ = live.__qualname__, live.__module__
    original.__doc__ = inner.doc
    vars(original).update(inner.marks)
    # The trampoline takes the arguments as they were passed, so the signature is stated.
    signature = inspect.signature(original)
    bound = {"wrapper": wrapper, "original": original, "isawaitable": inspect.isawaitable}
    code = placement.place(trampoline(inner.code), shown, bound)
    return replaced(inner, code=code, marks=inner.marks | {"__signature__": signature})
