"""The helpers that the code of `static-masks` calls at run time.

`static_shape(x)` gives a stand-in for the tensor `x`, which lives for one statement. Indexing it
with a mask gives a second stand-in, a `_Selection`, which keeps the whole shape of `x`. Storing,
updating and reducing then use `torch.where`, so that no shape depends on the data.

An operation has a *static form* if it can be done in that way. Whatever has none goes to the
tensor's own indexing, which also raises the errors. A value called `whole` has the full shape of
the indexed view, or broadcasts to it.

Python runs `x[m] += v` as `t = x[m]; t += v; x[m] = t`. So it calls `__getitem__` on the stand-in
for `x`, then `__iadd__` on the stand-in `t`, and last `__setitem__` on the stand-in for `x`.
"""

import logging
import operator
from collections.abc import Callable
from numbers import Number
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.masks.region import Region, is_plain, region_of

_log = logging.getLogger("rewriter")
_Operator = Callable[[Any, Any], Any]


def static_shape(indexed: Any) -> Any:
    """A stand-in for a tensor on XLA or under `torch.compile`. Any other object is returned."""
    return _Indexed(indexed) if _is_traced(indexed) else indexed


def static_pair(indexed: Any) -> Any:
    """A stand-in for the `x` of `x[m] = y[m]` or `x[m] += v`, whose right side may be a stand-in.

    Every object is wrapped, tensor or not, so that its own `__setitem__` never gets a stand-in.
    """
    return _Paired(indexed)


def static_operand(value: Any) -> Any:
    """Wrap the right side of an augmented store, the `v` of `x[m] += v`, while compiling.

    `torch.compile` puts any operator with a tensor operand into its graph, without calling the
    `__iadd__` of the stand-in on the left. A `_Boxed` hides the tensor from it. A `_Selection` is
    no tensor, and needs no box.
    """
    if torch.compiler.is_compiling() and type(value) is not _Selection:
        return _Boxed(value)
    return value


def static_reduce(function: Callable[[Any], Any], value: Any) -> Any:
    """`function(value)`, for rewritten code such as `torch.sum(x[m])`.

    If `value` is a `_Selection` and `function` is one of torch's four reductions, the selection
    reduces itself with static shapes. Otherwise the function gets the value that stock code has.
    """
    if type(value) is _Selection:
        if function is torch.sum:
            return value.sum()
        if function is torch.mean:
            return value.mean()
        if function is torch.max:
            return value.max()
        if function is torch.min:
            return value.min()
    return function(_stock_value(value))


def static_select(function: Callable[[Any, Any], Any], tensor: Any, mask: Any) -> Any:
    """`function(tensor, mask)`. For a traced `torch.masked_select`, it may give a `_Selection`."""
    if function is torch.masked_select and _is_traced(tensor):
        return _Indexed(tensor).masked_select(mask)
    return function(tensor, mask)


def _is_traced(value: Any) -> bool:
    """Whether this is a tensor whose operations go into a graph, which wants static shapes."""
    return is_plain(value) and (value.is_xla or torch.compiler.is_compiling())


def _stock_value(value: Any) -> Any:
    """What the stock code would hold in the place of `value`, which may be a stand-in."""
    if type(value) is _Selection or type(value) is _Boxed:
        return value.stock_value()
    return value


class _Indexed:
    """Stands in for the `x` of `x[mask]`."""

    def __init__(self, indexed: Any) -> None:
        self.indexed = indexed

    def __getitem__(self, index: Any) -> Any:
        region = region_of(self.indexed, index)
        if region is None:
            return self.indexed[index]
        return _Selection(region)

    def masked_select(self, mask: Any) -> Any:
        """A `_Selection` for `x.masked_select(mask)`, or else torch's own result."""
        # Unlike an index, this mask is broadcast, and must be on the tensor's device.
        if is_plain(mask) and mask.device == self.indexed.device:
            broadcast_tensor, broadcast_mask = torch.broadcast_tensors(self.indexed, mask)
            region = region_of(broadcast_tensor, broadcast_mask)
            if region is not None:
                return _Selection(region)
        return self.indexed.masked_select(mask)

    def __setitem__(self, index: Any, value: Any) -> None:
        """Store with static shapes if the index and the value allow it, or else as stock does."""
        region = self._region_if_traced(index)
        if region is not None:
            whole = _storable(value, region)
            if whole is not None:
                region.write(whole)
                return
            if not torch.compiler.is_compiling():  # Logging would break the compiler's graph.
                _log.info("static-masks: this store keeps its dynamic shape", stack_info=True)
        self.indexed[index] = _stock_value(value)

    def _region_if_traced(self, index: Any) -> Region | None:
        """The region of a mask in a traced tensor. None for any other object or index."""
        if not _is_traced(self.indexed):
            return None
        return region_of(self.indexed, index)


class _Paired(_Indexed):
    """Stands in for the `x` of `x[mask] = y[mask]` or of `x[mask] += v`, whatever `x` is."""

    def __getitem__(self, index: Any) -> Any:
        region = self._region_if_traced(index)
        if region is None:
            # The right side of `+=` may still be a stand-in. A box unwraps that before it calls the
            # real value's operator.
            return _Boxed(self.indexed[index])
        return _Selection(region)


def _as_whole(value: Any, region: Region) -> Tensor | Number | None:
    """The right side of a store, as a number or tensor that broadcasts over the region's view.

    None if it has no such form, as for a list, or a tensor with a value for each selected element.
    """
    if type(value) is _Selection:  # The `y[m]` of `x[m] = y[m]`, which has the full shape of `y`.
        return value.values if region.accepts(value.region) else None
    if is_plain(value):
        return region.spread_tensor(value)
    if isinstance(value, Number):
        return value
    return None


def _storable(value: Any, region: Region) -> Tensor | None:
    """The right side of a store, as `region.write` takes it. None if there is no static form."""
    if not region.is_writable():
        return None
    whole = _as_whole(value, region)
    if whole is None:
        return None
    if type(value) is _Selection and value.values.dtype != region.view.dtype:
        # `region.cast` lets a tensor of one element through, since torch converts that. But `y[m]`
        # is empty if `m` is false, though `y` has one element, and torch then refuses its dtype.
        return None
    return region.cast(whole)


def _in_place(apply: _Operator) -> Callable[["_Boxed", Any], Any]:
    """Make the method of `_Boxed` for an augmented operator: `__iadd__` for `operator.iadd`."""

    def method(self: "_Boxed", operand: Any) -> Any:
        # Undo `static_operand`. The test is exact, since the subclass `_Selection` must stay whole.
        if type(operand) is _Boxed:
            return self.update(apply, operand.values)
        return self.update(apply, operand)

    return method


class _Boxed:
    """Either side of an augmented store, boxed so that its own operators never meet a stand-in."""

    def __init__(self, values: Any) -> None:
        self.values = values

    def stock_value(self) -> Any:
        return self.values

    def update(self, apply: _Operator, operand: Any) -> Any:
        """The result of `self += operand`, where `apply` is `operator.iadd` or one of its kind."""
        return apply(self.stock_value(), _stock_value(operand))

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


class _Selection(_Boxed):
    """Stands in for `x[mask]`, at the full shape of `x`. Like the stock selection, it is a copy.

    Its `values` are 1 outside the mask. Whatever `x` holds there, such as 0 or inf, could otherwise
    cause an error or a NaN in an operator's result or gradient.
    """

    def __init__(self, region: Region) -> None:
        self.region = region
        self.values = region.filled_outside(region.view, 1)

    def stock_value(self) -> Tensor:
        return self.region.select(self.values)

    def update(self, apply: _Operator, operand: Any) -> Any:
        """Apply an augmented operator at the full shape, or else to the stock selection."""
        whole = self._masked_operand(apply, operand)
        if whole is None:
            return apply(self.stock_value(), _stock_value(operand))
        self.values = apply(self.values, whole)
        return self

    def _masked_operand(self, apply: _Operator, operand: Any) -> Tensor | Number | None:
        """The `v` of `x[m] += v`, in a form that broadcasts over the full shape of `x`.

        `apply` is the operator. A tensor with dimensions gets ones outside the mask, as
        `self.values` has, so that `/=` divides 1 by 1 there. None if the update has no static form.
        """
        whole = _as_whole(operand, self.region)
        if not isinstance(whole, Tensor):  # A Python number, or None.
            return whole
        if whole.ndim == 0:
            if not _needs_mask(whole, apply):
                return whole
            # Masking gives the scalar dimensions, and then its dtype counts in torch's type
            # promotion: fp16 with an fp32 scalar is fp16, but with an fp32 vector it is fp32.
            if whole.dtype != self.values.dtype:
                return None
        return self.region.filled_outside(whole, 1)

    def sum(self) -> Tensor:
        return self._filled(0).sum()

    def mean(self) -> Tensor:
        """The mean of the selected elements. The sum is in fp32 or wider, so as not to overflow."""
        dtype = self.values.dtype
        if not (dtype.is_floating_point or dtype.is_complex):
            return self.stock_value().mean()  # This raises torch's error.
        total = self._filled(0).sum(dtype=torch.promote_types(dtype, torch.float32))
        return (total / self.region.count()).to(dtype)

    def max(self) -> Tensor:
        return self._extreme(torch.max, "max", is_max=True)

    def min(self) -> Tensor:
        return self._extreme(torch.min, "min", is_max=False)

    def _extreme(self, reduce: Callable[[Tensor], Tensor], name: str, is_max: bool) -> Tensor:
        """The maximum or the minimum of the selected elements.

        The other places are filled with a value that cannot win, such as -inf for a maximum.
        `reduce` is `torch.max` or `torch.min`, and `name` is its name for the error message.
        """
        dtype = self.values.dtype
        if dtype.is_complex:
            return reduce(self.stock_value())  # This raises torch's error.
        selects_any = self.region.mask.any()
        if not self.values.is_xla:  # On XLA, an assertion would be a copy to the host.
            torch._assert_async(selects_any, f"{name}(): the mask selects nothing")
        filling = _lowest(dtype) if is_max else _highest(dtype)
        found = reduce(self._filled(filling))
        if not dtype.is_floating_point:
            return found
        # If all that is selected is the filling, such as -inf, the filled places tie with it, and
        # torch would share the gradient among them too. The mean is the same value, with the right
        # gradient.
        ties_with_filling = found == filling
        # If nothing is selected, the mean is NaN. That stands for the error that XLA cannot raise.
        selects_nothing = ~selects_any
        return torch.where(ties_with_filling | selects_nothing, self.mean(), found)

    def _filled(self, filling: float) -> Tensor:
        return self.region.filled_outside(self.values, filling)


def _needs_mask(scalar: Tensor, apply: _Operator) -> bool:
    """Whether the scalar tensor `v` in `x[m] /= v`, or the like, must be kept to the mask's places.

    The gradient of `v` is a sum over all the places at which it is used. Those outside the mask add
    0 times the operator's derivative. For `+`, `-` and `*` that is 0. Another operator's
    derivative may be infinite, and 0 times that is NaN.
    """
    is_linear = apply is operator.iadd or apply is operator.isub or apply is operator.imul
    return bool(scalar.requires_grad) and not is_linear


def _lowest(dtype: torch.dtype) -> float:
    """The lowest value that a tensor of this dtype can hold."""
    if dtype == torch.bool:
        return False
    if dtype.is_floating_point:
        return float("-inf")
    return int(torch.iinfo(dtype).min)


def _highest(dtype: torch.dtype) -> float:
    """The highest value that a tensor of this dtype can hold."""
    if dtype == torch.bool:
        return True
    if dtype.is_floating_point:
        return float("inf")
    return int(torch.iinfo(dtype).max)
