"""One backward pass for all the uses of some logits.

A *use* computes a number for each token. Label smoothing has two, the label's log-probability and
the sum of all, and so has ORPO. Each would compute the logits again for its gradient, and round
that to half precision by itself. So the backward pass of a use only adds it to a list, the *tally*.
All uses depend on one more node of autograd's graph, which therefore runs last and makes the
gradient of them all in one pass.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits.formula import Formula, TensorKey
from rewriter_transforms.logits.gradients import Use, gradients
from rewriter_transforms.logits.head_call import Habits


@dataclass(eq=False)
class _Entries:
    """The uses whose backward pass has run, and what their formulas need that has no gradient."""

    uses: list[Use] = field(default_factory=list)
    constants: dict[TensorKey, Tensor] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Tally:
    entries: _Entries
    anchor: Tensor  # The result of `_Settle`, on which each use depends.


@dataclass(frozen=True, eq=False)
class _Entry:
    """What the backward pass of one use needs."""

    use: Use  # It has no `incoming` yet.
    constant_keys: tuple[TensorKey, ...]
    entries: _Entries
    habits: Habits
    is_first_use: bool


def with_gradient(values: Tensor, logits_formula: Formula, use: Use) -> Tensor:
    """Link `values`, which `use` has computed, to the formula's tensors in autograd's graph."""
    call = logits_formula.call
    tracked = logits_formula.tracked
    constants = {key: each for key, each in logits_formula.tensors.items() if key not in tracked}
    tally = _tally_for(logits_formula, tracked)
    is_first_use = call.differentiable_uses == 0
    entry = _Entry(use, tuple(constants), tally.entries, call.habits, is_first_use)
    call.differentiable_uses += 1
    return _Record.apply(
        entry, values, tuple(constants.values()), tally.anchor, *logits_formula.tethers
    )


def _tally_for(logits_formula: Formula, tracked: dict[TensorKey, Tensor]) -> _Tally:
    """The tally of the uses that have a gradient for the same tensors, which are `tracked`."""
    # A shared pass takes each token once, so logits that may repeat one get a tally of their own.
    tallies = {} if logits_formula.may_repeat_tokens else logits_formula.call.tallies
    keys = frozenset(tracked)
    if keys not in tallies:
        entries = _Entries()
        tallies[keys] = _Tally(entries, _Settle.apply(entries, tuple(tracked), *tracked.values()))
    tally: _Tally = tallies[keys]
    return tally


class _Record(torch.autograd.Function):  # type: ignore[misc]
    """Hands a use's values on. Its backward pass adds the use to the tally."""

    @staticmethod
    def forward(
        ctx: Any, entry: _Entry, values: Tensor, constants: tuple[Tensor, ...], *_: Tensor
    ) -> Tensor:
        """The anchor and the tethers are passed, as `_`, only for autograd to see."""
        ctx.entry = entry
        ctx.save_for_backward(*constants)  # So that the backward pass frees them.
        return values.clone()  # The caller may change it in place.

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[None, ...]:
        entry: _Entry = ctx.entry
        entry.entries.uses.append(replace(entry.use, incoming=incoming))
        entry.entries.constants |= dict(zip(entry.constant_keys, ctx.saved_tensors, strict=True))
        if not entry.is_first_use:
            entry.habits.seen.has_second_loss = True
        return (None,) * len(ctx.needs_input_grad)


class _Settle(torch.autograd.Function):  # type: ignore[misc]
    """A scalar 0, whose backward pass makes the gradient of all the uses in a tally."""

    @staticmethod
    def forward(
        ctx: Any, entries: _Entries, keys: tuple[TensorKey, ...], *tracked: Tensor
    ) -> Tensor:
        """Autograd tracks only tensors that are arguments, so their dict comes taken apart."""
        ctx.entries = entries
        ctx.keys = keys
        ctx.save_for_backward(*tracked)
        return tracked[0].new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor | None, ...]:
        entries: _Entries = ctx.entries
        tensors = entries.constants | dict(zip(ctx.keys, ctx.saved_tensors, strict=True))
        uses = entries.uses
        entries.uses = []  # A second backward pass records its uses anew.
        entries.constants = {}
        by_key = gradients(uses, tensors, wanted=ctx.keys)
        return None, None, *(by_key.get(key) for key in ctx.keys)
