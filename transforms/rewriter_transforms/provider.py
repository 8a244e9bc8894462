"""What rewriter knows of torch and the libraries built on it. Importing this imports none."""

import sys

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


def after_swap() -> None:
    """Drop what `torch.compile` has traced: it would go on running a submodule's old code."""
    frames = sys.modules.get("torch._dynamo.convert_frame")
    # A reset imports the compiler's back end, so it is spared until there is something to drop.
    traced = getattr(getattr(frames, "input_codes", None), "seen", True)
    reset = getattr(sys.modules.get("torch._dynamo"), "reset", None)
    if traced and reset:
        reset()
        # Each function's parameters, which a reset keeps, and `wrap` or `add_parameter` changes.
        getattr(sys.modules.get("torch._dynamo.variables.functions"), "_spec_cache", {}).clear()
