"""The rules for reshaping and indexing logits.

A view keeps the formula, and only rearranges `rows`, the tensor that says which token stands at
each place. So `logits[:, :-1].reshape(-1, words)` computes nothing.

A *rule* (`unread.Rule`) is called in place of `function(*args, **kwargs)`, where some argument is
`Unread`. If it gives None, all the logits are computed (*read*), and the call is made on those.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits.autocast import current_autocast
from rewriter_transforms.logits.formula import Operation
from rewriter_transforms.logits.unread import Args, Kwargs, Unread, ViewOf

RESHAPES = ("view", "reshape", "flatten", "squeeze", "unsqueeze", "contiguous", "detach")
# Functions that pick tokens along one dimension, with the parameters that follow the tensor.
SELECTIONS = {
    "chunk": ("chunks", "dim"),
    "split": ("split_size", "dim"),
    "unbind": ("dim",),
    "index_select": ("dim", "index"),
}


def reshape(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `RESHAPES`, as in `logits.view(-1, words)`: the same logits in another shape.

    None if the call changes the dtype, or the last dimension, which is that of the words.
    """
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


def select_tokens(function: Any, args: Args, kwargs: Kwargs) -> Any:
    """The rule for `SELECTIONS`, as in `logits.chunk(2)`. None if it is along the words."""
    if not args or not isinstance(args[0], Unread) or kwargs.get("out") is not None:
        return None
    logits, *other_args = args
    name = function.__name__
    options = dict(zip(SELECTIONS[name], other_args, strict=False)) | kwargs
    dim = options.get("dim", 0)
    # A negative dimension would count from another end in `rows`, which lacks the words.
    if not 0 <= dim < logits.ndim - 1 or logits.formula_to_build_on() is None:
        return None

    def select(tensor: Tensor) -> Any:
        return function(tensor, *other_args, **kwargs)

    def nth_view(number: int) -> Callable[[Tensor], Tensor]:
        return lambda plain: select(plain)[number]

    all_words = slice(None)
    if name == "index_select":
        return _view(logits, select(logits.rows), all_words, make_view=None, may_repeat_tokens=True)
    pieces = enumerate(select(logits.rows))
    return tuple(_view(logits, rows, all_words, nth_view(number)) for number, rows in pieces)


def index(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `logits[...]`. None unless the index takes all the words, or a slice of them.

    The index is written out for every dimension. Its last item then cuts the words, and the other
    items pick from `rows`. For logits `(batch, sequence, words)`:

        as written     in full          result
        [:, :-1]       [:, :-1, :]      `rows[:, :-1]`, with all the words
        [..., :100]    [:, :, :100]     all the rows, with the first 100 words
        [..., 7]       [:, :, 7]        None, since no dimension is left for the words

    `function` is always `__getitem__`, and there are no `kwargs`.
    """
    logits, written_index = args
    items = list(written_index) if isinstance(written_index, tuple) else [written_index]
    if not isinstance(logits, Unread) or not all(_is_supported(item) for item in items):
        return None
    full_index = _for_every_dimension(items, logits.ndim)
    if full_index is None:
        return None
    *token_items, word_item = full_index
    if type(word_item) is not slice:
        return None
    rows = logits.rows[tuple(token_items)]
    arrays = [item for item in items if type(item) in (list, Tensor)]
    if arrays:  # Indexing with one gives a copy, which shares no memory with these logits.
        may_repeat_tokens = not all(_is_mask(array) for array in arrays)
        return _view(logits, rows, word_item, None, may_repeat_tokens)
    return _view(logits, rows, word_item, make_view=lambda plain: plain[written_index])


def _is_supported(item: object) -> bool:
    if type(item) is list:
        return all(type(number) is int for number in item)
    return item is ... or type(item) in (int, slice, Tensor)


def _is_mask(item: Any) -> bool:
    return bool(torch.is_tensor(item) and item.dtype == torch.bool)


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
    if _is_mask(item):
        return int(item.ndim)
    return 1


def _view(
    logits: Unread,
    rows: Tensor,
    words: slice,
    make_view: Callable[[Tensor], Tensor] | None,
    may_repeat_tokens: bool = False,
) -> Unread | None:
    """New unread logits for the tokens in `rows`, with only the slice `words` of the vocabulary.

    `make_view` makes the same view from the computed values of `logits`, so that both share memory
    once they are read. Pass None for it if the result is a copy. The result is None if `logits`
    must be read, as when a hook needs their gradient.
    """
    formula = logits.formula_to_build_on()
    if formula is None:
        return None
    if may_repeat_tokens:
        formula = replace(formula, may_repeat_tokens=True)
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
