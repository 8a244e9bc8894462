"""What unread logits must know of FSDP, DDP and DeepSpeed. None of those is imported here."""

from typing import Any

import torch

# A module that FSDP wraps derives from one of these.
_FSDP1_CLASS = "FullyShardedDataParallel"
_FSDP2_CLASS = "FSDPModule"


def is_split_by_zero_3(head: torch.nn.Module) -> bool:
    """DeepSpeed puts a `ds_id` on each parameter that it has split among processes."""
    return any(hasattr(parameter, "ds_id") for parameter in head.parameters())


def may_free_weights(model: Any, head: torch.nn.Module, is_loss_outside: bool) -> bool:
    """Whether FSDP may free the head's weights before the backward pass. Logits then copy them.

    It frees a unit's weights when that unit's call ends. The outermost unit is the exception: in
    training FSDP1 keeps its weights, and so does FSDP2 unless it is told otherwise.
    """
    if _holds_a_unit(head):
        return True
    if not getattr(head, "_is_fsdp_managed_module", False):
        return False
    if not torch.is_grad_enabled():
        return True
    if _derives_from(model, _FSDP2_CLASS):
        return _reshards_after_forward(model)
    # The unit is some module around `model`. Within its call, FSDP1 gives plain tensors as weights.
    is_fsdp2 = isinstance(getattr(head, "weight", None), torch.nn.Parameter)
    return is_fsdp2 or is_loss_outside


def is_fsdp_hook(hook: object) -> bool:
    """Whether FSDP has put this hook on an output. It needs to be called, but needs no gradient."""
    return _module_of(hook).startswith("torch.distributed")


def is_deepspeed_hook(hook: object) -> bool:
    """Whether DeepSpeed has put this hook on an output. It may scale the gradient."""
    return _module_of(hook).startswith("deepspeed")


def is_ddp_sink(grad_fn: object) -> bool:
    """Whether this is the node through which DDP passes all outputs. It hands gradients on."""
    return type(grad_fn).__name__ == "_DDPSinkBackward"


def _module_of(hook: object) -> str:
    function = getattr(hook, "func", hook)  # It may be a `partial`.
    return str(getattr(function, "__module__", ""))


def _holds_a_unit(head: torch.nn.Module) -> bool:
    """Whether FSDP wraps the head, or a submodule of it, separately from the rest of the model."""
    return any(
        _derives_from(module, _FSDP1_CLASS) or _derives_from(module, _FSDP2_CLASS)
        for module in head.modules()
    )


def _derives_from(module: object, class_name: str) -> bool:
    return any(base.__name__ == class_name for base in type(module).__mro__)


def _reshards_after_forward(unit: Any) -> bool:
    """FSDP2 has no public way to ask. If this release does not tell, it is taken to reshard."""
    state = unit._get_fsdp_state()
    groups = getattr(state, "_fsdp_param_groups", None) or [state._fsdp_param_group]
    return any(getattr(group, "_reshard_after_forward", True) for group in groups)
