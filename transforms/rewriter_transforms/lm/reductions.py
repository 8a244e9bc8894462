"""Reduces logits to a number for each token in passes over the tiles, as an autograd function."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula, tiles
from rewriter_transforms.lm.formula import Formula, Node, TensorKey
from rewriter_transforms.lm.jobs import CrossEntropy, Job


def reduce(logits: Formula, rows: Tensor, job: Job, like: Tensor) -> Tensor:
    """Run a job on the logits of the tokens in `rows`, without holding them all.

    Gives a value for each of those tokens, or their sum if the job `is_summed`. The result has the
    dtype and the device of `like`, whose elements are not used.
    """
    if not torch.is_grad_enabled():
        logits = logits.detached()
    keys = tuple(logits.tensors)
    return _Reduce.apply(job, logits.node, keys, rows, like, *logits.tensors.values())


def gradients(
    node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> list[Tensor | None]:
    """The gradient of each of the `tensors`, in their order, from logits that are computed again.

    `incoming` is the gradient of the job's values, with an entry for each of `rows`. A tensor that
    needs no gradient gets None.
    """

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        return job.gradient(span, logits, incoming[span])

    if torch.is_grad_enabled():  # In a backward pass, that means `create_graph=True`.
        found = _differentiable_gradients(node, tensors, rows, job, incoming)
    else:
        found = tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
    return [found.get(key) for key in tensors]


def _differentiable_gradients(
    node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> dict[TensorKey, Tensor]:
    """Gradients that can be differentiated again, for which autograd needs all logits at once."""
    # Differentiate with respect to fresh views. The head may share its weight with the embedding,
    # and the gradient of the weight itself would then include the path through the hidden states.
    views = {key: tensor.view_as(tensor) for key, tensor in tensors.items()}
    values = job.function(slice(None), formula.evaluate_at_once(node, views, rows))
    wanted = _requiring_grad(tensors)
    leaves = [views[key] for key in wanted]
    found = torch.autograd.grad(values, leaves, incoming, create_graph=True, allow_unused=True)
    return dict(zip(wanted, found, strict=True))


def _requiring_grad(tensors: Mapping[TensorKey, Tensor]) -> list[TensorKey]:
    return [key for key, tensor in tensors.items() if tensor.requires_grad]


class _Reduce(torch.autograd.Function):  # type: ignore[misc]
    """Runs a job over the tiles. It saves the formula's tensors, and no logits.

    The backward pass therefore computes the logits again. But the gradient of a summed loss is
    known up to a factor, so it is made early, in the forward pass. A step then needs three matrix
    products (the logits, and the gradients of hidden states and weight) instead of four.
    """

    @staticmethod
    def forward(
        ctx: Any,
        job: Job,
        node: Node,
        keys: tuple[TensorKey, ...],
        rows: Tensor,
        like: Tensor,
        *tensor_values: Tensor,
    ) -> Tensor:
        """The job's values, or their sum.

        Autograd tracks only tensors that are arguments by themselves, so the formula's dict of
        tensors comes taken apart, as `keys` and `tensor_values`.
        """
        tensors = dict(zip(keys, tensor_values, strict=True))
        values = like.new_empty(len(rows))
        if isinstance(job, CrossEntropy) and _can_make_gradients_early(job, node, tensors):
            ctx.early_gradients = _fill_with_gradients(values, job, node, tensors, rows)
        else:
            _fill(values, job, node, tensors, rows)
            ctx.early_gradients = None
        ctx.job = job
        ctx.node = node
        ctx.keys = keys
        ctx.rows = rows
        ctx.save_for_backward(*tensor_values)
        return values.sum() if job.is_summed else values

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        """Scale the early gradients by `incoming`, or else compute the logits again.

        There are none in a second backward pass. Nor do they serve `create_graph=True`, which shows
        as grad mode being on, since they cannot be differentiated.
        """
        tensors = dict(zip(ctx.keys, ctx.saved_tensors, strict=True))
        early_gradients = ctx.early_gradients
        ctx.early_gradients = None  # They are scaled in place, and so of use only once.
        if early_gradients is not None and not torch.is_grad_enabled():
            for gradient in early_gradients.values():
                gradient.mul_(incoming.to(gradient.device))
            found = [early_gradients.get(key) for key in tensors]
        else:
            for_each_token = incoming.expand(len(ctx.rows))  # That of a sum is one number.
            found = gradients(ctx.node, tensors, ctx.rows, ctx.job, for_each_token)
        # The five arguments before the tensors have no gradient.
        return None, None, None, None, None, *found


def _can_make_gradients_early(job: Job, node: Node, tensors: Mapping[TensorKey, Tensor]) -> bool:
    if not job.is_summed or not _requiring_grad(tensors):
        return False
    # fp16 training multiplies the loss by a large scale, or small gradients would become 0. The
    # forward pass does not know that scale yet.
    return torch.float16 not in formula.dtypes(node)


def _fill(
    values: Tensor, job: Job, node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor
) -> None:
    """Write the job's value for each token into `values`."""

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> None:
        values[span] = job.values(span, logits)

    tiles.sweep(node, tensors, rows, visit)


def _fill_with_gradients(
    values: Tensor, job: CrossEntropy, node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor
) -> dict[TensorKey, Tensor]:
    """Write each token's loss into `values`, and give the tensors' gradients of their sum."""

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        losses, gradient = job.values_and_gradient(span, logits, into)
        values[span] = losses
        return gradient

    return tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
