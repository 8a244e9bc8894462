"""The state of a function that hands its calls to another: a wrapper, or a replacement."""

import inspect
from collections.abc import Callable
from functools import partial
from types import CodeType, CoroutineType, FunctionType
from typing import Any

from rewriter.locate import Function, Installed, parameter_names
from rewriter.model import Live, Override, Redirect, Wrap, replaced
from rewriter.planning import review, signatures
from rewriter.planning.function_subject import trampolines
from rewriter.runtime.install import annotating, placement, unwrapping
from rewriter.runtime.install.registry import State


class Fronting:
    def __init__(self, live: FunctionType, edited: CodeType, shown: placement.Listing) -> None:
        """`edited` is the code inside all wrappers."""
        self.live, self.edited, self.shown = live, edited, shown
        self.names = parameter_names(edited)

    def wrapped(self, inner: State, edit: Wrap) -> State:
        original, (wrapper, callee) = like(self.live, inner), _callee(edit, None)
        flat = partial(
            _flat_wrapper, wrapper, original, self.names.positional, self.names.keyword_only
        )
        bound = {"wrapper": wrapper, "original": original, "flattened": flat}
        return self._state(
            inner, f"{callee}(holder.original, {{0}})", bound, signatures.stated(original)
        )

    def overridden(self, inner: State, edit: Override, function: Function) -> State:
        owner = function.is_method and unwrapping.owning_class(self.live, self.edited.co_qualname)
        replacement, callee = _callee(edit, owner or None)
        flat = partial(
            _flat_replacement, replacement, self.names.positional, self.names.keyword_only
        )
        signature = signatures.stated(like(self.live, inner))
        if own := review.signature(edit.callee, Installed()):
            signature = signatures.with_additions(signature, own)
        bound = {"wrapper": replacement, "flattened": flat}
        return self._state(inner, f"{callee}({{0}})", bound, signature)

    def by_instance(self, inner: State, key: str) -> State:
        """An instance that has a variant under `key` runs that, and any other runs `inner`."""
        original, first = like(self.live, inner), self.edited.co_varnames[0]

        def choose(*args: Any, **kwargs: Any) -> Any:
            # Not by way of `__dict__`, on which `torch.compile` puts no guard.
            variant = getattr(args[0] if args else kwargs.get(first), key, None)
            return original if variant is None else variant.function

        bound = {
            "wrapper": choose,
            "flattened": lambda *given: _flat(choose(*given), given)(*given),
        }
        return self._state(inner, "holder.wrapper({0})({0})", bound, signatures.stated(original))

    def _state(
        self, inner: State, call: str, bound: dict[str, Any], signature: inspect.Signature
    ) -> State:
        bound = bound | {"isawaitable": inspect.isawaitable, "coroutine": CoroutineType}
        codes = trampolines(self.edited, call)
        code, spelled_out = (placement.place(each, self.shown, bound) for each in codes)
        # The trampoline takes the arguments as they were passed, so the signature is stated. What
        # reads it from the code that `inspect.unwrap` leads to finds a changed function too.
        stand_in = like(self.live, replaced(inner, code=spelled_out))
        vars(stand_in)[unwrapping.STAND_IN] = True
        if unwrapping.STAND_IN in getattr(vars(stand_in).get("__wrapped__"), "__dict__", ()):
            del vars(stand_in)["__wrapped__"]
        marks = {"__signature__": signature, "__wrapped__": stand_in}
        return replaced(inner, code=code, marks=inner.marks | marks)


def like(live: FunctionType, state: State) -> FunctionType:
    """Another function, which is to a caller what `live` is in that state."""
    other = placement.with_code(live, state.code)
    defaults = {name: value[0] for name, value in state.added.items()}
    other.__kwdefaults__ = (live.__kwdefaults__ or {}) | defaults or None
    if not state.annotate:
        other.__annotations__ = dict(live.__annotations__)
    annotating.change(other, state.annotate, {}, state.annotations)
    other.__qualname__, other.__module__ = live.__qualname__, live.__module__
    other.__doc__ = state.doc
    vars(other).update(state.marks)
    return other


def _callee(edit: Redirect, owner: type | None) -> tuple[Any, str]:
    """What a trampoline holds as `wrapper`, and how it gets from there to a function."""
    if not isinstance(edit.callee, Live):
        from rewriter.runtime.install.late import Late

        return Late(edit.callee, owner), "holder.wrapper.loaded"
    if owner is None:
        return edit.callee.value, "holder.wrapper"
    from rewriter.runtime.install.inheriting import with_class

    return with_class(edit.callee.value, owner), "holder.wrapper"


# The rest takes calls from a tracer that has made every parameter positional, the stars too.
_Names = tuple[str, ...]


def _flat(function: Any, values: tuple[object, ...]) -> Callable[..., Any]:
    code = function.__code__
    flags = code.co_flags & ~(inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    counts = {"co_argcount": len(values), "co_posonlyargcount": 0, "co_kwonlyargcount": 0}
    return placement.with_code(function, code.replace(co_flags=flags, **counts))


def _flat_replacement(replacement: Any, leading: _Names, keywords: _Names, *values: Any) -> Any:
    named = dict(zip(keywords, values[len(leading) :], strict=False))
    return replacement(*values[: len(leading)], **named)


def _flat_wrapper(
    wrapper: Any, original: Any, leading: _Names, keywords: _Names, *values: Any
) -> Any:
    names, flat = leading + keywords, _flat(original, values)

    def call(*args: Any, **kwargs: Any) -> Any:
        given = signatures.stated(original).bind(*args, **kwargs)
        given.apply_defaults()
        return flat(*(given.arguments[name] for name in names), *values[len(names) :])

    return _flat_replacement(partial(wrapper, call), leading, keywords, *values)
