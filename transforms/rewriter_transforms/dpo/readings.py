"""What trl's preference trainers compute from logits, for those that are *deferred*: not read yet.

Logits are `(batch, sequence, words)`, or `(tokens, words)`. Labels, masks and all else that has a
number for each token have the same shape without the words. The helpers' names stand in users'
golden files, and so cannot change.
"""

from collections.abc import Callable
from typing import Any

import torch
from accelerate.utils import recursively_apply
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.logits import per_token as tokenwise
from rewriter_transforms.logits import statistics
from rewriter_transforms.logits.head_call import Statistic
from rewriter_transforms.logits.unread import Unread

_IGNORED = -100  # The label that torch's cross entropy leaves out.


def is_deferred(tensor: object) -> bool:
    return isinstance(tensor, Unread) and not tensor.is_read


def in_fp32(outputs: Any) -> Any:
    """A model's outputs with plain logits, as stock gives them: fp32 under mixed precision."""
    if not isinstance(outputs.logits, Unread):
        return outputs
    return recursively_apply(_read, outputs, test_type=lambda each: isinstance(each, Unread))


def log_probs(logits: Tensor, labels: Tensor, row_mask: Tensor | None = None) -> Tensor:
    """Each label's log-probability: trl's `selective_log_softmax`, for deferred logits.

    It is 0 for the tokens at which `row_mask` is 0.
    """
    if row_mask is not None:
        labels = labels.masked_fill(row_mask == 0, _IGNORED)
    losses = functional.cross_entropy(logits.flatten(0, -2), labels.flatten(), reduction="none")
    return -losses.view(labels.shape)


def mean_nll(label_log_probs: Tensor, counted: Tensor) -> Tensor:
    """The cross entropy, or mean negative log-likelihood, of the tokens where `counted` is true.

    `counted` may be smaller than `label_log_probs`, and then covers its first rows and columns: DPO
    puts the chosen completions first in the batch, and counts only those. This reuses the
    log-probabilities that DPO has already, and so needs no pass over the logits.
    """
    rows, columns = counted.shape
    counted_log_probs = label_log_probs[:rows, :columns].masked_fill(~counted, 0.0)
    return -counted_log_probs.sum() / counted.sum()


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """What `nn.CrossEntropyLoss()` gives. Its gradient is made together with the other terms'."""
    labels = labels.to(logits.device)
    counted = labels != _IGNORED
    return mean_nll(log_probs(logits, labels), counted)


def per_token(function: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    """`function(logits)`, which gives a number for each token. It has no gradient if deferred."""
    if not is_deferred(logits):
        return function(logits)
    is_entropy = function.__name__ == "entropy_from_logits"  # That is trl's.
    return _without_gradient(function, logits, statistics.entropy if is_entropy else None)


def token_means(logits: Tensor) -> Tensor:
    """Shrink deferred logits to `(..., 1)`, each token's mean. Other logits are returned whole.

    This is for code that only averages the logits, and so gets the same mean from either.
    """
    if not is_deferred(logits):
        return logits
    sums = _without_gradient(statistics.total, logits, statistics.total)
    return (sums / logits.shape[-1])[..., None]


def token_sums(logits: Tensor) -> Tensor:
    """Shrink deferred logits to `(..., 1)`, each token's sum. Other logits are returned whole.

    This is for code that only takes their `nansum`, and so gets the same sum from either.
    """
    if not is_deferred(logits):
        return logits
    sums = _without_gradient(statistics.total_without_nan, logits, statistics.total_without_nan)
    return sums[..., None]


def _without_gradient(
    function: Callable[[Tensor], Tensor], logits: Unread, statistic: Statistic | None
) -> Tensor:
    with torch.no_grad():
        values = tokenwise.compute(logits, function, statistic)
    assert values is not None  # Only a gradient can make it need the logits whole.
    return values


def _read(logits: Unread) -> Tensor:
    return logits.read("return_outputs")
