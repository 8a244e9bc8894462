"""`Trainer` must create its optimizer after FSDP has wrapped the model.

FSDP replaces a model's parameters with flat shards. transformers 4.47.0 builds the optimizer
first, so that it holds parameters which no longer take part: training learns nothing, and the
first checkpoint fails with a `KeyError`.

The clause that the releases before and after it have is put back. Later releases also assign
`False` under FSDP2, on purpose; the pattern does not fit that statement.
"""

from rewriter import Transform, replace

TRANSFORM = Transform(
    "fsdp-delay-optimizer",
    target=[
        "transformers.trainer:Trainer._inner_training_loop",
        "transformers.trainer:Trainer._prepare_for_training",
    ],
    requires="transformers>=4.36",
    edits=[
        replace(
            "delay_optimizer_creation = $$$BEFORE or self.is_fsdp_xla_enabled or $$$AFTER",
            "delay_optimizer_creation = $$$BEFORE or self.is_fsdp_xla_enabled or $$$AFTER"
            " or self.is_fsdp_enabled",
        )
    ],
    unless="delay_optimizer_creation = $$$_ or self.is_fsdp_enabled or $$$_",
)
