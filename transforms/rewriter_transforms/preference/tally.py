"""Deferred logits that a loss reads more than once, as ORPO's and CPO's do.

A *read* picks one label's log-probability for each token. Each read would have a gradient as large
as the logits, and those would be rounded to half precision before they are added. Here the backward
pass of a read only records its labels in a shared list, the *tally*. One last pass over the logits
then makes the gradient of all the reads together.

The logits are `(batch, sequence, vocabulary)`. Labels, and all else that has a number for each
token, are `(batch, sequence)`. A token's *normaliser* is the `logsumexp` of its logits.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.dpo import calls, chunks
from rewriter_transforms.dpo.deferred import Deferred, half

_IGNORED = -100  # The label that torch's cross-entropy leaves out.


@dataclass(frozen=True, eq=False)
class _Read:
    """What the backward pass of one read records. Both fields are 0 at tokens that it skipped."""

    labels: Tensor
    incoming: Tensor  # The gradient of the labels' log-probabilities.


class _Tally:
    """What all reads of the logits from one call of a model share."""

    def __init__(self, logits: Tensor) -> None:
        self.reads: list[_Read] = []
        self.normaliser = _Normaliser.apply(logits, self.reads)


class _Tallied(Deferred):
    """Deferred logits, or a slice of their tokens, whose reads go into a tally."""

    transform_name = "preference-low-memory"
    views = Deferred.views | {"index_select"}

    # `call_model` sets both, and a slice of the tokens inherits them. The tally is None for logits
    # that need no gradient, and for any other view.
    tally: _Tally | None = None
    # Each token's number in the model's whole logits, before any slicing. The shape is
    # `(batch, sequence, 1)`, so that an index which slices the logits fits this tensor too.
    places: Tensor

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """Act as `Deferred` does, and hand the tally on to a slice such as `logits[:, :-1]`."""
        result = super().__torch_function__(function, types, args, kwargs)
        if function is Tensor.__getitem__:
            whole, index = args
            has_tally = isinstance(whole, _Tallied) and whole.tally is not None
            if has_tally and _slices_only_tokens(index, whole.ndim):
                result.tally = whole.tally
                result.places = whole.places[index]
        return result


def call_model(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call the model, and give outputs whose logits stay in half precision, as `_Tallied`.

    Logits that need a gradient get a new tally. Where `call_deferring` takes the stock path, the
    outputs are the stock ones.
    """
    outputs = calls.call_deferring(_Tallied, trainer, model, args, kwargs)
    logits = outputs.logits
    if isinstance(logits, _Tallied) and logits.requires_grad:
        logits.tally = _Tally(half(logits))
        token_shape = logits.shape[:-1]
        token_numbers = torch.arange(token_shape.numel(), device=logits.device)
        logits.places = token_numbers.view(*token_shape, 1)
    return outputs


def log_probs(logits: Tensor, labels: Tensor, row_mask: Tensor | None = None) -> Tensor:
    """Each label's log-probability: trl's `selective_log_softmax`, for deferred logits.

    It is 0 for the tokens at which `row_mask` is 0.
    """
    tally = logits.tally if isinstance(logits, _Tallied) else None
    if tally is None or not torch.is_grad_enabled():  # This read shares no gradient with others.
        return chunks.log_probs(logits, labels, row_mask)
    # Detached, since `_Normaliser` makes the whole gradient, also that of the labels' own logits.
    label_logits = half(logits).detach().gather(-1, labels[..., None])[..., 0].float()
    places = logits.places[..., 0]
    result = _Pick.apply(tally.normaliser, label_logits, places, labels, tally.reads)
    if row_mask is None:
        return result
    return result.masked_fill(row_mask == 0, 0.0)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """What `nn.CrossEntropyLoss()` gives, for deferred logits."""
    labels = labels.to(logits.device)
    counted = labels != _IGNORED
    # An ignored label is no index into the vocabulary, so 0 stands in for it.
    label_log_probs = log_probs(logits, labels.where(counted, 0))
    return chunks.mean_nll(label_log_probs, counted)


def _slices_only_tokens(index: object, dimensions: int) -> bool:
    """Whether an index has only slices and `...`, and leaves the vocabulary's dimension whole.

    `dimensions` is the number that the logits have. With 3:

        [:, :-1]        True, since no item reaches the vocabulary
        [..., :-1, :]   True, since the vocabulary's item is `:`
        [..., :100]     False, since it cuts the vocabulary
        [0]             False, since it is no slice
    """
    items = index if isinstance(index, tuple) else (index,)
    if not all(item is ... or isinstance(item, slice) for item in items):
        return False
    # A `...` pushes the items after it to the last dimensions.
    last_item_is_for_vocabulary = len(items) >= dimensions or ... in items
    if not last_item_is_for_vocabulary:
        return True
    return items[-1] in (..., slice(None))


class _Normaliser(torch.autograd.Function):  # type: ignore[misc]
    """Each token's `logsumexp`, whose backward pass makes the gradient of all the reads.

    Every read depends on this result, so autograd runs this backward pass after those of the reads.
    By then `_Pick.backward` has added each of them to the list `reads`.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, reads: list[_Read]) -> Tensor:
        normaliser = chunks.normaliser_of(logits)
        ctx.save_for_backward(logits, normaliser)
        ctx.reads = reads
        return normaliser

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        """The logits' gradient. It is made from `reads`, so the incoming gradient is not used."""
        labels = torch.stack([read.labels for read in ctx.reads], -1)
        incoming = torch.stack([read.incoming for read in ctx.reads], -1)
        ctx.reads.clear()  # A second backward pass records its reads anew.
        logits, normaliser = ctx.saved_tensors
        return chunks.gradient_of(logits, normaliser, labels, incoming), None


class _Pick(torch.autograd.Function):  # type: ignore[misc]
    """One read: the labels' log-probabilities. Its backward pass adds itself to `reads`."""

    @staticmethod
    def forward(
        ctx: Any,
        normaliser: Tensor,
        label_logits: Tensor,
        places: Tensor,
        labels: Tensor,
        reads: list[_Read],
    ) -> Tensor:
        """Each label's logit, minus its token's normaliser.

        `normaliser` covers all of the model's tokens. `label_logits` and `labels` may cover only a
        slice of them, and `places` has the number of each token in that slice. Two sequences of 3
        have the tokens `[[0, 1, 2], [3, 4, 5]]`, so `logits[:, :-1]` has the places
        `[[0, 1], [3, 4]]`. `reads` is the tally's list, for `backward`.
        """
        ctx.save_for_backward(places, labels)
        ctx.reads = reads
        ctx.token_shape = normaliser.shape
        return label_logits - normaliser.flatten()[places]

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        """Record this read's labels and `incoming` gradient, for `_Normaliser.backward`."""
        places, labels = ctx.saved_tensors
        read = _Read(
            labels=_for_every_token(labels, places, ctx.token_shape),
            incoming=_for_every_token(incoming, places, ctx.token_shape),
        )
        ctx.reads.append(read)
        # Only the normaliser gets a gradient, which is negative since `forward` subtracts it. The
        # gradient of `label_logits` reaches the logits through `reads`.
        return -read.incoming, None, None, None, None


def _for_every_token(values: Tensor, places: Tensor, token_shape: torch.Size) -> Tensor:
    """A tensor of `token_shape` that has `values` at the flat indexes `places`, and else 0."""
    flat = values.new_zeros(token_shape.numel())
    flat.index_copy_(0, places.flatten(), values.flatten())
    return flat.view(token_shape)
