"""How `dpo-low-memory` calls a model: where it decides between its own path and the stock one."""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch

from rewriter import RewriteError
from rewriter_transforms.dpo.chunks import rows_per_chunk
from rewriter_transforms.dpo.deferred import Deferred, defer, is_deferred
from rewriter_transforms.dpo.fp32_outputs import without_fp32_outputs
from rewriter_transforms.notices import say_once

# All of trl's trainers share the fused head, and it is not told which one is calling. During a
# call of ours this is a list, in which the head's fallback notes that it has run.
_fallback_runs: ContextVar[list[bool] | None] = ContextVar("fallback_runs", default=None)


def call_model(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The model's outputs, with the fp32 copy of the logits deferred."""
    return call_deferring(Deferred, trainer, model, args, kwargs)


def call_deferring(kind: type[Deferred], trainer: Any, model: Any, args: Any, kwargs: Any) -> Any:
    if not _is_wanted(trainer):
        return model(*args, **kwargs)
    with ExitStack() as stack:
        try:
            bypassed = stack.enter_context(without_fp32_outputs(model))
        except RewriteError as error:  # Such as Transformer Engine's fp8 autocast, in front of it.
            say_once(f"{kind.owner} runs the stock path: {error}")
            return model(*args, **kwargs)
        outputs = model(*args, **kwargs)
    if bypassed:
        outputs = defer(outputs, kind)
    # Only the policy is worth a word: trl often leaves a reference model unprepared.
    if torch.is_grad_enabled() and not is_deferred(outputs.logits):
        why = "the model upcasts its own logits" if bypassed else "accelerate's autocast is off"
        say_once(f"{kind.owner} runs the stock path: {why}")
    return outputs


def call_fused(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The outputs of a model with a fused head, which is asked to fold its tiles in chunks."""
    runs: list[bool] | None = [] if _is_wanted(trainer) else None
    token = _fallback_runs.set(runs)
    try:
        outputs = model(*args, **kwargs)
    finally:
        _fallback_runs.reset(token)
    if runs == []:
        say_once("dpo-low-memory runs the stock path: the fused head's kernel holds no logits")
    return outputs


def in_chunks(ctx: Any, fold: Callable[..., None]) -> Callable[..., None]:
    """`fold`, a few rows of the tile at a time. Rows are independent, so no result changes."""
    if (runs := _fallback_runs.get()) is not None:
        runs.append(True)
        ctx.low_memory = True  # For the backward pass, which runs after the call has ended.
    return partial(_fold_rows, fold) if hasattr(ctx, "low_memory") else fold


# torch.compile would unroll the loop, and trace `fold` once for each chunk.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _fold_rows(fold: Callable[..., None], tile: Any, *args: Any, **kwargs: Any) -> None:
    step = rows_per_chunk(tile)
    for start in range(0, len(tile), step):
        rows = slice(start, start + step)
        fold(tile[rows], *(arg[rows] if torch.is_tensor(arg) else arg for arg in args), **kwargs)


def _is_wanted(trainer: Any) -> bool:
    return getattr(trainer.args, "disable_output_fp32", None) is not False
