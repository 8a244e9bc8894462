"""Functions that give a number for each token, and their gradients, in passes over the tiles."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.nn import functional

from rewriter_transforms.lm import formula, tiles
from rewriter_transforms.lm.formula import Formula, Node, Slot
from rewriter_transforms.lm.witness import EAGER


class PerToken:
    """`function` takes the logits of some tokens, and where those lie among all."""

    is_summed = False

    def __init__(self, function: Callable[[Any, slice], Any]) -> None:
        self.function = function

    def values(self, span: slice, logits: Any) -> Any:
        return self.function(logits, span)

    def gradient(self, span: slice, logits: Any, incoming: Any) -> Any:
        with torch.enable_grad():
            values = self.function(leaf := logits.detach().requires_grad_(), span)
        return torch.autograd.grad(values, leaf, incoming)[0]


class _CrossEntropy(PerToken):
    """`counted` is None if every token is."""

    def __init__(self, labels: Any, counted: Any, is_summed: bool, watch: Any) -> None:
        super().__init__(lambda logits, span: self._losses(span, _log_probs(logits)))
        self.labels, self.counted = labels[:, None], counted
        self.is_summed, self.watch = is_summed, watch

    def values(self, span: slice, logits: Any) -> Any:
        return self._losses(span, self._watched(span, logits))

    def both(self, span: slice, logits: Any, into: Any) -> tuple[Any, Any]:
        """The losses, and the gradient of their sum."""
        losses = self._losses(span, log_probs := self._watched(span, logits))
        if self.counted is not None:
            return losses, self._scaled(span, log_probs, torch.ones_like(losses))
        gradient = torch.exp(log_probs, out=log_probs if into is None else into)
        own = torch.expm1(-losses[:, None]).to(gradient.dtype)
        return losses, gradient.scatter_(-1, self.labels[span], own)

    def gradient(self, span: slice, logits: Any, incoming: Any) -> Any:
        return self._scaled(span, _log_probs(logits), incoming)

    def _scaled(self, span: slice, log_probs: Any, factors: Any) -> Any:
        factors = self._masked(span, factors)[:, None]
        return log_probs.exp_().mul_(factors).scatter_add_(-1, self.labels[span], -factors)

    def _watched(self, span: slice, logits: Any) -> Any:
        log_probs = _log_probs(logits)
        if self.watch:
            self.watch(span, logits, log_probs)
        return log_probs

    def _losses(self, span: slice, log_probs: Any) -> Any:
        return self._masked(span, -log_probs.gather(-1, self.labels[span])[:, 0])

    def _masked(self, span: slice, values: Any) -> Any:
        return values if self.counted is None else values.where(self.counted[span], 0)


def per_token(logits: Formula, rows: Any, job: PerToken, like: Any) -> Any:
    """The job's values for `rows`, or their sum, with the type and the device of `like`."""
    logits = logits if torch.is_grad_enabled() else logits.detached()
    return _Reduce.apply(
        job, logits.node, tuple(logits.tensors), rows, like, *logits.tensors.values()
    )


def cross_entropy(logits: Formula, rows: Any, labels: Any, ignored: int, reduction: str) -> Any:
    """In fp32 or wider. Where a shape may depend on data, ignored tokens get no logits at all."""
    counted = labels != ignored
    is_sparse = rows.device.type in EAGER and reduction != "none"
    if is_sparse:
        places = counted.nonzero()[:, 0]
        rows, labels = rows[places.to(rows.device)], labels[places]
    else:
        labels = labels.where(counted, 0)
    watch = _Statistics(logits, rows) if logits.forward.wants_statistics else None
    job = _CrossEntropy(labels, None if is_sparse else counted, reduction != "none", watch)
    like = labels.new_empty(0, dtype=tiles.wide(logits.node.dtype))
    losses = per_token(logits, rows, job, like)
    if watch:
        watch.finish()
    job.watch = None  # Or the loss would keep the hidden states for as long as it lives.
    if reduction != "mean":
        return losses
    # With no token counted, torch's loss is NaN and its gradient 0.
    return (losses / counted.sum().clamp(min=1)).where(counted.any(), torch.nan)


def entropy(log_probs: Any) -> Any:
    return -log_probs.exp().mul_(log_probs).sum(-1)


def gradients(
    node: Node, tensors: Mapping[Slot, Any], rows: Any, job: PerToken, incoming: Any
) -> list[Any]:
    """Those of each tensor, from logits that are computed again."""
    wanted = [slot for slot, tensor in tensors.items() if tensor.requires_grad]
    if torch.is_grad_enabled():  # create_graph=True: autograd needs the whole graph.
        # Through aliases, or a tied weight would get the embedding's gradient here too.
        aliases = {slot: tensor.view_as(tensor) for slot, tensor in tensors.items()}
        values = job.function(formula.at_once(node, aliases, rows), slice(None))
        leaves = [aliases[slot] for slot in wanted]
        found = torch.autograd.grad(values, leaves, incoming, create_graph=True, allow_unused=True)
        return list(map(dict(zip(wanted, found, strict=True)).get, tensors))

    def visit(span: slice, logits: Any, into: Any) -> Any:
        return job.gradient(span, logits, incoming[span])

    return list(map(tiles.sweep(node, tensors, rows, visit, wanted).get, tensors))


class _Reduce(torch.autograd.Function):  # type: ignore[misc]
    """The gradient of a summed loss is made along with it, which spares one product in four.

    Not in fp16, whose range is too small for a gradient that has yet to meet its loss scale.
    """

    @staticmethod
    def forward(
        ctx: Any, job: Any, node: Node, slots: tuple[Slot, ...], rows: Any, like: Any, *given: Any
    ) -> Any:
        tensors = dict(zip(slots, given, strict=True))
        is_early = job.is_summed and torch.float16 not in formula.dtypes(node)
        wanted = [slot for slot in slots if is_early and tensors[slot].requires_grad]
        values = like.new_empty(len(rows))

        def visit(span: slice, logits: Any, into: Any) -> Any:
            values[span], gradient = (
                job.both(span, logits, into) if wanted else (job.values(span, logits), None)
            )
            return gradient

        ctx.early = tiles.sweep(node, tensors, rows, visit, wanted)
        ctx.job, ctx.node, ctx.slots, ctx.rows = job, node, slots, rows
        ctx.save_for_backward(*given)
        return values.sum() if job.is_summed else values

    @staticmethod
    def backward(ctx: Any, incoming: Any) -> Any:
        tensors = dict(zip(ctx.slots, ctx.saved_tensors, strict=True))
        early, ctx.early = ctx.early, None  # Scaled in place, and so of use only once.
        if early and not torch.is_grad_enabled():
            scaled = {s: each.mul_(incoming.to(each.device)) for s, each in early.items()}
            return *[None] * 5, *map(scaled.get, tensors)
        incoming = incoming.expand(len(ctx.rows))
        return *[None] * 5, *gradients(ctx.node, tensors, ctx.rows, ctx.job, incoming)


class _Statistics:
    """Each token's entropy and likeliest word, from the loss's pass and from one over the rest."""

    def __init__(self, logits: Formula, rows: Any) -> None:
        self.logits, self.rows = logits, rows
        first = formula.products(logits.node)[0]
        count = len(logits.tensors[first.hidden])
        self.found = (
            rows.new_zeros(count, dtype=tiles.wide(logits.node.dtype)),
            rows.new_zeros(count),
        )

    def __call__(self, span: slice, logits: Any, log_probs: Any) -> None:
        for found, values in zip(self.found, (entropy(log_probs), logits.argmax(-1)), strict=True):
            found[self.rows[span]] = values.to(found)

    def finish(self) -> None:
        rest = torch.ones_like(self.found[1]).index_fill_(0, self.rows, 0)
        self.rows = rest.nonzero()[:, 0]

        def visit(span: slice, logits: Any, into: Any) -> None:
            self(span, logits, _log_probs(logits))

        tiles.sweep(self.logits.node, self.logits.tensors, self.rows, visit)
        formula.origin(self.logits.node).statistics = self.found


def _log_probs(logits: Any) -> Any:
    return functional.log_softmax(logits, -1, dtype=tiles.wide(logits.dtype))
