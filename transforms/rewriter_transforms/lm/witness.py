"""Whether a tensor is still what it was when the head was called."""

from typing import Any

import torch

from rewriter import RewriteError

_INTEGERS = {2: torch.int16, 4: torch.int32, 8: torch.int64}

# Devices that compute at once. On the others, as on XLA, a shape must not depend on data.
EAGER = ("cpu", "cuda")


class Witness:
    def __init__(self, tensor: Any, what: str, is_weight: bool) -> None:
        self.tensor, self.what, self.state = tensor, what, _state(tensor)
        # An optimizer may write through `.data`, or with its own kernel: no version shows that.
        self.sums = _sums(tensor) if is_weight and tensor.device.type in EAGER else None

    def check(self, model: str, is_thorough: bool) -> None:
        tensor = self.tensor
        if tensor.device.type in EAGER and tensor.numel() and not tensor.untyped_storage().size():
            fate = "been resharded"
        elif _state(tensor) != self.state or (
            is_thorough and self.sums is not None and not torch.equal(_sums(tensor), self.sums)
        ):
            fate = "changed"
        else:
            return
        raise RewriteError(
            f"lm-low-memory computes the logits of {model} when they are first read, and "
            f"{self.what} have {fate} since the forward pass. Read them, as `.clone()` does, "
            "before the backward pass and the optimizer's step, or call the model without labels."
        )


def _state(tensor: Any) -> tuple[Any, ...]:
    return tensor.shape, tensor.dtype, tensor.device, tensor.is_inference() or tensor._version


def _sums(tensor: Any) -> Any:
    """The bits of each row, added up. In a wider type, the sum would copy the tensor."""
    kind = _INTEGERS[tensor.element_size()]
    return tensor.detach().view(kind).sum(-1, dtype=kind)
