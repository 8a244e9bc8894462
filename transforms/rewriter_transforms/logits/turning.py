"""The rules for *turned* logits, whose words are not their last dimension.

torch's cross entropy wants the words second, so `cross_entropy(logits.transpose(1, 2), labels)` is
a common way to write a loss. Little else is done with turned logits, and most else reads them.
"""

from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits.unread import Args, Kwargs, Unread, ViewOf

PERMUTATIONS = ("transpose", "permute", "movedim", "swapaxes")
IN_ANY_ORDER = ("float", "contiguous", "detach")  # The order of dimensions is nothing to these.


def permute(function: Any, args: Args, kwargs: Kwargs) -> Unread | None:
    """The rule for `PERMUTATIONS`: the same logits, with their dimensions in another order."""
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args
    base_formula = logits.formula_to_build_on()
    if base_formula is None:
        return None

    def make_view(plain: Tensor) -> Tensor:
        return function(plain, *other_args, **kwargs)

    # A trial on a tensor of the shape (0, 1, 2) gives a shape such as (0, 2, 1): the new order.
    order = list(make_view(torch.empty(tuple(range(logits.ndim)), device="meta")).shape)
    old_word_axis = logits.word_axis % logits.ndim
    word_axis = order.index(old_word_axis)
    rows = logits.rows.unsqueeze(old_word_axis).permute(order).squeeze(word_axis)
    if word_axis == logits.ndim - 1:
        word_axis = -1
    turned = Unread.of(base_formula, rows, logits.words, logits.device, word_axis)
    turned.view_of = ViewOf(logits, make_view)
    return turned


def with_words_last(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `IN_ANY_ORDER`: turn the logits back, make the call, and turn its result."""
    if len(args) != 1 or kwargs:
        return None
    (logits,) = args
    return function(logits.movedim(logits.word_axis, -1)).movedim(-1, logits.word_axis)
