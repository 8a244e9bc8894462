"""What DPO computes from logits, in fp32 a chunk of tokens at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from rewriter_transforms.dpo.deferred import half, is_deferred

# On a CPU a chunk should fit the cache. Elsewhere each one costs kernel launches, so there are few.
_CPU_CHUNK_ELEMENTS = 2**20
_ACCELERATOR_CHUNKS = 16


def log_probs(logits: Any, labels: Any, row_mask: Any = None) -> Any:
    """trl's `selective_log_softmax`, for deferred logits."""
    result = _LogProbs.apply(half(logits), labels)
    return result if row_mask is None else result.masked_fill(row_mask == 0, 0.0)


def mean_nll(label_log_probs: Any, counted: Any) -> Any:
    """The cross entropy over `counted`, a mask of the first rows and columns.

    It comes from the log-probabilities that DPO has already. A second pass over the logits would
    round its gradient to half precision before the two are added, which the stock code does not.
    """
    rows, columns = counted.shape
    return -label_log_probs[:rows, :columns].masked_fill(~counted, 0.0).sum() / counted.sum()


def per_token(function: Callable[[Any], Any], logits: Any) -> Any:
    """`function(logits)`, for one that gives a number for each token and needs no gradient."""
    if not is_deferred(logits):
        return function(logits)
    return _map_chunks(lambda chunk: function(chunk.float()), half(logits))


def token_means(logits: Any) -> Any:
    """Logits with the same means over tokens: deferred ones shrink to one for each token."""
    if not is_deferred(logits):
        return logits
    return _map_chunks(lambda chunk: chunk.mean(-1, dtype=torch.float32), half(logits))[..., None]


def token_sums(logits: Any) -> Any:
    """The same for `nansum`."""
    if not is_deferred(logits):
        return logits
    return per_token(lambda chunk: chunk.nansum(-1), logits)[..., None]


def normaliser_of(logits: Any) -> Any:
    return _map_chunks(lambda chunk: chunk.float().logsumexp(-1), logits)


def gradient_of(logits: Any, normaliser: Any, labels: Any, incoming: Any) -> Any:
    """That of log-probabilities. `labels` and `incoming` have a column for each set of labels."""
    normaliser, factor = normaliser[..., None], -incoming.sum(-1, keepdim=True)
    gradient = logits.new_empty(logits.shape)
    for chunk in _chunks(logits):
        piece = (logits[chunk] - normaliser[chunk]).exp_().mul_(factor[chunk])
        gradient[chunk] = piece.scatter_add_(-1, labels[chunk], incoming[chunk])
        del piece  # Or it would be alive while the next one is made.
    return gradient


def rows_per_chunk(logits: Any) -> int:
    if logits.device.type == "cpu":
        return max(1, _CPU_CHUNK_ELEMENTS // int(logits.shape[-1]))
    return max(1, -(-int(logits.shape[:-1].numel()) // _ACCELERATOR_CHUNKS))


class _LogProbs(torch.autograd.Function):  # type: ignore[misc]
    """The operations of autograd on fp32 logits, in its order, so that they round the same."""

    @staticmethod
    def forward(ctx: Any, logits: Any, labels: Any) -> Any:
        normaliser = normaliser_of(logits)
        ctx.save_for_backward(logits, labels, normaliser)
        return logits.gather(-1, labels[..., None])[..., 0].float() - normaliser

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, incoming: Any) -> Any:
        logits, labels, normaliser = ctx.saved_tensors
        return gradient_of(logits, normaliser, labels[..., None], incoming[..., None]), None


def _map_chunks(function: Callable[[Any], Any], logits: Any) -> Any:
    logits = logits.detach()
    result = logits.new_empty(logits.shape[:-1], dtype=torch.float32)
    for chunk in _chunks(logits):
        result[chunk] = function(logits[chunk])
    return result


def _chunks(logits: Any) -> Iterator[tuple[int | slice, ...]]:
    """Indexes of runs of tokens. Flattening the batch instead would copy logits that are sliced."""
    step = rows_per_chunk(logits)
    for row in [(row,) for row in range(len(logits))] if logits.ndim == 3 else [()]:
        for start in range(0, logits.shape[-2], step):
            yield (*row, slice(start, start + step))
