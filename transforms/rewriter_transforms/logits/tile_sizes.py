"""How many tokens a pass over the logits takes at a time.

Each tile reads the head's weights twice, and adds to their whole gradient in fp32. That traffic is
the same for a tile of any size, while its products grow with its tokens. So a tile needs many
tokens to keep a device busy, and it gets as many as the head has features: it is then no larger
than the weights, which are in memory anyway.
"""

import math
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class _Elements:
    """How many logits a tile may have even if the head is narrow, and how many a chunk may have."""

    per_tile: int
    per_chunk: int


# On a CPU a chunk should fit the cache. On an accelerator each chunk costs kernel launches.
_ON_CPU = _Elements(per_tile=2**24, per_chunk=2**19)
_ON_ACCELERATOR = _Elements(per_tile=2**27, per_chunk=2**24)
_LEAST_TILES = 4  # Even a small batch is cut into so many, or it would save no memory.
_LEAST_CHUNKS = 8  # The same for chunks, each of which may have several copies in fp32.
_ALIGNMENT = 64  # A GPU multiplies fastest if a tile's tokens are a multiple of this.


def tokens_per_tile(device: torch.device, tokens: int, words: int, features: int) -> int:
    """How many of a batch's `tokens` go into one tile.

    For 1000 tokens and enough memory, a quarter is 250, which is rounded down to 192 for alignment.
    """
    most = max(_limits(device).per_tile // words, features)
    size = max(1, min(most, math.ceil(tokens / _LEAST_TILES)))
    if size > _ALIGNMENT:
        size -= size % _ALIGNMENT
    return size


def tokens_per_chunk(device: torch.device, tokens: int, words: int) -> int:
    """On a CPU with 32768 words, a chunk has up to 2**19 / 2**15 = 16 of the batch's `tokens`."""
    most = _limits(device).per_chunk // words
    return max(1, min(most, math.ceil(tokens / _LEAST_CHUNKS)))


def _limits(device: torch.device) -> _Elements:
    return _ON_CPU if device.type == "cpu" else _ON_ACCELERATOR
