"""Making a function hand its calls on: to a wrapper, a replacement, or an instance's variant.

The function keeps its identity, and gets a trampoline as its code. For `wrap`, that is in effect

    def f(*args, **kwargs):
        return holder.wrapper(holder.original, *args, **kwargs)

torch.fx calls a copy of that code in which every parameter is positional, the starred ones too.
The trampoline notices, and calls `holder.flattened` with those values. The functions at the end of
this module serve that case. Pickles know them by name.
"""

import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, CoroutineType, FunctionType
from typing import Any

from rewriter.locate import Function, Installed, parameter_names
from rewriter.model import Live, Override, Redirect, Wrap, replaced
from rewriter.planning import review, signatures
from rewriter.planning.function_subject import trampolines
from rewriter.runtime.install import decorators, pickled_names
from rewriter.runtime.install.function_state import FunctionState
from rewriter.runtime.install.functions import placement

__name__ = pickled_names.adopt(__name__)

_ARGUMENTS = "{0}"  # In the text of a call, the placeholder for the trampoline's own arguments.


class Redirector:
    """Makes the `FunctionState`s in which a function redirects its calls.

    Each method takes `inner`, the function's state without that redirect, and returns a new state.
    The function itself is not changed.
    """

    def __init__(self, live: FunctionType, edited: CodeType, listing: placement.Listing) -> None:
        """`edited` is the function's code inside all redirects."""
        self.live = live
        self.edited = edited
        self.listing = listing

    def wrapped(self, inner: FunctionState, edit: Wrap) -> FunctionState:
        """The state in which a wrapper gets each call, with the inner state as its `original`."""
        original = placement.copy_in_state(self.live, inner)
        wrapper = _callee(edit, owner=None)
        names = parameter_names(self.edited)
        flattened = partial(_flat_wrapper, wrapper, original, names.positional, names.keyword_only)
        return self._with_trampoline(
            inner,
            call=f"{_callee_expression(edit)}(holder.original, {_ARGUMENTS})",
            objects={"wrapper": wrapper, "original": original, "flattened": flattened},
            signature=signatures.stated(original),
        )

    def overridden(self, inner: FunctionState, edit: Override, function: Function) -> FunctionState:
        """The state in which a replacement gets each call. `function` is the overridden `def`."""
        owner = None  # The class for a `super()` in the replacement.
        if function.is_method:
            owner = decorators.owner_of(self.live, self.edited.co_qualname)
        replacement = _callee(edit, owner or None)
        names = parameter_names(self.edited)
        flattened = partial(_flat_replacement, replacement, names.positional, names.keyword_only)

        # Show the function's own signature, with any parameters that the replacement adds.
        signature = signatures.stated(placement.copy_in_state(self.live, inner))
        replacement_signature = review.signature(edit.callee, Installed())
        if replacement_signature:
            signature = signatures.with_additions(signature, replacement_signature)
        return self._with_trampoline(
            inner,
            call=f"{_callee_expression(edit)}({_ARGUMENTS})",
            objects={"wrapper": replacement, "flattened": flattened},
            signature=signature,
        )

    def dispatching(self, inner: FunctionState, key: str) -> FunctionState:
        """The state in which each call runs the variant of its instance, or else `inner`.

        An instance has its variant, if any, as the attribute `key`. The trampoline calls `choose`
        to get the function to run, and then calls that function with the same arguments.
        """
        original = placement.copy_in_state(self.live, inner)
        first = self.edited.co_varnames[0]  # The name of `self`.

        # These two closures are pickled by value, and so `datasets` hashes their code. Their
        # names, lines and columns must stay exactly as they are.
        def choose(*args: Any, **kwargs: Any) -> Any:
            # Not by way of `__dict__`, on which `torch.compile` puts no guard.
            variant = getattr(args[0] if args else kwargs.get(first), key, None)
            return original if variant is None else variant.function

        closures: dict[str, Any] = {
            "wrapper": choose,
            "flattened": lambda *given: _flat(choose(*given), given)(*given),
        }
        for closure in closures.values():
            pickled_names.name_closure(closure, made_by="Fronting.by_instance")
        return self._with_trampoline(
            inner,
            call=f"holder.wrapper({_ARGUMENTS})({_ARGUMENTS})",
            objects=closures,
            signature=signatures.stated(original),
        )

    def _with_trampoline(
        self, inner: FunctionState, call: str, objects: dict[str, Any], signature: inspect.Signature
    ) -> FunctionState:
        """`inner` with a trampoline as its code, which returns the value of the expression `call`.

        In `call`, the name `holder` has `objects` as its attributes. `signature` is what
        `inspect.signature` is to show.
        """
        # The trampoline of a coroutine function needs these two to await what the call returns.
        objects = objects | {"isawaitable": inspect.isawaitable, "coroutine": CoroutineType}
        # Two code objects: one takes `*args, **kwargs`, and the other the real parameters.
        with_stars, with_parameters = trampolines(self.edited, call)
        code = placement.place(with_stars, self.listing, objects)
        stand_in = self._stand_in(inner, placement.place(with_parameters, self.listing, objects))
        # The trampoline takes `*args, **kwargs`, so the real signature has to be stated.
        marks = {"__signature__": signature, "__wrapped__": stand_in}
        return replaced(inner, code=code, marks=inner.marks | marks)

    def _stand_in(self, inner: FunctionState, code: CodeType) -> FunctionType:
        """The function to show as `__wrapped__`: it redirects too, but has the real parameters.

        Some tools read the parameters from the code that `inspect.unwrap` leads to, and call that.
        """
        stand_in = placement.copy_in_state(self.live, replaced(inner, code=code))
        attributes = vars(stand_in)
        attributes[decorators.STAND_IN] = True
        # `inspect.unwrap` must not go on to the stand-in of an inner redirect.
        if decorators.STAND_IN in getattr(attributes.get("__wrapped__"), "__dict__", ()):
            del attributes["__wrapped__"]
        return stand_in


def _callee(edit: Redirect, owner: type | None) -> Any:
    """The user's wrapper or replacement, ready to be put on a trampoline's holder.

    One that is named by a string becomes a `Late`, which imports it at the first call. If `owner`
    is given, a `super()` in the function works as in that class.
    """
    if not isinstance(edit.callee, Live):
        from rewriter.runtime.install.functions.late_import import Late

        return Late(edit.callee, owner)
    if owner is None:
        return edit.callee.value
    from rewriter.runtime.install.class_cell import with_class

    return with_class(edit.callee.value, owner)


def _callee_expression(edit: Redirect) -> str:
    """The expression by which a trampoline reaches the user's function: see `_callee`."""
    return "holder.wrapper" if isinstance(edit.callee, Live) else "holder.wrapper.loaded"


def _flat(function: Any, values: tuple[object, ...]) -> Callable[..., Any]:
    """A copy of a function with one positional parameter for each value, as torch.fx makes it.

    For example, `f(a, *args, b, **kwargs)` becomes `f(a, b, args, kwargs)`.
    """
    # dill pickles the globals that this reads along with `dispatching`'s lambda: add none.
    code = function.__code__
    flat_code = code.replace(
        co_flags=code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS),
        co_argcount=len(values),
        co_posonlyargcount=0,
        co_kwonlyargcount=0,
    )
    return placement.with_code(function, flat_code)


def _flat_replacement(
    replacement: Any, positional: tuple[str, ...], keyword_only: tuple[str, ...], *values: Any
) -> Any:
    """Call a replacement with the values that torch.fx has passed, all by position.

    `positional` and `keyword_only` are the names of the function's parameters. For
    `def f(a, *args, b, **kwargs)`, `values` are `a, b, args, kwargs`, and the call is
    `replacement(a, b=b)`: the values that stand for `*args` and `**kwargs` are dropped.
    """
    args = values[: len(positional)]
    kwargs = dict(zip(keyword_only, values[len(positional) :], strict=False))
    return replacement(*args, **kwargs)


def _flat_wrapper(
    wrapper: Any,
    original: Any,
    positional: tuple[str, ...],
    keyword_only: tuple[str, ...],
    *values: Any,
) -> Any:
    """Call a wrapper with the values that torch.fx has passed, as `_flat_replacement` does.

    For `def f(a, *args, b, **kwargs)`, torch.fx passes four values: `a, b, args, kwargs`. The
    wrapper is called as `wrapper(call_original, a, b=b)`. When it calls `call_original`, that adds
    the last two values again, and passes all four to a copy of `original` that takes them so.
    """
    names = positional + keyword_only
    starred_values = values[len(names) :]
    flat_original = _flat(original, values)

    def call_original(*args: Any, **kwargs: Any) -> Any:
        call = signatures.stated(original).bind(*args, **kwargs)
        call.apply_defaults()
        named_values = [call.arguments[name] for name in names]
        return flat_original(*named_values, *starred_values)

    return _flat_replacement(partial(wrapper, call_original), positional, keyword_only, *values)
