"""Has the fallback of trl's fused head work on a few rows of its tile at a time."""

import math
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from rewriter_transforms.dpo.calls import has_opted_out
from rewriter_transforms.notices import say_once

# On a CPU a chunk should fit the cache. On an accelerator each chunk costs kernel launches, so the
# tile is cut into a small, fixed number of them.
_CPU_CHUNK_ELEMENTS = 2**20
_ACCELERATOR_CHUNKS = 16

# trl's *fused head* computes log-probabilities from one *tile* of the logits at a time. Without a
# Triton kernel it uses a *fallback*: functions that take a tile, with a row for each token, and
# write their results in place.
_TileFunction = Callable[..., None]


@dataclass
class _FusedCall:
    """A call of a model with a fused head, made by `DPOTrainer` and still under way."""

    has_used_fallback: bool = False  # `in_chunks` sets it.


# All of trl's trainers share the fused head, and it is not told which one is calling.
_fused_call: ContextVar[_FusedCall | None] = ContextVar("fused_call", default=None)


def call_fused(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Call a model that has trl's fused head, and let that head work in chunks during the call.

    The head's rewritten fallback calls `in_chunks`, which learns of this call from a context
    variable. Warns if the fallback was not used, since no memory was saved then.
    """
    call = None if has_opted_out(trainer) else _FusedCall()  # None keeps the head as in stock.
    reset_token = _fused_call.set(call)
    try:
        outputs = model(*args, **kwargs)
    finally:
        _fused_call.reset(reset_token)
    if call is not None and not call.has_used_fallback:
        say_once("dpo-low-memory runs the stock path: the fused head's kernel holds no logits")
    return outputs


def in_chunks(ctx: Any, fold: _TileFunction) -> _TileFunction:
    """Make `fold` take a few rows of its tile at a time, if `DPOTrainer` called the fused head.

    `fold` is trl's `_forward_tile` or `_backward_tile`, which processes one tile of logits. Rows
    are independent, so no result changes. For any other trainer, `fold` is returned as it is.

    `ctx` is the context of the head's autograd function, whose forward and backward pass both call
    this.
    """
    call = _fused_call.get()
    if call is not None:  # This is the forward pass, within `call_fused`.
        call.has_used_fallback = True
        ctx.low_memory = True  # For the backward pass, which runs after the call has ended.
    if hasattr(ctx, "low_memory"):
        return partial(_fold_rows, fold)
    return fold


# torch.compile would unroll the loop, and trace `fold` once for each chunk.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _fold_rows(fold: _TileFunction, tile: torch.Tensor, *args: Any, **kwargs: Any) -> None:
    """Call trl's tile function `fold` once for each chunk of the tile's rows.

    Each tensor in `args` has a row for each token too, and is cut in the same way. `fold` writes
    its results in place, so there is nothing to return.
    """
    chunk_size = _rows_per_chunk(tile)
    for start in range(0, len(tile), chunk_size):
        rows = slice(start, start + chunk_size)
        chunk_args = [arg[rows] if torch.is_tensor(arg) else arg for arg in args]
        fold(tile[rows], *chunk_args, **kwargs)


def _rows_per_chunk(tile: torch.Tensor) -> int:
    rows, words = tile.shape
    if tile.device.type == "cpu":
        return max(1, _CPU_CHUNK_ELEMENTS // int(words))
    return max(1, math.ceil(rows / _ACCELERATOR_CHUNKS))
