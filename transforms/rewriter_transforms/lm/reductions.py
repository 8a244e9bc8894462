"""Reduces logits to a number for each token in passes over the tiles, as an autograd function."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula, tiles
from rewriter_transforms.lm.formula import Formula, Node, Slot
from rewriter_transforms.lm.jobs import CrossEntropy, Job


def reduce(logits: Formula, rows: Tensor, job: Job, like: Tensor) -> Tensor:
    """The job's values for the tokens in `rows`, or their sum, typed and placed as `like`."""
    if not torch.is_grad_enabled():
        logits = logits.detached()
    slots = tuple(logits.tensors)
    return _Reduce.apply(job, logits.node, slots, rows, like, *logits.tensors.values())


def gradients(
    node: Node, tensors: Mapping[Slot, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> list[Tensor | None]:
    """The gradient of each of the `tensors`, in their order, from logits that are computed again.

    `incoming` is the gradient of the job's values.
    """

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        return job.gradient(span, logits, incoming[span])

    if torch.is_grad_enabled():  # In a backward pass, that means `create_graph=True`.
        found = _differentiable_gradients(node, tensors, rows, job, incoming)
    else:
        found = tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
    return [found.get(slot) for slot in tensors]


def _differentiable_gradients(
    node: Node, tensors: Mapping[Slot, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> dict[Slot, Tensor]:
    """Gradients that can be differentiated again, for which autograd needs all logits at once."""
    # Through aliases, or a tied weight would get the embedding's gradient here too.
    aliases = {slot: tensor.view_as(tensor) for slot, tensor in tensors.items()}
    values = job.function(slice(None), formula.evaluate_at_once(node, aliases, rows))
    wanted = _requiring_grad(tensors)
    leaves = [aliases[slot] for slot in wanted]
    found = torch.autograd.grad(values, leaves, incoming, create_graph=True, allow_unused=True)
    return dict(zip(wanted, found, strict=True))


def _requiring_grad(tensors: Mapping[Slot, Tensor]) -> list[Slot]:
    return [slot for slot, tensor in tensors.items() if tensor.requires_grad]


class _Reduce(torch.autograd.Function):  # type: ignore[misc]
    """Runs a job over the tiles. It saves the formula's tensors, and no logits.

    The backward pass therefore computes the logits again. But the gradient of a summed loss is
    known up to a factor, so it is made early, in the forward pass. That spares one product in four.
    """

    @staticmethod
    def forward(
        ctx: Any,
        job: Job,
        node: Node,
        slots: tuple[Slot, ...],
        rows: Tensor,
        like: Tensor,
        *slot_tensors: Tensor,
    ) -> Tensor:
        tensors = dict(zip(slots, slot_tensors, strict=True))
        values = like.new_empty(len(rows))
        if isinstance(job, CrossEntropy) and _can_make_gradients_early(job, node, tensors):
            ctx.early_gradients = _fill_with_gradients(values, job, node, tensors, rows)
        else:
            _fill(values, job, node, tensors, rows)
            ctx.early_gradients = None
        ctx.job = job
        ctx.node = node
        ctx.slots = slots
        ctx.rows = rows
        ctx.save_for_backward(*slot_tensors)
        return values.sum() if job.is_summed else values

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        tensors = dict(zip(ctx.slots, ctx.saved_tensors, strict=True))
        early_gradients = ctx.early_gradients
        ctx.early_gradients = None  # They are scaled in place, and so of use only once.
        if early_gradients is not None and not torch.is_grad_enabled():
            for gradient in early_gradients.values():
                gradient.mul_(incoming.to(gradient.device))
            found = [early_gradients.get(slot) for slot in tensors]
        else:
            for_each_token = incoming.expand(len(ctx.rows))
            found = gradients(ctx.node, tensors, ctx.rows, ctx.job, for_each_token)
        # The five arguments before the tensors have no gradient.
        return None, None, None, None, None, *found


def _can_make_gradients_early(job: Job, node: Node, tensors: Mapping[Slot, Tensor]) -> bool:
    if not job.is_summed or not _requiring_grad(tensors):
        return False
    # The range of fp16 is too small for a gradient that has yet to meet its loss scale.
    return torch.float16 not in formula.dtypes(node)


def _fill(
    values: Tensor, job: Job, node: Node, tensors: Mapping[Slot, Tensor], rows: Tensor
) -> None:
    """Write the job's value for each token into `values`."""

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> None:
        values[span] = job.values(span, logits)

    tiles.sweep(node, tensors, rows, visit)


def _fill_with_gradients(
    values: Tensor, job: CrossEntropy, node: Node, tensors: Mapping[Slot, Tensor], rows: Tensor
) -> dict[Slot, Tensor]:
    """Write each token's loss into `values`, and give the tensors' gradients of their sum."""

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        losses, gradient = job.values_and_gradient(span, logits, into)
        values[span] = losses
        return gradient

    return tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
