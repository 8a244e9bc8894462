"""What DPO computes from deferred logits, in fp32 but only a chunk of tokens at a time.

*Deferred* logits are in half precision, and stand for the fp32 copy that accelerate would make.
A token's *normaliser* is the `logsumexp` of its logits.

Logits are `(batch, sequence, vocabulary)`, or `(tokens, vocabulary)`. Labels, masks and all else
that has a number for each token have the same shape without the vocabulary.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.dpo.deferred import half, is_deferred

# On a CPU a chunk should fit the cache. On an accelerator each chunk costs kernel launches, so the
# logits are cut into a small, fixed number of them.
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

    This reuses the log-probabilities that DPO has already. With a second pass over the logits, each
    pass's gradient would be rounded to half precision before the two are added. The stock code adds
    them in fp32.
    """
    rows, columns = counted.shape
    counted_log_probs = label_log_probs[:rows, :columns].masked_fill(~counted, 0.0)
    return -counted_log_probs.sum() / counted.sum()


def per_token(function: Callable[[Tensor], Tensor], logits: Tensor) -> Tensor:
    """`function(logits)`, computed in fp32 chunks if the logits are deferred.

    `function` must give one number for each token. For deferred logits the result has no gradient.
    """
    if not is_deferred(logits):
        return function(logits)
    return _map_chunks(lambda chunk: function(chunk.float()), half(logits))


def token_means(logits: Tensor) -> Tensor:
    """Shrink deferred logits to `(..., 1)`, each token's mean. Other logits are returned whole.

    This is for code that only averages the logits, and so gets the same mean from either.
    """
    if not is_deferred(logits):
        return logits
    means = _map_chunks(lambda chunk: chunk.mean(-1, dtype=torch.float32), half(logits))
    return means[..., None]


def token_sums(logits: Tensor) -> Tensor:
    """Shrink deferred logits to `(..., 1)`, each token's sum. Other logits are returned whole.

    This is for code that only takes their `nansum`, and so gets the same sum from either.
    """
    if not is_deferred(logits):
        return logits
    sums = per_token(lambda chunk: chunk.nansum(-1), logits)
    return sums[..., None]


def normaliser_of(logits: Tensor) -> Tensor:
    """Each token's `logsumexp` in fp32. A logit minus that is a log-probability."""
    return _map_chunks(lambda chunk: chunk.float().logsumexp(-1), logits)


def gradient_of(logits: Tensor, normaliser: Tensor, labels: Tensor, incoming: Tensor) -> Tensor:
    """The gradient of the logits, given `incoming`, that of the labels' log-probabilities.

    It is `(one_hot(label) - softmax) * incoming`, computed in fp32 chunks and stored in the logits'
    dtype. A loss may pick several sets of labels from the same logits, so `labels` and `incoming`
    are `(batch, sequence, sets)`, and the sets' gradients are summed.

    Take a token with the softmax `[0.5, 0.3, 0.2]`, the labels `[0, 2]` and `incoming` of `[1, 3]`.
    The softmax times -(1 + 3) is `[-2, -1.2, -0.8]`. Adding 1 at word 0 and 3 at word 2 gives the
    gradient, `[-1, -1.2, 2.2]`.
    """
    normaliser = normaliser[..., None]
    softmax_factor = -incoming.sum(-1, keepdim=True)
    gradient = logits.new_empty(logits.shape)
    for chunk_index in _chunk_indexes(logits):
        piece = (logits[chunk_index] - normaliser[chunk_index]).exp_()  # The softmax, in fp32.
        piece.mul_(softmax_factor[chunk_index])
        # This adds `one_hot(label) * incoming`.
        piece.scatter_add_(-1, labels[chunk_index], incoming[chunk_index])
        gradient[chunk_index] = piece
        del piece  # Free it before the next piece is allocated.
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
    for chunk_index in _chunk_indexes(logits):
        result[chunk_index] = function(logits[chunk_index])
    return result


def _chunk_indexes(logits: Tensor) -> Iterator[tuple[int | slice, ...]]:
    """An index into the logits for each chunk, such as `(0, slice(0, 64))`.

    A chunk is a span of tokens within one sequence. Chunks could cross sequences if the batch were
    flattened, but that would copy logits that are a slice, such as `logits[:, :-1]`.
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
