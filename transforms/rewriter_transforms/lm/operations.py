"""The table of what can be done to logits without reading them, and the rules that reduce them.

A rule gives None for a call that it cannot serve. The logits are then read, as for any function
that is not in the table.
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

    `function` turns `(..., words)` into `(...)`, a number for each token. If that number is a
    `statistic` which the loss has collected, nothing is computed.
    """
    like = function(empty_sample(logits))  # Shows the result's dtype and device.
    collected = formula.before_exact_casts(logits.formula.node).statistics
    if statistic is not None and statistic in collected:
        return collected[statistic][logits.rows].to(like)

    base = logits.formula_to_build_on()
    if base is None:
        return None
    base.check()
    if not like.is_floating_point():  # Integers, as from `argmax`, have no gradient.
        base = base.detached()
    autocast = current_autocast(logits.device)

    def of_chunk(chunk: Tensor) -> Tensor:
        with autocast():
            return function(chunk)

    values = reductions.reduce(base, logits.rows.flatten(), FunctionJob(of_chunk), like)
    return values.view(logits.rows.shape)


def _over_words(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `argmax` and `logsumexp`, along the last dimension."""
    if not args or not isinstance(args[0], Unread):
        return None
    logits, *other_args = args
    options = dict(zip(("dim", "keepdim"), other_args, strict=False)) | kwargs
    dim = options.pop("dim", None)
    keepdim = options.pop("keepdim", False)
    has_other_options = len(options) > 0  # Such as `out=`.
    if has_other_options or dim not in (-1, logits.ndim - 1):
        return None
    statistic = Statistic.LIKELIEST_WORD if function.__name__ == "argmax" else None
    values = per_token(logits, lambda chunk: function(chunk, -1), statistic)
    if values is not None and keepdim:
        return values[..., None]
    return values


def _cross_entropy(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for `functional.cross_entropy`, on logits `(tokens, words)` and labels `(tokens,)`.

    That function hands its options on by keyword, however it was called.
    """
    if function is not functional.cross_entropy or len(args) != 2:
        return None
    logits, labels = args
    if not isinstance(logits, Unread) or _has_unsupported_option(kwargs):
        return None
    if logits.ndim != 2 or labels.dtype != torch.long or labels.shape != logits.shape[:1]:
        return None
    base = logits.formula_to_build_on()
    if base is None:
        return None

    # A trial on no token gives the dtype that stock would, or raises stock's error.
    stock_dtype = function(empty_sample(logits), labels[:0], **kwargs).dtype
    # The first loss is the model's own. No optimizer can have run before it, so it is spared the
    # thorough check.
    base.check(is_thorough=base.call.has_loss)
    base.call.has_loss = True
    result = loss.cross_entropy(
        base,
        logits.rows,
        labels,
        ignore_index=kwargs.get("ignore_index", _DEFAULT_IGNORE_INDEX),
        reduction=kwargs.get("reduction", "mean"),
    )
    return result.to(stock_dtype)


def _has_unsupported_option(kwargs: Kwargs) -> bool:
    if kwargs.get("label_smoothing"):
        return True
    return any(kwargs.get(name) is not None for name in ("weight", "size_average", "reduce"))


RULES: dict[str, Rule] = {
    **dict.fromkeys(pointwise.FUNCTIONS, pointwise.apply),
    "clone": pointwise.clone,
    **dict.fromkeys(views.RESHAPES, views.reshape),
    "__getitem__": views.index,
    "argmax": _over_words,
    "logsumexp": _over_words,
    "cross_entropy": _cross_entropy,
}
