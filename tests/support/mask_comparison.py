"""Running a function stock and on the static path of static-masks, and comparing all it does."""

import contextlib
import warnings
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mask_idioms import rewritten


def static_path():
    """The path that XLA and torch.compile take, run eagerly, which is far quicker to test."""
    return mock.patch("torch.compiler.is_compiling", lambda: True)


class MaskUses(TorchDispatchMode):
    """Counts the operations that index by a boolean tensor."""

    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if name in ("index", "index_put_", "index_put", "_index_put_impl_"):
            self.count += any(each is not None and each.dtype == torch.bool for each in args[1])
        self.count += name in ("nonzero", "masked_select")
        return operation(*args, **kwargs or {})


def observe(function, make, path=contextlib.nullcontext):
    """The error, or else the result, the arguments afterwards and their gradients."""
    arguments = make()
    leaves = [each for each in arguments if getattr(each, "requires_grad", False) and each.is_leaf]
    # A clone can be stored into, and leads the gradient back to its leaf.
    passed = [each.clone() if any(each is leaf for leaf in leaves) else each for each in arguments]
    try:
        with path(), MaskUses() as uses, warnings.catch_warnings(action="ignore"):
            result = function(*passed)
    except Exception as error:
        return error, uses.count
    if getattr(result, "requires_grad", False):
        weights = torch.arange(result.numel()).reshape(result.shape) % 3 + 1
        try:
            result.backward(weights.to(result.dtype))
        except RuntimeError as error:
            return error, uses.count
    tensors = [each for each in passed if isinstance(each, torch.Tensor)]
    bases = [each._base for each in tensors]
    return [result, tensors, bases, [leaf.grad for leaf in leaves]], uses.count


def compare(function, make, *, static=True, **tolerance):
    """Assert that both paths do the same. Gives the result, or the error.

    `static` says whether the rewritten function must do without boolean indexing. None: either.
    """
    expected, stock_uses = observe(function, make)
    found, uses = observe(rewritten(function), make, static_path)
    if isinstance(expected, Exception):
        assert type(found) is type(expected), (found, expected)
        return found
    assert not isinstance(found, Exception), repr(found)
    tolerance = tolerance or {"rtol": 0, "atol": 0}
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerance)
    if static is not None:
        assert (uses == 0) == static, f"{uses} boolean indexes, against {stock_uses} in stock"
    return found[0]
