"""Half-precision outputs that stand for the fp32 copies which accelerate would have made.

The type tells them from the logits of a model that runs in half precision without accelerate,
which must take the stock path. It also means that code which `dpo-low-memory` did not edit never
computes in half precision: that code gets the fp32 copy after all.
"""

from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils import recursively_apply

from rewriter import RewriteError
from rewriter_transforms.notices import say_once

_SAME_IN_ANY_PRECISION = {"argmax", "device", "dim", "ndim", "requires_grad", "shape", "size"}


class Deferred(torch.Tensor):  # type: ignore[misc]
    owner = "dpo-low-memory"
    views = frozenset({"__getitem__", "chunk", "detach"})  # Their results are deferred too.

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name = function.__self__.__name__ if function.__name__ == "__get__" else function.__name__
        if name == "dtype":
            return torch.float32
        if name == "contiguous":  # Chunks are cut from any layout.
            return args[0]
        in_place = name == "__setitem__" or (name.endswith("_") and not name.startswith("_"))
        if in_place and args and is_deferred(args[0]):  # Made on a copy, it would be lost.
            raise RewriteError(f"{cls.owner} cannot change logits in place, as {name} does")
        is_exact = name in cls.views or name in _SAME_IN_ANY_PRECISION
        if not is_exact:
            say_once(f"{cls.owner} runs the stock path for {name}, on logits copied to fp32")
        args, kwargs = _each(half if is_exact else _upcast, (args, kwargs or {}))
        result = function(*args, **kwargs)
        return recursively_apply(cls.of, result) if name in cls.views else result

    @classmethod
    def of(cls, tensor: Any) -> Any:
        return tensor.as_subclass(cls)


def defer(outputs: Any, kind: type[Deferred] = Deferred) -> Any:
    """Outputs as accelerate converts them, but for those with a vector for each token."""

    def convert(tensor: Any) -> Any:
        if tensor.dtype not in (torch.float16, torch.bfloat16):
            return tensor
        return kind.of(tensor) if tensor.ndim > 2 else tensor.float()

    return recursively_apply(convert, outputs)


def in_fp32(outputs: Any) -> Any:
    """Outputs with the deferred copies made."""
    return _each(_upcast, outputs) if is_deferred(outputs.logits) else outputs


def is_deferred(tensor: Any) -> bool:
    return isinstance(tensor, Deferred)


def half(tensor: Any) -> Any:
    """The plain tensor behind a deferred one."""
    return tensor.as_subclass(torch.Tensor)


def _upcast(tensor: Any) -> Any:
    return half(tensor).float()


def _each(function: Callable[[Any], Any], nest: Any) -> Any:
    return recursively_apply(function, nest, test_type=is_deferred)
