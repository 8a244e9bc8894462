"""Where a boolean index falls in a tensor, worked out from shapes alone."""

from numbers import Number
from typing import Any

import torch

# Others, such as the 8-bit floats, can be indexed but lack the operations used in its place.
_DTYPES = (
    *(torch.float32, torch.bfloat16, torch.float16, torch.float64),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
    *(torch.complex64, torch.complex128),
)


def is_plain(value: Any) -> bool:
    """Whether this is a tensor. A subclass may index in its own way."""
    return type(value) is torch.Tensor or type(value) is torch.nn.Parameter


def locate(tensor: Any, index: Any) -> "Region | None":
    """None unless `index` is one mask that fits, among integers, slices, `None` and `...`."""
    items = index if type(index) is tuple else (index,)
    places = [place for place, item in enumerate(items) if not _is_basic(item)]
    if len(places) != 1 or not is_plain(items[places[0]]):
        return None
    before, mask, after = items[: places[0]], items[places[0]], items[places[0] + 1 :]
    if mask.dtype != torch.bool or tensor.dtype not in _DTYPES:
        return None
    if not _is_dense(tensor) or not _is_dense(mask) or not (mask.is_cpu or _beside(mask, tensor)):
        return None
    spare = tensor.ndim - mask.ndim - len([i for i in before + after if _takes_dimension(i)])
    if spare < 0 or len([item for item in items if item is ...]) > 1:
        return None
    start = sum([spare if item is ... else 1 for item in before if not isinstance(item, int)])
    # A mask without dimensions adds one, of length 1 or 0.
    basic = before + ((slice(None),) * mask.ndim or (None,)) + after
    view = tensor if all(_takes_all(item) for item in basic) else tensor[basic]
    if (
        tuple(view.shape[start : start + max(mask.ndim, 1)]) != (tuple(mask.shape) or (1,))
        or view.numel() == 0
    ):
        return None
    return Region(view, mask.to(view.device), start)


class Region:
    """A view, and a mask over its dimensions from `start` on.

    The selection's shape would be `leading`, then the number of true elements, then `trailing`.
    """

    def __init__(self, view: Any, mask: Any, start: int) -> None:
        self.has_dimensions = mask.ndim > 0
        mask = mask if self.has_dimensions else mask.unsqueeze(0)
        self.view, self.mask = view, mask
        self.leading = tuple(view.shape[:start])
        self.trailing = tuple(view.shape[start + mask.ndim :])
        # Indexing aligns a mask with the leading dimensions, and broadcasting with the trailing.
        self.aligned = mask.reshape(tuple(mask.shape) + (1,) * len(self.trailing))

    def only(self, whole: Any, filling: float) -> Any:
        """`whole` with `filling` outside the mask, where no gradient reaches it either."""
        return torch.where(self.aligned, whole, whole.new_full((), filling))

    def select(self, whole: Any) -> Any:
        return whole[(slice(None),) * len(self.leading) + (self.mask,)]

    def count(self) -> Any:
        return self.mask.sum() * (self.view.numel() // self.mask.numel())

    def takes(self, other: "Region") -> bool:
        """Whether a selection by an equal mask broadcasts to this one, element for element."""
        return (
            _beside(other.view, self.view)
            and other.mask.shape == self.mask.shape
            and len(other.trailing) == len(self.trailing)
            and _broadcasts(other.leading + other.trailing, self.leading + self.trailing)
        )

    def spread(self, value: Any) -> Any:
        """A value that is the same for each selected element, shaped for the view. Else None."""
        if not is_plain(value):
            return value if isinstance(value, Number) else None
        is_host_scalar = value.is_cpu and value.ndim == 0
        if not _is_dense(value) or not (is_host_scalar or _beside(value, self.view)):
            return None
        shape = tuple(value.shape)
        if not _broadcasts(shape, (*self.leading, 1, *self.trailing)):
            return None
        at = len(shape) - len(self.trailing)
        return (
            value if at < 1 else value.reshape(shape[: at - 1] + (1,) * self.mask.ndim + shape[at:])
        )

    def cast(self, value: Any) -> Any:
        """A spread value as a store converts it, or None for one that a store may refuse."""
        if not isinstance(value, torch.Tensor):
            cell = self.view.new_zeros(())
            cell[...] = value  # Unlike `masked_fill`, this lets -1e9 become -inf in fp16.
            return cell
        # Only the shortcut that torch takes for one number on the host converts it.
        is_number = value.is_cpu and value.numel() == 1 and not value.is_complex()
        converts = is_number and self.has_dimensions and not self.view.is_xla
        if value.dtype != self.view.dtype and not converts:
            return None
        return value.to(self.view.device, self.view.dtype)

    def is_writable(self) -> bool:
        """False where elements may share memory: writing back the old ones would undo the store."""
        if self.view.is_contiguous():
            return True
        steps = [(n, by) for n, by in zip(self.view.shape, self.view.stride()) if n > 1]  # noqa: B905
        return all(
            stride
            > sum([(n - 1) * by for j, (n, by) in enumerate(steps) if j != i and by <= stride])
            for i, (_, stride) in enumerate(steps)
        )

    def write(self, whole: Any) -> None:
        # `masked_fill_` with a tensor reads it on the host.
        self.view.copy_(torch.where(self.aligned, whole, self.view))


def _is_basic(item: Any) -> bool:
    is_integer = isinstance(item, int) and not isinstance(item, bool)
    return is_integer or isinstance(item, slice) or item is None or item is ...


def _takes_dimension(item: Any) -> bool:
    return item is not None and item is not ...


def _takes_all(item: Any) -> bool:
    if isinstance(item, slice):
        return item.start is None and item.stop is None and item.step is None
    return item is ...


def _is_dense(tensor: Any) -> bool:
    return tensor.layout == torch.strided and not tensor.is_nested


def _beside(one: Any, other: Any) -> bool:
    return bool(one.device == other.device)


def _broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    extra = len(to) - len(shape)
    return extra >= 0 and all(n == 1 or n == to[extra + i] for i, n in enumerate(shape))
