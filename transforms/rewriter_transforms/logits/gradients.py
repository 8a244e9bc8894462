"""The backward pass through jobs, for which the logits are computed again, tile by tile."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rewriter_transforms.logits import formula, tiles
from rewriter_transforms.logits.devices import can_look_at_values
from rewriter_transforms.logits.formula import Node, TensorKey
from rewriter_transforms.logits.jobs import Job
from rewriter_transforms.logits.tiles import Visitor


@dataclass(frozen=True, eq=False)
class Use:
    """A job on the logits of the tokens in `rows`, whose formula ends in `node`."""

    node: Node
    rows: Tensor
    job: Job
    incoming: Tensor | None = None  # The gradient of the job's values, for each of `rows`.

    def visit(self, span: slice, logits: Tensor) -> Tensor:
        """A `tiles.Visit`, which gives the gradient of a chunk's logits."""
        assert self.incoming is not None
        return self.job.gradient(span, logits, self.incoming[span])


def gradients(
    uses: Sequence[Use], tensors: Mapping[TensorKey, Tensor], wanted: Collection[TensorKey]
) -> dict[TensorKey, Tensor]:
    """The gradient that all the uses give each `wanted` one of their formulas' `tensors`.

    If there are several uses, none may have a token twice.
    """
    if torch.is_grad_enabled():  # In a backward pass, that means `create_graph=True`.
        return _differentiable_gradients(uses, tensors, wanted)
    if len(uses) > 1:
        tokens = formula.tokens_of(uses[0].node, tensors)
        uses = [_for_all_tokens(use, tokens) for use in uses]
    uses = _without_idle_tokens(uses)
    visitors = [Visitor(use.node, use.visit) for use in uses]
    return tiles.sweep(visitors, tensors, uses[0].rows, wanted)


def _for_all_tokens(use: Use, tokens: int) -> Use:
    """The same use on the rows 0, 1, 2, ..., with no gradient at those that it did not have."""
    assert use.incoming is not None
    all_rows = torch.arange(tokens, device=use.rows.device)
    if (
        len(use.rows) == 0
    ):  # It has no label that could stand in, and so gets a job that needs none.
        return Use(use.node, all_rows, Job(lambda logits: logits[:, 0]), torch.zeros_like(all_rows))
    own_places = torch.arange(len(use.rows), device=use.rows.device)
    # A token that the use did not have takes the label at place 0, which does no harm.
    places = torch.zeros_like(all_rows).index_copy_(0, use.rows, own_places)
    incoming = use.incoming.to(use.rows.device)
    spread = incoming.new_zeros(tokens).index_copy_(0, use.rows, incoming)
    return Use(use.node, all_rows, use.job.for_tokens(places), spread)


def _without_idle_tokens(uses: Sequence[Use]) -> Sequence[Use]:
    """Drop the tokens to which no use gives a gradient, such as a prompt's or the padding.

    All the uses have the same rows.
    """
    incoming = [use.incoming for use in uses if use.incoming is not None]
    rows = uses[0].rows
    is_of_whole_logits = incoming[0].ndim > 1
    if is_of_whole_logits or not can_look_at_values(rows.device):
        return uses
    is_active = torch.stack([each.to(rows.device) != 0 for each in incoming]).any(0)
    places = is_active.nonzero()[:, 0]
    return [
        Use(use.node, rows[places], use.job.for_tokens(places), each[places.to(each.device)])
        for use, each in zip(uses, incoming, strict=True)
    ]


def _differentiable_gradients(
    uses: Sequence[Use], tensors: Mapping[TensorKey, Tensor], wanted: Collection[TensorKey]
) -> dict[TensorKey, Tensor]:
    """The gradients for `create_graph=True`.

    They must be differentiable themselves, so all logits are computed at once, under autograd.
    """
    # Differentiate with respect to fresh views. The head may share its weight with the embedding,
    # and the gradient of the weight itself would then include the path through the hidden states.
    views = {key: tensor.view_as(tensor) for key, tensor in tensors.items()}
    all_tokens = slice(None)
    values = [
        use.job.values(all_tokens, formula.evaluate_at_once(use.node, views, use.rows))
        for use in uses
    ]
    view_gradients = torch.autograd.grad(
        values,
        [views[key] for key in wanted],
        [use.incoming for use in uses],
        create_graph=True,
        allow_unused=True,
    )
    return dict(zip(wanted, view_gradients, strict=True))
