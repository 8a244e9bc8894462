"""Reduces logits to a number for each token in passes over the tiles, as an autograd function.

A `Job` says which number that is, such as the token's loss. The logits are given by a formula: its
last `node`, and the `tensors` that it is computed from. `rows` has the numbers of the tokens to
take. `tiles.sweep` computes their logits a chunk at a time, and calls a `visit` function on each.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula, tiles
from rewriter_transforms.lm.formula import Formula, Node, TensorKey
from rewriter_transforms.lm.jobs import CrossEntropy, Job


def reduce(logits_formula: Formula, rows: Tensor, job: Job, like: Tensor) -> Tensor:
    """Run a job on the logits of the tokens in `rows`, without holding them all.

    Gives a value for each of those tokens, or their sum if the job `is_summed`. The result has the
    dtype and the device of `like`, whose elements are not used.
    """
    if not torch.is_grad_enabled():
        logits_formula = logits_formula.detached()
    keys = tuple(logits_formula.tensors)
    return _Reduce.apply(
        job, logits_formula.node, keys, rows, like, *logits_formula.tensors.values()
    )


def gradients(
    node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> list[Tensor | None]:
    """Backpropagate through a job, by computing the logits again.

    `incoming` is the gradient of the job's values, with an entry for each of `rows`. The result has
    the gradient of each of the `tensors`, in their order, or None for a tensor that needs none.
    """

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        return job.gradient(span, logits, incoming[span])

    if torch.is_grad_enabled():  # In a backward pass, that means `create_graph=True`.
        by_key = _differentiable_gradients(node, tensors, rows, job, incoming)
    else:
        by_key = tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
    return [by_key.get(key) for key in tensors]


def _differentiable_gradients(
    node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor, job: Job, incoming: Tensor
) -> dict[TensorKey, Tensor]:
    """The gradients for `create_graph=True`, by the key of each tensor that needs one.

    They must be differentiable themselves, so all logits are computed at once, under autograd.
    `incoming` is the gradient of the job's values.
    """
    # Differentiate with respect to fresh views. The head may share its weight with the embedding,
    # and the gradient of the weight itself would then include the path through the hidden states.
    views = {key: tensor.view_as(tensor) for key, tensor in tensors.items()}
    all_tokens = slice(None)
    values = job.differentiable_values(all_tokens, formula.evaluate_at_once(node, views, rows))
    wanted = _requiring_grad(tensors)
    leaves = [views[key] for key in wanted]
    view_gradients = torch.autograd.grad(
        values, leaves, incoming, create_graph=True, allow_unused=True
    )
    return dict(zip(wanted, view_gradients, strict=True))


def _requiring_grad(tensors: Mapping[TensorKey, Tensor]) -> list[TensorKey]:
    return [key for key, tensor in tensors.items() if tensor.requires_grad]


class _Reduce(torch.autograd.Function):  # type: ignore[misc]
    """Runs a job over the tiles. It saves the formula's tensors, and no logits.

    The backward pass therefore computes the logits again, except for a summed loss. That loss's
    gradients are known up to one factor, so the forward pass makes them: the *early gradients*. A
    training step then needs three matrix products (the logits, and the gradients of hidden states
    and weight) instead of four.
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
        """The job's value for each token in `rows`, or their sum. `reduce` describes `like`.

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
        """The gradient of each of the formula's tensors, given `incoming`, that of the result.

        If `forward` has made the gradients early, they only need scaling by `incoming`. The logits
        are computed again if it has not, in a second backward pass, and under `create_graph=True`,
        since early gradients cannot be differentiated.
        """
        tensors = dict(zip(ctx.keys, ctx.saved_tensors, strict=True))
        early_gradients = ctx.early_gradients
        ctx.early_gradients = None  # They are scaled in place, and so of use only once.
        creates_graph = torch.is_grad_enabled()  # Otherwise it is off in a backward pass.
        if early_gradients is not None and not creates_graph:
            for gradient in early_gradients.values():
                gradient.mul_(incoming.to(gradient.device))
            tensor_gradients = [early_gradients.get(key) for key in tensors]
        else:
            for_each_token = incoming.expand(len(ctx.rows))  # For a sum, `incoming` is a scalar.
            tensor_gradients = gradients(ctx.node, tensors, ctx.rows, ctx.job, for_each_token)
        # The five arguments before the tensors have no gradient.
        return None, None, None, None, None, *tensor_gradients


def _can_make_gradients_early(job: Job, node: Node, tensors: Mapping[TensorKey, Tensor]) -> bool:
    """Whether the forward pass can make the gradients: for a sum that needs any, unless in fp16."""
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
    """Write each token's loss into `values`, and make the gradients in the same pass.

    Gives the gradient of the summed loss for each of the `tensors` that needs one.
    """

    def visit(span: slice, logits: Tensor, into: Tensor | None) -> Tensor:
        losses, gradient = job.values_and_gradient(span, logits, into)
        values[span] = losses
        return gradient

    return tiles.sweep(node, tensors, rows, visit, wanted=_requiring_grad(tensors))
