"""The rule for `functional.cross_entropy` and `nll_loss`, which it computes tile by tile."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.logits import reductions
from rewriter_transforms.logits.devices import can_look_at_values
from rewriter_transforms.logits.formula import Formula
from rewriter_transforms.logits.jobs import CrossEntropy, Job
from rewriter_transforms.logits.tiles import at_least_fp32
from rewriter_transforms.logits.unread import Args, Kwargs, Unread, empty_sample

_DEFAULT_IGNORE_INDEX = -100  # That of torch's `cross_entropy`.


def cross_entropy(function: Any, args: Args, kwargs: Kwargs) -> Tensor | None:
    """The rule for logits `(tokens, words)` or `(batch, words, sequence)`, and a label for each.

    None for labels that are probabilities, and for the deprecated options. torch passes the logits
    and labels in `args` and all options in `kwargs`, however the model wrote the call.
    """
    if function not in (functional.cross_entropy, functional.nll_loss) or len(args) != 2:
        return None
    logits, labels = args
    if not isinstance(logits, Unread) or not _is_supported(logits, labels, kwargs):
        return None
    base_formula = logits.formula_to_build_on()
    if base_formula is None:  # A hook or the like needs the gradient of the whole logits.
        return None

    # A trial on zero tokens gives the dtype that stock would, or raises stock's error.
    stock_dtype = function(empty_sample(logits), labels.flatten()[:0], **kwargs).dtype
    base_formula.begin_loss()
    result = _loss(function, base_formula, logits.rows.flatten(), labels.flatten(), kwargs)
    if result.ndim > 0:
        result = result.view(labels.shape)
    return result.to(stock_dtype)


def _is_supported(logits: Unread, labels: Tensor, options: Kwargs) -> bool:
    if any(options.get(name) is not None for name in ("size_average", "reduce")):
        return False
    has_words_second = logits.ndim >= 2 and logits.word_axis % logits.ndim == 1
    has_label_for_each_token = labels.dtype == torch.long and labels.shape == logits.rows.shape
    return bool(has_words_second and has_label_for_each_token)


def _loss(
    function: Any, logits_formula: Formula, rows: Tensor, labels: Tensor, options: Kwargs
) -> Tensor:
    """What torch gives with these options, but in fp32 or wider. `rows` and `labels` are flat."""
    counted = labels != options.get("ignore_index", _DEFAULT_IGNORE_INDEX)
    valid_labels = labels.where(counted, 0)  # `ignore_index` is no word, so 0 stands in for it.
    job = _job(function, valid_labels, options)
    reduction = options.get("reduction", "mean")
    # An empty tensor, which only gives the result its dtype and device.
    like = labels.new_empty(0, dtype=at_least_fp32(logits_formula.node.dtype))
    if reduction == "none":
        return _each_loss(logits_formula, rows, job, like, counted)
    total = _summed_loss(logits_formula, rows, job, like, counted)
    if reduction == "sum":
        return total

    class_weights = options.get("weight")
    shares = counted if class_weights is None else class_weights[valid_labels].where(counted, 0)
    divisor = shares.sum(dtype=like.dtype)
    # With no token counted, torch's loss is NaN and its gradient 0. Dividing by 0 would make the
    # gradient NaN too, so the divisor is then 1, and the NaN is put in afterwards.
    mean = total / divisor.where(divisor != 0, 1)
    return mean.where(divisor != 0, torch.nan)


def _job(function: Any, labels: Tensor, options: Kwargs) -> Job:
    class_weights = options.get("weight")
    smoothing = {name: options[name] for name in ["label_smoothing"] if options.get(name)}
    if function is functional.cross_entropy and class_weights is None and not smoothing:
        return CrossEntropy.of(labels)

    def losses(logits: Tensor, words: Tensor) -> Tensor:
        dtype = at_least_fp32(logits.dtype)
        weight = None if class_weights is None else class_weights.to(dtype)
        return function(logits.to(dtype), words, weight, reduction="none", **smoothing)

    return Job(losses, labels)


def _each_loss(
    logits_formula: Formula, rows: Tensor, job: Job, like: Tensor, counted: Tensor
) -> Tensor:
    """Each token's loss, which is 0 unless it is `counted`."""
    if not can_look_at_values(rows.device):
        return reductions.for_each_token(logits_formula, rows, job, like).where(counted, 0)
    places = counted.nonzero()[:, 0]  # No logits are computed for the others.
    counted_rows = rows[places.to(rows.device)]
    losses = reductions.for_each_token(logits_formula, counted_rows, job.for_tokens(places), like)
    return like.new_zeros(len(rows)).index_copy(0, places, losses)


def _summed_loss(
    logits_formula: Formula, rows: Tensor, job: Job, like: Tensor, counted: Tensor
) -> Tensor:
    """The sum of the losses of the `counted` tokens."""
    if not can_look_at_values(rows.device):
        return reductions.summed(logits_formula, rows, job, like, counted)
    places = counted.nonzero()[:, 0]  # No logits are computed for the others.
    counted_rows = rows[places.to(rows.device)]
    return reductions.summed(logits_formula, counted_rows, job.for_tokens(places), like, None)
