"""The table of what can be done to logits without reading them, and the rules that reduce them.

A *rule* (`unread.Rule`) is called in place of `function(*args, **kwargs)`, where `function` is one
of torch's and some argument is `Unread`. It gives the call's result without computing all the
logits, or None if it cannot. The logits are then *read*, which means computed whole, as for any
function that is not in the table.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.lm import formula, loss, pointwise, reductions, views
from rewriter_transforms.lm.autocast import current_autocast
from rewriter_transforms.lm.formula import Statistic
from rewriter_transforms.lm.jobs import FunctionJob
from rewriter_transforms.lm.unread import Args, Kwargs, Rule, Unread, empty_sample

_DEFAULT_IGNORE_INDEX = -100  # That of torch's `cross_entropy`.


def per_token(
    logits: Unread, function: Callable[[Tensor], Tensor], statistic: Statistic | None = None
) -> Tensor | None:
    """`function(logits)`, computed in chunks. None if the logits must be read after all.

    `function` turns `(..., words)` into `(...)`, a number for each token. `statistic` says which
    `Statistic` that number is, if any. If the loss has collected it, nothing is computed.
    """
    empty_result = function(empty_sample(logits))  # Shows the result's dtype and device.
    collected = formula.before_exact_casts(logits.formula.node).statistics
    if statistic is not None and statistic in collected:
        return collected[statistic][logits.rows].to(empty_result)

    base_formula = logits.formula_to_build_on()
    if base_formula is None:  # A hook or the like needs the gradient of the whole logits.
        return None
    base_formula.check()
    if not empty_result.is_floating_point():  # Integers, as from `argmax`, have no gradient.
        base_formula = base_formula.detached()
    autocast = current_autocast(logits.device)

    def of_chunk(chunk: Tensor) -> Tensor:
        with autocast():  # The pass over the chunks turns autocast off, so restore the caller's.
            return function(chunk)

    values = reductions.reduce(
        base_formula, logits.rows.flatten(), FunctionJob(of_chunk), empty_result
    )
    return values.view(logits.rows.shape)


def _reduce_over_words(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `argmax` and `logsumexp`, as in `logits.argmax(-1)`. It works in chunks.

    None unless the call reduces the last dimension, that of the words.
    """
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args
    options = dict(zip(("dim", "keepdim"), other_args, strict=False)) | kwargs
    dim = options.pop("dim", None)
    keepdim = options.pop("keepdim", False)
    has_other_options = len(options) > 0  # Such as `out=`.
    is_over_words = dim in (-1, logits.ndim - 1)
    if has_other_options or not is_over_words:
        return None
    statistic = Statistic.LIKELIEST_WORD if function.__name__ == "argmax" else None
    values = per_token(logits, lambda chunk: function(chunk, -1), statistic)
    if values is not None and keepdim:
        return values[..., None]
    return values


def _cross_entropy(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `functional.cross_entropy`, on logits `(tokens, words)` and labels `(tokens,)`.

    None for other shapes, for labels that are probabilities, and for options such as label
    smoothing. torch passes the logits and labels in `args` and all options in `kwargs`, however the
    model wrote the call.
    """
    if function is not functional.cross_entropy or len(args) != 2:
        return None
    logits, labels = args
    if not isinstance(logits, Unread) or _has_unsupported_option(kwargs):
        return None
    if logits.ndim != 2 or labels.dtype != torch.long or labels.shape != logits.shape[:1]:
        return None
    base_formula = logits.formula_to_build_on()
    if base_formula is None:  # A hook or the like needs the gradient of the whole logits.
        return None

    # A trial on zero tokens gives the dtype that stock would, or raises stock's error.
    stock_dtype = function(empty_sample(logits), labels[:0], **kwargs).dtype
    # The first loss of these logits is the model's own, in the same forward pass. Only before a
    # later loss can an optimizer have changed the weights, so only that needs the costly check.
    is_later_loss = base_formula.call.has_loss
    base_formula.check(is_thorough=is_later_loss)
    base_formula.call.has_loss = True
    result = loss.cross_entropy(
        base_formula,
        logits.rows,
        labels,
        ignore_index=kwargs.get("ignore_index", _DEFAULT_IGNORE_INDEX),
        reduction=kwargs.get("reduction", "mean"),
    )
    return result.to(stock_dtype)


def _has_unsupported_option(kwargs: Kwargs) -> bool:
    """Whether a cross entropy has label smoothing, class weights, or a deprecated option."""
    if kwargs.get("label_smoothing"):
        return True
    return any(kwargs.get(name) is not None for name in ("weight", "size_average", "reduce"))


RULES: dict[str, Rule] = {
    **dict.fromkeys(pointwise.FUNCTIONS, pointwise.apply),
    "clone": pointwise.clone,
    **dict.fromkeys(views.RESHAPES, views.reshape),
    "__getitem__": views.index,
    "argmax": _reduce_over_words,
    "logsumexp": _reduce_over_words,
    "cross_entropy": _cross_entropy,
}
