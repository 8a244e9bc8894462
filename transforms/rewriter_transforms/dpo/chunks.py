"""What DPO computes from deferred logits, in fp32 but only a chunk of tokens at a time.

Logits are `(batch, sequence, vocabulary)`, or `(tokens, vocabulary)`. Labels, masks and all else
that has a number for each token have the same shape without the vocabulary.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.dpo.deferred import half, is_deferred

# On a CPU a chunk should fit the cache. Elsewhere each one costs kernel launches, so there are few.
_CPU_CHUNK_ELEMENTS = 2**20
_ACCELERATOR_CHUNKS = 16


def log_probs(logits: Tensor, labels: Tensor, row_mask: Tensor | None = None) -> Tensor:
    """Each label's log-probability: trl's `selective_log_softmax`, for deferred logits.

    It is 0 for the tokens at which `row_mask` is 0.
    """
    result = _LogProbs.apply(half(logits), labels)
    if row_mask is None:
        return result
    return result.masked_fill(row_mask == 0, 0.0)


def mean_nll(label_log_probs: Tensor, counted: Tensor) -> Tensor:
    """The cross entropy, or mean negative log-likelihood, of the tokens where `counted` is true.

    `counted` may be smaller than `label_log_probs`, and then covers its first rows and columns: DPO
    puts the chosen completions first in the batch, and counts only those.

    The loss uses the log-probabilities that DPO has already. A second pass over the logits would
    round its gradient to half precision before the two are added, which the stock code does not.
    """
    rows, columns = counted.shape
    counted_log_probs = label_log_probs[:rows, :columns].masked_fill(~counted, 0.0)
    return -counted_log_probs.sum() / counted.sum()


def per_token(function: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    """`function(logits)`, for one that gives a number for each token and needs no gradient."""
    if not is_deferred(logits):
        return function(logits)
    return _map_chunks(lambda chunk: function(chunk.float()), half(logits))


def token_means(logits: Tensor) -> Tensor:
    """Shrink deferred logits to one column, each token's mean, for code that only averages them."""
    if not is_deferred(logits):
        return logits
    means = _map_chunks(lambda chunk: chunk.mean(-1, dtype=torch.float32), half(logits))
    return means[..., None]


def token_sums(logits: Tensor) -> Tensor:
    """Shrink deferred logits to one column, each token's sum, for code that takes `nansum`."""
    if not is_deferred(logits):
        return logits
    sums = per_token(lambda chunk: chunk.nansum(-1), logits)
    return sums[..., None]


def normaliser_of(logits: Tensor) -> Tensor:
    """Each token's `logsumexp` in fp32. A logit minus that is a log-probability."""
    return _map_chunks(lambda chunk: chunk.float().logsumexp(-1), logits)


def gradient_of(logits: Tensor, normaliser: Tensor, labels: Tensor, incoming: Tensor) -> Tensor:
    """The gradient of the logits, given the `incoming` one of the labels' log-probabilities.

    It is `(one_hot(label) - softmax) * incoming`. A loss may pick several sets of labels from the
    same logits, so `labels` and `incoming` are `(batch, sequence, sets)`, and the sets are summed.
    """
    normaliser = normaliser[..., None]
    softmax_factor = -incoming.sum(-1, keepdim=True)
    gradient = logits.new_empty(logits.shape)
    for chunk in _chunk_indexes(logits):
        piece = (logits[chunk] - normaliser[chunk]).exp_()  # The softmax, in fp32.
        piece.mul_(softmax_factor[chunk])
        piece.scatter_add_(-1, labels[chunk], incoming[chunk])
        gradient[chunk] = piece
        del piece  # Or it would be alive while the next one is made.
    return gradient


def rows_per_chunk(logits: Tensor) -> int:
    """How many tokens of these logits are upcast at a time."""
    if logits.device.type == "cpu":
        vocabulary_size = int(logits.shape[-1])
        return max(1, _CPU_CHUNK_ELEMENTS // vocabulary_size)
    tokens = int(logits.shape[:-1].numel())
    return max(1, math.ceil(tokens / _ACCELERATOR_CHUNKS))


class _LogProbs(torch.autograd.Function):  # type: ignore[misc]
    """The labels' log-probabilities, for which only the half-precision logits are saved.

    It does what autograd does on fp32 logits, in the same order, so that both round the same.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, labels: Tensor) -> Tensor:
        normaliser = normaliser_of(logits)
        ctx.save_for_backward(logits, labels, normaliser)
        label_logits = logits.gather(-1, labels[..., None])[..., 0]
        return label_logits.float() - normaliser

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, None]:
        logits, labels, normaliser = ctx.saved_tensors
        return gradient_of(logits, normaliser, labels[..., None], incoming[..., None]), None


def _map_chunks(function: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    """Collect the number that `function` gives for each token, chunk by chunk, without autograd."""
    logits = logits.detach()
    result = logits.new_empty(logits.shape[:-1], dtype=torch.float32)
    for chunk in _chunk_indexes(logits):
        result[chunk] = function(logits[chunk])
    return result


def _chunk_indexes(logits: Tensor) -> Iterator[tuple[int | slice, ...]]:
    """The index of each chunk, which is a span of tokens within one sequence.

    Flattening the batch instead would copy logits that are sliced.
    """
    chunk_size = rows_per_chunk(logits)
    spans = [slice(start, start + chunk_size) for start in range(0, logits.shape[-2], chunk_size)]
    if logits.ndim == 3:
        for sequence in range(len(logits)):
            for span in spans:
                yield (sequence, span)
    else:
        for span in spans:
            yield (span,)
