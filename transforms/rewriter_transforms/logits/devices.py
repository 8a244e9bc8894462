"""Where code may look at a tensor's values, and where it is recorded into a graph instead."""

import torch

# Devices that run each operation at once. Others, such as XLA, compile graphs.
EAGER_DEVICES = ("cpu", "cuda")


def can_look_at_values(device: torch.device) -> bool:
    """Whether a shape or a branch may depend on data, as with `nonzero` or `torch.equal`.

    On XLA that would cost a new graph at each step, and a CUDA graph cannot capture it.
    """
    return device.type in EAGER_DEVICES and not _is_capturing()


def _is_capturing() -> bool:
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
