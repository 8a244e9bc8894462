"""The rules for reshaping and indexing logits.

A view keeps the formula, and only rearranges `rows`, the tensor that says which token stands at
each place. So `logits[:, :-1].reshape(-1, words)` computes nothing.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm.autocast import current_autocast
from rewriter_transforms.lm.formula import Operation
from rewriter_transforms.lm.unread import Args, Kwargs, Unread, ViewOf

RESHAPES = ("view", "reshape", "flatten", "contiguous", "detach")


def reshape(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for one of `RESHAPES`, if it keeps the dtype and the dimension of the words."""
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args

    def make_view(plain: Tensor) -> Tensor:
        return function(plain, *other_args, **kwargs)

    keeps_gradient = torch.is_grad_enabled() and function.__name__ != "detach"
    with torch.set_grad_enabled(keeps_gradient):
        # A meta tensor has no memory, and gives the new shape, or else stock's error.
        trial = make_view(torch.empty(logits.shape, dtype=logits.dtype, device="meta"))
        if trial.dtype != logits.dtype or trial.shape[-1:] != logits.shape[-1:]:
            return None
        rows = logits.rows.reshape(trial.shape[:-1])
        return _view(logits, rows, words=slice(None), make_view=make_view)


def index(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `logits[...]`, if it takes a slice of the words, or all of them.

    The index is split: its last item cuts the words, and the others pick from `rows`. So
    `logits[:, :-1]` has the rows `rows[:, :-1]`.
    """
    logits, written_index = args
    items = list(written_index) if isinstance(written_index, tuple) else [written_index]
    if not isinstance(logits, Unread) or not all(_is_supported(item) for item in items):
        return None
    full_index = _for_every_dimension(items, logits.ndim)
    if full_index is None:
        return None
    *tokens, words = full_index
    if type(words) is not slice:
        return None
    rows = logits.rows[tuple(tokens)]
    if any(torch.is_tensor(item) for item in items):  # In stock that gives a copy, and no view.
        return _view(logits, rows, words, make_view=None)
    return _view(logits, rows, words, make_view=lambda plain: plain[written_index])


def _is_supported(item: object) -> bool:
    return item is ... or type(item) in (int, slice, Tensor)


def _for_every_dimension(items: list[Any], dimensions: int) -> list[Any] | None:
    """Write an index out in full. None if it has more items than the tensor has dimensions.

    For three dimensions, `[0]` becomes `[0, :, :]`, and `[..., 0]` becomes `[:, :, 0]`.
    """
    spare = dimensions - sum(_dimensions_taken(item) for item in items)
    if spare < 0:
        return None
    colons = [slice(None)] * spare
    for place, item in enumerate(items):
        if item is ...:
            return items[:place] + colons + items[place + 1 :]
    return items + colons


def _dimensions_taken(item: Any) -> int:
    """How many dimensions an item of an index uses up. A mask takes as many as it has."""
    if item is ...:
        return 0
    if torch.is_tensor(item) and item.dtype == torch.bool:
        return int(item.ndim)
    return 1


def _view(
    logits: Unread, rows: Tensor, words: slice, make_view: Callable[[Tensor], Tensor] | None
) -> Unread | None:
    """The logits of these `rows` and `words`.

    `make_view` makes the same view of logits that have been read. It is None if the result shares
    no memory. Gives None if the logits have no formula to build on.
    """
    formula = logits.formula_to_build_on()
    if formula is None:
        return None
    full_width = logits.shape[-1]
    width = len(range(full_width)[words])  # How many words the slice keeps.
    if width != full_width:
        cut = Operation(
            dtype=logits.dtype,
            function=lambda values: values[:, words],
            args=(formula.node,),
            kwargs={},
            autocast=current_autocast(logits.device),
        )
        formula = replace(formula, node=cut)
    view = Unread.of(formula, rows, width, logits.device)
    if make_view is not None:
        view.view_of = ViewOf(logits, make_view)
    return view
