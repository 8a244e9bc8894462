"""Tells whether a tensor is still what it was when the head was called.

Logits that are first read after the optimizer's step would come from the new weights, and be wrong
without any sign of it. So each tensor that they are computed from has a witness.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from rewriter import RewriteError
from rewriter_transforms.logits.devices import EAGER_DEVICES, can_look_at_values
from rewriter_transforms.logits.head_call import HeadCall

_INTEGER_OF_SIZE = {2: torch.int16, 4: torch.int32, 8: torch.int64}  # By the size in bytes.


@dataclass(frozen=True)
class _State:
    """What can be told of a tensor without reading its elements."""

    shape: torch.Size
    dtype: torch.dtype
    device: torch.device
    version: int | None  # torch's count of changes in place, which an inference tensor lacks.


class Witness:
    """Remembers the state of a tensor, to tell later whether it has changed.

    `description` names the tensor in an error, as a plural: "the hidden states".
    """

    def __init__(self, tensor: Tensor, description: str, is_weight: bool) -> None:
        """`is_weight` says that an optimizer may update the tensor."""
        self.tensor = tensor
        self.description = description
        self.state = _state_of(tensor)
        self.checksums: Tensor | None = None
        # An optimizer may write through `.data`, or with its own kernel. torch's count of changes
        # misses that, so a weight also gets checksums.
        if is_weight and can_look_at_values(tensor.device):
            self.checksums = _row_checksums(tensor)

    def check(self, call: HeadCall, is_thorough: bool) -> None:
        """Raise if the tensor has changed. A thorough check also reads a weight's elements."""
        if self._has_lost_its_memory():
            raise self._error(call, "been resharded")
        if self._has_changed(is_thorough):
            raise self._error(call, "changed")

    def _has_lost_its_memory(self) -> bool:
        """Whether FSDP has freed the tensor, which it does by resizing the storage to nothing."""
        if self.tensor.device.type not in EAGER_DEVICES or self.tensor.numel() == 0:
            return False
        return bool(self.tensor.untyped_storage().size() == 0)

    def _has_changed(self, is_thorough: bool) -> bool:
        """Compare the tensor's state, and in a thorough check also its checksums, if it has any."""
        if _state_of(self.tensor) != self.state:
            return True
        if not is_thorough or self.checksums is None or not can_look_at_values(self.tensor.device):
            return False
        return not torch.equal(_row_checksums(self.tensor), self.checksums)

    def _error(self, call: HeadCall, fate: str) -> RewriteError:
        """The error for a stale tensor. `fate` follows "have", as "changed" does."""
        return RewriteError(
            f"{call.transform} computes the logits of {call.model_name} when they are first read, "
            f"and {self.description} have {fate} since the forward pass. Read them earlier, as "
            "`.clone()` does: before the optimizer's step, and under FSDP before the backward pass."
        )


def _state_of(tensor: Tensor) -> _State:
    version = None if tensor.is_inference() else tensor._version
    return _State(shape=tensor.shape, dtype=tensor.dtype, device=tensor.device, version=version)


def _row_checksums(tensor: Tensor) -> Tensor:
    """A checksum for each row: the bits of its floats, read as integers and added up.

    The sum may overflow, which does no harm. A sum in a wider type would copy the tensor.
    """
    integer = _INTEGER_OF_SIZE[tensor.element_size()]
    return tensor.detach().view(integer).sum(-1, dtype=integer)
