"""What the code that `static-masks` writes calls at run time.

Each stand-in lives for one statement. Whatever has no static form goes to the tensor's own
indexing, which also raises the errors.
"""

import logging
import operator
from collections.abc import Callable
from typing import Any

import torch

from rewriter_transforms.masks.region import Region, is_plain, locate

_log = logging.getLogger("rewriter")
_Operator = Callable[[Any, Any], Any]


def static_shape(indexed: Any) -> Any:
    """A stand-in for a tensor on XLA or under `torch.compile`. Anything else, as it is."""
    return _Indexed(indexed) if _is_traced(indexed) else indexed


def static_pair(indexed: Any) -> Any:
    """A stand-in for any target whose value may be a stand-in too."""
    return _Paired(indexed)


def static_operand(value: Any) -> Any:
    """The right side of an augmented store.

    `torch.compile` puts any operator with a tensor operand into its graph, without asking the
    stand-in on the left. So there the tensor goes in a box.
    """
    is_bare = torch.compiler.is_compiling() and type(value) is not _Selection
    return _Loaded(value) if is_bare else value


def static_reduce(function: Callable[[Any], Any], value: Any) -> Any:
    """`function(value)`, where the value may be a selection."""
    if type(value) is _Selection:
        for name in ("sum", "mean", "max", "min"):
            if function is getattr(torch, name):
                return getattr(value, name)()
    return function(_real(value))


def static_select(function: Callable[[Any, Any], Any], tensor: Any, mask: Any) -> Any:
    """`function(tensor, mask)`, or a selection if that is `torch.masked_select`."""
    is_static = function is torch.masked_select and _is_traced(tensor)
    return _Indexed(tensor).masked_select(mask) if is_static else function(tensor, mask)


def _is_traced(value: Any) -> bool:
    return is_plain(value) and (value.is_xla or torch.compiler.is_compiling())


def _real(value: Any) -> Any:
    """What the original code would hold in the place of `value`."""
    return value.real() if type(value) is _Selection or type(value) is _Loaded else value


class _Indexed:
    def __init__(self, indexed: Any) -> None:
        self.indexed = indexed

    def __getitem__(self, index: Any) -> Any:
        region = locate(self.indexed, index)
        return self.indexed[index] if region is None else _Selection(region)

    def masked_select(self, mask: Any) -> Any:
        """Unlike an index, this mask is broadcast, and must be on the tensor's device."""
        is_beside = is_plain(mask) and mask.device == self.indexed.device
        region = locate(*torch.broadcast_tensors(self.indexed, mask)) if is_beside else None
        return self.indexed.masked_select(mask) if region is None else _Selection(region)

    def __setitem__(self, index: Any, value: Any) -> None:
        region = locate(self.indexed, index) if _is_traced(self.indexed) else None
        whole = _stored(value, region) if region is not None and region.is_writable() else None
        if region is not None and whole is not None:
            region.write(whole)
            return
        if region is not None and not torch.compiler.is_compiling():  # A log breaks the graph.
            _log.info("static-masks: this store keeps its dynamic shape", stack_info=True)
        self.indexed[index] = _real(value)


class _Paired(_Indexed):
    def __getitem__(self, index: Any) -> Any:
        region = locate(self.indexed, index) if _is_traced(self.indexed) else None
        return _Loaded(self.indexed[index]) if region is None else _Selection(region)


def _spread(value: Any, region: Region) -> Any:
    """`value` as it broadcasts over the whole region. None if that depends on the mask's data."""
    if type(value) is _Selection:
        return value.values if region.takes(value.region) else None
    return region.spread(value)


def _stored(value: Any, region: Region) -> Any:
    """A spread value in the region's dtype. None for one that a store may refuse."""
    whole = _spread(value, region)
    if type(value) is _Selection and value.values.dtype != region.view.dtype:
        return None
    return None if whole is None else region.cast(whole)


def _in_place(apply: _Operator) -> Callable[["_Loaded", Any], Any]:
    def method(self: "_Loaded", operand: Any) -> Any:
        return self.update(apply, operand.values if type(operand) is _Loaded else operand)

    return method


class _Loaded:
    """A side of an augmented store that is no selection, and must not meet a stand-in."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def real(self) -> Any:
        return self.values

    def update(self, apply: _Operator, operand: Any) -> Any:
        return apply(self.real(), _real(operand))

    __iadd__ = _in_place(operator.iadd)
    __isub__ = _in_place(operator.isub)
    __imul__ = _in_place(operator.imul)
    __itruediv__ = _in_place(operator.itruediv)
    __ifloordiv__ = _in_place(operator.ifloordiv)
    __imod__ = _in_place(operator.imod)
    __ipow__ = _in_place(operator.ipow)
    __iand__ = _in_place(operator.iand)
    __ior__ = _in_place(operator.ior)
    __ixor__ = _in_place(operator.ixor)
    __ilshift__ = _in_place(operator.ilshift)
    __irshift__ = _in_place(operator.irshift)


class _Selection(_Loaded):
    """`x[mask]` at the full shape of `x`: a copy, as the original is, with ones outside the mask.

    No operator makes an error or a NaN of ones, in its result or in its gradient.
    """

    def __init__(self, region: Region) -> None:
        self.region = region
        self.values = region.only(region.view, 1)

    def real(self) -> Any:
        return self.region.select(self.values)

    def update(self, apply: _Operator, operand: Any) -> Any:
        whole = _spread(operand, self.region)
        is_linear = apply is operator.iadd or apply is operator.isub or apply is operator.imul
        if isinstance(whole, torch.Tensor) and whole.ndim > 0:
            whole = self.region.only(whole, 1)
        elif isinstance(whole, torch.Tensor) and whole.requires_grad and not is_linear:
            # Masking gives it dimensions, and with them another part in type promotion.
            whole = self.region.only(whole, 1) if whole.dtype == self.values.dtype else None
        if whole is None:
            return apply(self.real(), _real(operand))
        self.values = apply(self.values, whole)
        return self

    def sum(self) -> Any:
        return self.region.only(self.values, 0).sum()

    def mean(self) -> Any:
        dtype = self.values.dtype
        if not (dtype.is_floating_point or dtype.is_complex):
            return self.real().mean()
        wide = torch.promote_types(dtype, torch.float32)
        return (self.region.only(self.values, 0).sum(dtype=wide) / self.region.count()).to(dtype)

    def max(self) -> Any:
        return self.extreme(torch.max, "max", is_max=True)

    def min(self) -> Any:
        return self.extreme(torch.min, "min", is_max=False)

    def extreme(self, reduce: Callable[[Any], Any], name: str, is_max: bool) -> Any:
        dtype = self.values.dtype
        if dtype.is_complex:
            return reduce(self.real())
        has_any = self.region.mask.any()
        if not self.values.is_xla:  # There an assertion is a copy to the host.
            torch._assert_async(has_any, f"{name}(): the mask selects nothing")
        if dtype == torch.bool:
            return reduce(self.region.only(self.values, not is_max))
        if not dtype.is_floating_point:
            limits = torch.iinfo(dtype)
            return reduce(self.region.only(self.values, limits.min if is_max else limits.max))
        neutral = float("-inf" if is_max else "inf")
        found = reduce(self.region.only(self.values, neutral))
        # A result that ties with the filling would share its gradient with it. All that is
        # selected is then equal, so that the mean has the right value and gradient.
        # The mean of nothing is NaN, which stands for the error that XLA cannot raise.
        return torch.where((found == neutral) | ~has_any, self.mean(), found)
