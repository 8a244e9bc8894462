"""Half-precision outputs that stand for the fp32 copies which accelerate would have made.

They have a type of their own, `Deferred`, for two reasons. It distinguishes them from the logits of
a model that runs in half precision without accelerate, which must take the stock path. And code
that `dpo-low-memory` did not edit never computes in half precision: it gets the fp32 copy.

A *plain* tensor is an ordinary one, which is not `Deferred`.
"""

from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils import recursively_apply
from torch import Tensor

from rewriter import RewriteError
from rewriter_transforms.notices import say_once

_SAME_IN_ANY_PRECISION = {"argmax", "device", "dim", "ndim", "requires_grad", "shape", "size"}


class Deferred(Tensor):  # type: ignore[misc]
    """A half-precision tensor that behaves as its fp32 copy, and makes that only if it must."""

    transform_name = "dpo-low-memory"  # For messages.
    views = frozenset({"__getitem__", "chunk", "detach"})  # Their results are deferred too.

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """torch calls this in place of any function, method or property that meets such a tensor.

        - `dtype` says fp32, and `contiguous` does nothing.
        - A change in place is refused.
        - A view, such as a slice, is deferred too.
        - What precision cannot affect, such as `shape`, is answered by the half-precision tensor.
        - Any other function gets an fp32 copy, with a warning.
        """
        kwargs = kwargs or {}
        name = _name_of(function)
        if name == "dtype":
            return torch.float32
        if name == "contiguous":  # A copy would cost memory, and chunks work with any layout.
            return args[0]
        if _works_in_place(name) and args and is_deferred(args[0]):
            # Made on a copy, the change would be lost.
            raise RewriteError(
                f"{cls.transform_name} cannot change logits in place, as {name} does"
            )
        if name in cls.views:
            view = _call_on(half, function, args, kwargs)
            return recursively_apply(cls.of, view)
        if name in _SAME_IN_ANY_PRECISION:
            return _call_on(half, function, args, kwargs)
        say_once(f"{cls.transform_name} runs the stock path for {name}, on logits copied to fp32")
        return _call_on(_upcast, function, args, kwargs)

    @classmethod
    def of(cls, tensor: Tensor) -> Tensor:
        """The same tensor as this type, without a copy."""
        return tensor.as_subclass(cls)


def defer(outputs: Any, kind: type[Deferred] = Deferred) -> Any:
    """Convert a model's outputs to fp32 as accelerate does, except for the large tensors.

    The large tensors are those with a vector for each token, such as the logits. They are not
    copied, but get the type `kind`.
    """

    def convert(tensor: Tensor) -> Tensor:
        if tensor.dtype not in (torch.float16, torch.bfloat16):
            return tensor
        if tensor.ndim > 2:  # Such as (batch, sequence, vocabulary).
            return kind.of(tensor)
        return tensor.float()

    return recursively_apply(convert, outputs)


def in_fp32(outputs: Any) -> Any:
    """A model's outputs, in which each deferred tensor is replaced by a real fp32 copy."""
    if not is_deferred(outputs.logits):
        return outputs
    return _map_deferred(_upcast, outputs)


def is_deferred(tensor: object) -> bool:
    return isinstance(tensor, Deferred)


def half(tensor: Tensor) -> Tensor:
    """The plain half-precision tensor behind a deferred one."""
    return tensor.as_subclass(Tensor)


def _upcast(tensor: Tensor) -> Tensor:
    return half(tensor).float()


def _name_of(function: Any) -> str:
    """The name of a torch function. torch passes the read of a property as its `__get__`."""
    named = function.__self__ if function.__name__ == "__get__" else function
    return str(named.__name__)


def _works_in_place(name: str) -> bool:
    """Whether this is a store, or a method such as `mul_` that changes its tensor."""
    return name == "__setitem__" or (name.endswith("_") and not name.startswith("_"))


def _call_on(convert: Callable[[Tensor], Tensor], function: Any, args: Any, kwargs: Any) -> Any:
    """Call a torch function, with each deferred argument converted to a plain tensor."""
    plain_args, plain_kwargs = _map_deferred(convert, (args, kwargs))
    return function(*plain_args, **plain_kwargs)


def _map_deferred(convert: Callable[[Tensor], Tensor], nested: Any) -> Any:
    """Convert each deferred tensor within nested tuples, lists and dicts."""
    return recursively_apply(convert, nested, test_type=is_deferred)
