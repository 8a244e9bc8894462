"""What rewriter knows of torch and the libraries built on it. Importing this imports none."""

import sys
from typing import Any

TRANSFORMS = {
    "fsdp-delay-optimizer": "rewriter_transforms.fsdp:TRANSFORM",
    "static-masks": "rewriter_transforms.masks:TRANSFORM",
    "orpo-xla": "rewriter_transforms.orpo:TRANSFORM",
    "dpo-low-memory": "rewriter_transforms.dpo:TRANSFORM",
    "lm-low-memory": "rewriter_transforms.lm:TRANSFORM",
    "preference-low-memory": "rewriter_transforms.preference:TRANSFORM",
}
DEFAULTS = ("fsdp-delay-optimizer",)
PRESETS = {
    "masks": "rewriter_transforms.masks.spotting",
    "fp32": "rewriter_transforms.dpo.upcasts",
}


def remarks(function: Any, owner: object) -> tuple[str, ...]:
    """Notes on a function that is about to change. `owner` is its class, if it has one."""
    if (state := sys.modules.get("torch.jit._state")) is None:
        return ()
    compiled = f"TorchScript has compiled {function.__qualname__}"
    if isinstance(owner, type) and any(issubclass(each, owner) for each in state._script_classes):
        return (f"{compiled} with its class, and keeps the old code for as long as this process",)
    kinds = getattr(_scripted_modules(), "type_store", ())
    is_of_module = isinstance(owner, type) and any(issubclass(each, owner) for each in kinds)
    if is_of_module or function in state._jit_caching_layer:
        return (f"{compiled}: what it has made keeps the old code until it is scripted again",)
    return ()


def after_swap() -> None:
    _forget_traces()
    _forget_scripts()


def _scripted_modules() -> Any:
    return getattr(sys.modules.get("torch.jit._recursive"), "concrete_type_store", None)


def _forget_scripts() -> None:
    """Or `torch.jit.script` would hand out what it has compiled before, also for a callee."""
    getattr(sys.modules.get("torch.jit._state"), "_jit_caching_layer", {}).clear()
    for known in getattr(_scripted_modules(), "type_store", {}).values():
        known.clear()


def _forget_traces() -> None:
    """Drop what `torch.compile` has traced: it would go on running a submodule's old code."""
    frames = sys.modules.get("torch._dynamo.convert_frame")
    # A reset imports the compiler's back end, so it is spared until there is something to drop.
    traced = getattr(getattr(frames, "input_codes", None), "seen", True)
    reset = getattr(sys.modules.get("torch._dynamo"), "reset", None)
    if traced and reset:
        reset()
        # Each function's parameters, which a reset keeps, and `wrap` or `add_parameter` changes.
        getattr(sys.modules.get("torch._dynamo.variables.functions"), "_spec_cache", {}).clear()
