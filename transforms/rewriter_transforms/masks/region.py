"""Where a boolean index falls in a tensor, worked out from shapes alone.

In `x[0, :, mask]`, the items other than the mask give a view, `x[0]`, whose shape is static. The
mask then covers some dimensions of that view. A `Region` holds the view and the mask. It does with
`torch.where` on the whole view what indexing does on the selected elements.

The *selection* is what the indexing gives. An *item* is what stands between the commas of an index.
A *basic* item is an integer, a slice, `None` or `...`; indexing with only those gives a view.

`torch.compile` traces all of this, so it keeps to plain classes, tuples and loops.
"""

from numbers import Number
from typing import Any

import torch
from torch import Tensor

_Shape = tuple[int, ...]

# The dtypes that have a static form. Others, such as the 8-bit floats, can be indexed, but lack the
# operations that replace the indexing.
_DTYPES = (
    *(torch.float32, torch.bfloat16, torch.float16, torch.float64),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
    *(torch.complex64, torch.complex128),
)


class Region:
    """A view of a tensor, and a mask over the view's dimensions from `start` on.

    The selection's shape would be `leading`, then the number of true elements, then `trailing`. For
    `x[:, mask]`, with `x` of `(2, 3, 4, 5)` and `mask` of `(3, 4)`, `start` is 1, `leading` is
    `(2,)` and `trailing` is `(5,)`.

    A tensor called `whole` has the view's shape, or broadcasts to it.
    """

    def __init__(self, view: Tensor, mask: Tensor, start: int) -> None:
        """`start` is the first of the view's dimensions that the mask covers."""
        self.mask_has_dimensions = mask.ndim > 0
        if not self.mask_has_dimensions:
            # For a scalar mask, `_region_between` has added a dimension of length 1 to the view.
            mask = mask.unsqueeze(0)
        self.view = view
        self.mask = mask
        self.leading = tuple(view.shape[:start])
        self.trailing = tuple(view.shape[start + mask.ndim :])
        # `torch.where` lines shapes up from the right, so the mask needs a 1 for each trailing
        # dimension: `(3, 4)` becomes `(3, 4, 1)` if `trailing` is `(5,)`.
        self.aligned_mask = mask.reshape(tuple(mask.shape) + (1,) * len(self.trailing))

    def filled_outside(self, whole: Tensor, filling: float) -> Tensor:
        """A copy of `whole` with `filling` where the mask is false. No gradient flows there."""
        return torch.where(self.aligned_mask, whole, whole.new_full((), filling))

    def select(self, whole: Tensor) -> Tensor:
        """The selected elements of a tensor of the view's shape. Their shape is not static."""
        all_leading = (slice(None),) * len(self.leading)
        return whole[(*all_leading, self.mask)]

    def count(self) -> Tensor:
        """How many elements are selected."""
        elements_per_entry = self.view.numel() // self.mask.numel()
        return self.mask.sum() * elements_per_entry

    def accepts(self, other: "Region") -> bool:
        """Whether the selection of `other` can be stored into this one, as in `x[m] = y[m]`.

        That needs the same device, and shapes that broadcast with the masks lined up. The masks'
        values are not compared: the transform writes such a store only if both sides have one
        index.
        """
        return (
            _on_same_device(other.view, self.view)
            and other.mask.shape == self.mask.shape
            and len(other.trailing) == len(self.trailing)
            and _broadcasts(other.leading + other.trailing, self.leading + self.trailing)
        )

    def spread_tensor(self, value: Tensor) -> Tensor | None:
        """Reshape the tensor in `x[mask] = value`, so that it broadcasts over the whole view.

        None unless it is dense, on a fitting device, and the same for each true entry of the mask.
        With a view `(2, 3, 4, 5)` and a mask `(3, 4)` that has n true entries, the selection is
        `(2, n, 5)`, and a value's shape is lined up with that from the right:

            (5,)         stays as it is
            (1, 5)       becomes (1, 1, 5)
            (2, 1, 5)    becomes (2, 1, 1, 5)
            (2, 7, 5)    gives None, since each of 7 entries has its own values
        """
        is_host_scalar = value.is_cpu and value.ndim == 0  # torch takes that on any device.
        is_on_usable_device = is_host_scalar or _on_same_device(value, self.view)
        if not _is_dense(value) or not is_on_usable_device:
            return None
        shape = tuple(value.shape)
        shape_of_one_entry = (*self.leading, 1, *self.trailing)  # The selection's, if n were 1.
        if not _broadcasts(shape, shape_of_one_entry):
            return None
        if value.ndim <= len(self.trailing):  # It has no dimension in the place of n.
            return value
        first_trailing = value.ndim - len(self.trailing)
        own_leading = shape[: first_trailing - 1]  # Without the 1 that stands in the place of n.
        own_trailing = shape[first_trailing:]
        ones_for_mask = (1,) * self.mask.ndim
        return value.reshape(own_leading + ones_for_mask + own_trailing)

    def cast(self, value: Tensor | Number) -> Tensor | None:
        """Convert a number or a tensor to the view's dtype and device, as `x[mask] = value` does.

        None if torch's own store may refuse the value's dtype. The caller then leaves the store to
        torch, which raises its own error.
        """
        if not isinstance(value, Tensor):
            scalar = self.view.new_zeros(())
            scalar[...] = value  # Unlike `masked_fill`, this lets -1e9 become -inf in fp16.
            return scalar
        if value.dtype != self.view.dtype and not self._is_converted_by_torch(value):
            return None
        return value.to(self.view.device, self.view.dtype)

    def _is_converted_by_torch(self, value: Tensor) -> bool:
        """Whether torch's own `x[mask] = value` is sure to convert `value` to the dtype of `x`.

        As a rule torch refuses another dtype. But for a single real number on the CPU, such as
        `torch.tensor(2)`, it takes a shortcut through `masked_fill_`, which converts.
        """
        if not self.mask_has_dimensions:  # torch turns a scalar mask into an index of integers.
            return False
        if self.view.is_xla:  # XLA implements the store by itself.
            return False
        return bool(value.is_cpu and value.numel() == 1 and not value.is_complex())

    def is_writable(self) -> bool:
        """Whether `write` is safe: True if no two elements of the view can share memory.

        `write` also writes the unselected elements back. Where elements share memory, as after
        `expand`, that could undo the store to a selected element.
        """
        if self.view.is_contiguous():
            return True
        for dimension in range(self.view.ndim):
            if self.view.shape[dimension] > 1 and _may_overlap_along(self.view, dimension):
                return False
        return True

    def write(self, whole: Tensor) -> None:
        """Store `whole` where the mask is true. Elsewhere the old elements are written back."""
        # Not `masked_fill_`, which would copy a tensor value to the CPU to read it.
        self.view.copy_(torch.where(self.aligned_mask, whole, self.view))


def is_plain(value: object) -> bool:
    """Whether this is a *plain* tensor: a `Tensor` or `Parameter`, and no subclass of either.

    A subclass may index in its own way.
    """
    return type(value) is Tensor or type(value) is torch.nn.Parameter


def region_of(tensor: Tensor, index: Any) -> Region | None:
    """The `Region` for `tensor[index]`, or None if that indexing must be left to torch.

    The index must have exactly one boolean mask, of a fitting shape, and otherwise only integers,
    slices, `None` and `...`. The tensor must be dense, not empty, and of a supported dtype.
    """
    items = index if type(index) is tuple else (index,)
    # torch calls an item *advanced* if it is not basic: a mask, a list or a tensor of integers.
    advanced_places = [place for place, item in enumerate(items) if not _is_basic(item)]
    if len(advanced_places) != 1:
        return None
    place = advanced_places[0]
    mask = items[place]
    if not _is_usable_mask(mask, tensor):
        return None
    return _region_between(tensor, items[:place], mask, items[place + 1 :])


def _region_between(
    tensor: Tensor, before: tuple[Any, ...], mask: Tensor, after: tuple[Any, ...]
) -> Region | None:
    """The region of `tensor[*before, mask, *after]`, where `before` and `after` are basic items.

    None if the index does not fit the tensor's shape, or if the view has no elements.

    For a tensor `(9, 2, 3, 4, 5)` and a mask `(3, 4)`, the index `[0, ..., mask, :]` has the view
    `tensor[0, ..., :, :, :]`, which is `(2, 3, 4, 5)`. The `0` leaves no dimension in the view, and
    the `...` leaves one. So the mask starts at dimension 1, where the view does have `(3, 4)`.
    """
    ellipsis_dimensions = _ellipsis_dimensions(tensor, mask, before + after)
    if ellipsis_dimensions is None:
        return None

    # Index with `:` in place of the mask, which keeps the dimensions that the mask covers.
    if mask.ndim > 0:
        in_place_of_mask: tuple[slice | None, ...] = (slice(None),) * mask.ndim
        covered_shape = tuple(mask.shape)
    else:  # A scalar mask adds a dimension to the result, as `None` does.
        in_place_of_mask = (None,)
        covered_shape = (1,)
    view = _basic_view(tensor, before + in_place_of_mask + after)

    start = _dimensions_left_by(before, ellipsis_dimensions)
    stop = start + len(covered_shape)
    mask_fits = tuple(view.shape[start:stop]) == covered_shape
    if not mask_fits or view.numel() == 0:
        return None
    return Region(view, mask.to(view.device), start)


def _ellipsis_dimensions(tensor: Tensor, mask: Tensor, basic_items: tuple[Any, ...]) -> int | None:
    """How many dimensions a `...` in the index stands for: all that the other items do not use up.

    None if the index is invalid, since it needs more dimensions than there are, or has two `...`.
    """
    ellipses = [item for item in basic_items if item is ...]
    integers_and_slices = [item for item in basic_items if _takes_dimension(item)]
    used_up = mask.ndim + len(integers_and_slices)
    if used_up > tensor.ndim or len(ellipses) > 1:
        return None
    return int(tensor.ndim - used_up)


def _is_usable_mask(mask: Any, tensor: Tensor) -> bool:
    """Whether `mask` is a boolean tensor, and `torch.where` can combine it with `tensor`."""
    if not is_plain(mask) or mask.dtype != torch.bool or tensor.dtype not in _DTYPES:
        return False
    if not _is_dense(tensor) or not _is_dense(mask):
        return False
    return bool(mask.is_cpu or _on_same_device(mask, tensor))


def _basic_view(tensor: Tensor, items: tuple[Any, ...]) -> Tensor:
    """`tensor[items]`, or the tensor itself if they are only `:` and `...`."""
    if all(_takes_all(item) for item in items):
        return tensor
    return tensor[items]


def _dimensions_left_by(items: tuple[Any, ...], ellipsis_dimensions: int) -> int:
    """How many dimensions of the view come from these basic items.

    An integer gives none, and `...` gives `ellipsis_dimensions`. So `[0, :, None]` gives 2.
    """
    count = 0
    for item in items:
        if item is ...:
            count += ellipsis_dimensions
        elif not isinstance(item, int):  # A slice keeps a dimension, and `None` adds one.
            count += 1
    return count


def _may_overlap_along(view: Tensor, dimension: int) -> bool:
    """Whether two elements with different indexes in `dimension` may lie at one place in memory.

    A dimension's stride is the distance in memory between neighbours along it. The other dimensions
    whose strides are no larger reach some distance together, the `span`. An overlap is possible if
    this dimension's stride is within that span.

    For dimension 0 of a view of shape `(2, 3)`:

    - Strides `(3, 1)`: a row spans 2, and the next row starts 3 further on. False.
    - Strides `(2, 1)`: a row spans 2, so `view[1, 0]` is `view[0, 2]`. True.
    - Strides `(0, 1)`, as `expand` gives: both rows are the same memory. True.
    """
    strides = view.stride()
    span = 0
    for other in range(view.ndim):
        length = view.shape[other]
        if other != dimension and length > 1 and strides[other] <= strides[dimension]:
            span += (length - 1) * strides[other]
    return bool(strides[dimension] <= span)


def _is_basic(item: object) -> bool:
    """Whether indexing with this item gives a view. To torch, a `bool` is a mask."""
    is_integer = isinstance(item, int) and not isinstance(item, bool)
    return is_integer or isinstance(item, slice) or item is None or item is ...


def _takes_dimension(item: object) -> bool:
    """Whether a basic item uses up one of the tensor's dimensions, as an integer or slice does."""
    return item is not None and item is not ...


def _takes_all(item: object) -> bool:
    """Whether an item is `:` or `...`."""
    if isinstance(item, slice):
        return item.start is None and item.stop is None and item.step is None
    return item is ...


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _on_same_device(one: Tensor, other: Tensor) -> bool:
    return bool(one.device == other.device)


def _broadcasts(shape: _Shape, to: _Shape) -> bool:
    """Whether broadcasting can stretch `shape` to `to`, as it can `(3, 1)` to `(2, 3, 4)`."""
    extra = len(to) - len(shape)
    if extra < 0:
        return False
    return all(length == 1 or length == to[extra + place] for place, length in enumerate(shape))
