"""Deferred logits that a loss reads more than once, as ORPO's and CPO's do.

Each read would have a gradient as large as the logits, rounded to half precision before they are
added. Here a read only notes its labels, and one pass makes the gradient of them all.
"""

from typing import Any

import torch

from rewriter_transforms.dpo import calls, chunks
from rewriter_transforms.dpo.deferred import Deferred, half

_IGNORED = -100


class _Tallied(Deferred):
    owner = "preference-low-memory"
    views = Deferred.views | {"index_select"}

    tally: "_Tally | None" = None
    places: Any  # Of its tokens among the tally's, with a last dimension of 1.

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = super().__torch_function__(function, types, args, kwargs)
        whole = args[0] if function is torch.Tensor.__getitem__ else None
        if isinstance(whole, _Tallied) and whole.tally and _keeps_words(args[1], whole.ndim):
            result.tally, result.places = whole.tally, whole.places[args[1]]
        return result


def call_model(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The model's outputs, with the fp32 copy of the logits deferred."""
    outputs = calls.call_deferring(_Tallied, trainer, model, args, kwargs)
    if isinstance(logits := outputs.logits, _Tallied) and logits.requires_grad:
        logits.tally, form = _Tally(half(logits)), logits.shape[:-1]
        logits.places = torch.arange(form.numel(), device=logits.device).view(*form, 1)
    return outputs


def log_probs(logits: Any, labels: Any, row_mask: Any = None) -> Any:
    """trl's `selective_log_softmax`, for deferred logits."""
    tally = getattr(logits, "tally", None)
    if tally is None or not torch.is_grad_enabled():
        return chunks.log_probs(logits, labels, row_mask)
    picked = half(logits).detach().gather(-1, labels[..., None])[..., 0].float()
    result = _Pick.apply(tally.normaliser, picked, logits.places[..., 0], labels, tally.picks)
    return result if row_mask is None else result.masked_fill(row_mask == 0, 0.0)


def cross_entropy(logits: Any, labels: Any) -> Any:
    counted = (labels := labels.to(logits.device)) != _IGNORED
    return chunks.mean_nll(log_probs(logits, labels.where(counted, 0)), counted)


def _keeps_words(index: Any, dimensions: int) -> bool:
    items = index if isinstance(index, tuple) else (index,)
    if not all(each is ... or isinstance(each, slice) for each in items):
        return False
    reaches_last = len(items) >= dimensions or ... in items
    return not reaches_last or items[-1] in (..., slice(None))


class _Tally:
    def __init__(self, logits: Any) -> None:
        self.picks: list[tuple[Any, Any]] = []  # Each read's labels and gradient, for every token.
        self.normaliser = _Normaliser.apply(logits, self.picks)


class _Normaliser(torch.autograd.Function):  # type: ignore[misc]
    """Every read depends on it, so its backward pass comes after all of theirs."""

    @staticmethod
    def forward(ctx: Any, logits: Any, picks: list[tuple[Any, Any]]) -> Any:
        ctx.save_for_backward(logits, normaliser := chunks.normaliser_of(logits))
        ctx.picks = picks
        return normaliser

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, _: Any) -> Any:
        labels, incoming = (torch.stack(each, -1) for each in zip(*ctx.picks, strict=True))
        ctx.picks.clear()
        logits, normaliser = ctx.saved_tensors
        return chunks.gradient_of(logits, normaliser, labels, incoming), None


class _Pick(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, normaliser: Any, picked: Any, places: Any, labels: Any, picks: Any
    ) -> Any:
        ctx.save_for_backward(places, labels)
        ctx.picks, ctx.form = picks, normaliser.shape
        return picked - normaliser.flatten()[places]

    @staticmethod
    def backward(ctx: Any, incoming: Any) -> Any:
        places, labels = ctx.saved_tensors

        def spread(values: Any) -> Any:
            every = values.new_zeros(ctx.form.numel())
            return every.index_copy_(0, places.flatten(), values.flatten()).view(ctx.form)

        ctx.picks.append((spread(labels), spread(incoming)))
        return -ctx.picks[-1][1], None, None, None, None
