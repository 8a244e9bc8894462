"""Reduces logits to a number for each token, or to the sum of those, without holding them all.

A `Job` says which number that is, such as the token's loss. `rows` has the numbers of the tokens to
take. `tiles.sweep` computes their logits a chunk at a time, and calls a `visit` function on each.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits import formula, statistics, tally, tiles
from rewriter_transforms.logits.formula import Formula, Product
from rewriter_transforms.logits.gradients import Use, gradients
from rewriter_transforms.logits.head_call import Statistic
from rewriter_transforms.logits.jobs import CrossEntropy, Job
from rewriter_transforms.logits.tiles import Visitor


def for_each_token(
    logits_formula: Formula,
    rows: Tensor,
    job: Job,
    like: Tensor,
    statistic: Statistic | None = None,
) -> Tensor:
    """A job's value for each token in `rows`, with the dtype and the device of `like`.

    If the values are a `statistic`, they may be known from an earlier pass.
    """
    if statistic is None:
        values = _values(logits_formula, rows, job, like)
    else:
        values = statistics.look_up(logits_formula, rows, statistic).to(like)
    if not _needs_gradient(logits_formula):
        return values
    return tally.with_gradient(values, logits_formula, Use(logits_formula.node, rows, job))


def summed(
    logits_formula: Formula, rows: Tensor, job: Job, like: Tensor, counted: Tensor | None
) -> Tensor:
    """The sum of a job's values over `rows`, or over those for which the mask `counted` is true."""
    if _can_make_gradients_early(logits_formula):
        logits_formula.call.differentiable_uses += 1
        inputs = *logits_formula.tensors.values(), *logits_formula.tethers
        return _SumWithGradients.apply(logits_formula, rows, job, like, counted, *inputs)
    values = for_each_token(logits_formula, rows, job, like)
    return _sum_of_counted(values, counted)


def _needs_gradient(logits_formula: Formula) -> bool:
    return bool(torch.is_grad_enabled() and logits_formula.tracked)


def _values(logits_formula: Formula, rows: Tensor, job: Job, like: Tensor) -> Tensor:
    values = like.new_empty(len(rows))
    collector = statistics.expected(logits_formula, rows)

    def visit(span: slice, logits: Tensor) -> None:
        collector.visit(span, logits)
        values[span] = job.values(span, logits)

    tiles.sweep([Visitor(logits_formula.node, visit)], logits_formula.tensors, rows)
    collector.finish()
    return values


def _sum_of_counted(values: Tensor, counted: Tensor | None) -> Tensor:
    if counted is None:
        return values.sum()
    return values.where(counted, 0).sum()


def _can_make_gradients_early(logits_formula: Formula) -> bool:
    """Whether the forward pass of a sum should make its gradients."""
    call = logits_formula.call
    if not _needs_gradient(logits_formula):
        return False
    # Several losses do better to share one backward pass.
    if call.differentiable_uses > 0 or call.habits.expected.has_second_loss:
        return False
    # fp16 training multiplies the loss by a large scale, or small gradients would become 0. The
    # forward pass does not know that scale yet.
    return torch.float16 not in formula.dtypes(logits_formula.node)


class _SumWithGradients(torch.autograd.Function):  # type: ignore[misc]
    """A summed loss, whose forward pass makes its gradients too: the *early gradients*.

    Those of a sum are known up to one factor. A training step then needs three matrix products (the
    logits, and the gradients of hidden states and weight), as stock does, instead of four.
    """

    @staticmethod
    def forward(
        ctx: Any,
        logits_formula: Formula,
        rows: Tensor,
        job: Job,
        like: Tensor,
        counted: Tensor | None,
        *_: Tensor,
    ) -> Tensor:
        """The formula's tensors and its tethers are passed, as `_`, only for autograd to see."""
        tensors = logits_formula.tensors
        values = like.new_empty(len(rows))
        ctx.factors = torch.ones_like(values) if counted is None else counted.to(values)
        ctx.wanted = list(logits_formula.tracked)
        ctx.use = Use(logits_formula.node, rows, job)
        ctx.keys = tuple(tensors)
        ctx.tethers = len(logits_formula.tethers)
        ctx.save_for_backward(*tensors.values())

        collector = statistics.expected(logits_formula, rows)
        visitor = _visitor(ctx.use, values, counted, collector)
        ctx.early_gradients = tiles.sweep([visitor], tensors, rows, ctx.wanted)
        collector.finish()
        return _sum_of_counted(values, counted)

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        """The gradient of each of the formula's tensors, given `incoming`, that of the sum.

        The logits are computed again in a second backward pass, and under `create_graph=True`,
        since early gradients cannot be differentiated.
        """
        tensors = dict(zip(ctx.keys, ctx.saved_tensors, strict=True))
        by_key = ctx.early_gradients
        ctx.early_gradients = None  # They are scaled in place, and so of use only once.
        creates_graph = torch.is_grad_enabled()  # Otherwise it is off in a backward pass.
        if by_key is None or creates_graph:
            use = replace(ctx.use, incoming=incoming * ctx.factors)
            by_key = gradients([use], tensors, ctx.wanted)
        else:
            for key, gradient in by_key.items():
                wide_enough = torch.promote_types(gradient.dtype, tensors[key].dtype)
                by_key[key] = gradient.to(wide_enough).mul_(incoming.to(gradient.device))
        before_tensors = (None,) * 5
        return *before_tensors, *(by_key.get(key) for key in tensors), *(None,) * ctx.tethers


def _visitor(
    use: Use, values: Tensor, counted: Tensor | None, collector: statistics.Collector
) -> Visitor:
    """A visitor that writes each token's value into `values`, and gives the gradient of the sum."""
    job = use.job
    uncast = formula.before_exact_casts(use.node)
    if isinstance(job, CrossEntropy) and isinstance(uncast, Product) and counted is None:
        # The usual case. It makes no copy of the logits, and so needs no chunks of its own.
        def overwrite(span: slice, logits: Tensor) -> Tensor:
            collector.visit(span, logits)
            values[span] = job.overwrite_with_gradient(span, logits)
            return logits

        return Visitor(uncast, overwrite, takes_whole_tiles=not collector.chunks)

    factors = torch.ones_like(values) if counted is None else counted.to(values)

    def visit(span: slice, logits: Tensor) -> Tensor:
        collector.visit(span, logits)
        values[span], gradient = job.values_and_gradient(span, logits, factors[span])
        return gradient

    return Visitor(use.node, visit)
