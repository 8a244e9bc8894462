"""The rules for functions that give one number for each token, such as `logits.argmax(-1)`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits import reductions, statistics
from rewriter_transforms.logits.autocast import current_autocast
from rewriter_transforms.logits.head_call import Statistic
from rewriter_transforms.logits.jobs import Job, picked
from rewriter_transforms.logits.unread import Args, Kwargs, Unread, empty_sample

# The functions that `reduce_words` is the rule for, with what they compute. Any other is computed
# by the function itself, and no earlier pass can have collected it.
REDUCTIONS: dict[str, Statistic | None] = {
    "argmax": statistics.likeliest_word,
    "logsumexp": statistics.normaliser,
    "sum": statistics.total,
    "mean": None,
}


def compute(
    logits: Unread, function: Callable[[Tensor], Tensor], statistic: Statistic | None = None
) -> Tensor | None:
    """`function(logits)`, computed in chunks. None if the logits must be read after all.

    `function` turns `(..., words)` into `(...)`. `statistic` says which that is, if any.
    """
    like = function(empty_sample(logits))  # Shows the result's dtype and device.
    if like.is_floating_point():
        base_formula = logits.formula_to_build_on()
    else:  # Integers have no gradient, whatever waits for that of the logits.
        base_formula = logits.formula.detached()
    if base_formula is None:  # A hook or the like needs the gradient of the whole logits.
        return None
    if statistic is None:
        base_formula.check()
    autocast = current_autocast(logits.device)

    def of_chunk(chunk: Tensor) -> Tensor:
        with autocast():  # The pass over the chunks turns autocast off, so restore the caller's.
            return function(chunk)

    rows = logits.rows
    values = reductions.for_each_token(base_formula, rows.flatten(), Job(of_chunk), like, statistic)
    return values.view(rows.shape)


def reduce_words(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `REDUCTIONS`. None unless the call reduces only the dimension of the words."""
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args
    options = dict(zip(("dim", "keepdim"), other_args, strict=False)) | kwargs
    is_over_words = options.pop("dim", None) in (-1, logits.ndim - 1)
    keepdim = options.pop("keepdim", False)
    has_other_options = bool(options.keys() - {"dtype"})  # Such as `out=`.
    if has_other_options or not is_over_words:
        return None
    statistic = REDUCTIONS[function.__name__]
    if options.get("dtype") not in (None, torch.float32):  # A statistic is not computed in that.
        statistic = None
    values = compute(logits, partial(function, dim=-1, **options), statistic)
    if values is not None and keepdim:
        return values[..., None]
    return values


def maximum(function: Any, args: Args, kwargs: Kwargs) -> Any:
    """The rule for `logits.max(-1)`, which gives each token's largest logit and its word."""
    named = dict(zip(("input", "dim", "keepdim"), args, strict=False)) | kwargs
    logits = named.pop("input", None)
    keepdim = named.pop("keepdim", False)
    if not isinstance(logits, Unread) or named.keys() != {"dim"} or type(named["dim"]) is not int:
        return None
    if named["dim"] not in (-1, logits.ndim - 1):
        return None
    values = compute(logits, lambda chunk: chunk.max(-1).values, statistics.largest)
    if values is None:
        return None
    words = logits.argmax(-1)
    if keepdim:
        values, words = values[..., None], words[..., None]
    return torch.return_types.max((values, words))


def gather(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `logits.gather(-1, labels[..., None])`, which picks one word for each token."""
    named = dict(zip(("input", "dim", "index"), args, strict=False)) | kwargs
    if named.keys() != {"input", "dim", "index"} or not isinstance(named["input"], Unread):
        return None
    logits, index = named["input"], named["index"]
    if named["dim"] not in (-1, logits.ndim - 1) or index.shape != (*logits.rows.shape, 1):
        return None
    base_formula = logits.formula_to_build_on()
    if base_formula is None:
        return None
    base_formula.begin_loss()
    job = Job(picked, index.flatten().clone())  # The caller may change its labels afterwards.
    like = empty_sample(logits).flatten()
    values = reductions.for_each_token(base_formula, logits.rows.flatten(), job, like)
    return values.view(index.shape)
