"""A model with a vocabulary head that is given labels must not hold all its logits.

The logits, their fp32 copy and their gradients are the largest tensors in most fine-tuning, and
transformers' models compute them whole before the loss.

Only the call of the head is edited. It gives logits that are not computed yet: they note what the
model and its loss function do to them, and the cross entropy then takes them a few tokens at a
time. So scaling, soft-capping, shifting and normalising remain the library's own code, in any
release. `Trainer` may compute the loss outside the model, so it defers the head too. trl's
`SFTTrainer` reads the logits again for its metrics, and gets those from the loss.
"""

from collections.abc import Mapping

from rewriter import Part, Transform, in_context, leave_alone, replace
from rewriter_transforms.lm import head_calls

_HELPERS = (
    "from rewriter_transforms.lm_heads import "
    "call_head, deferring, entropy_of, with_deferred_head, with_statistics"
)
_HEADS = head_calls.USUAL_HEADS


def _head(captures: Mapping[str, str]) -> str:
    """Unused, but a transform that an earlier release has pickled refers to it by this name."""
    if captures["HEAD"] in _HEADS:
        return "call_head(self, self.$HEAD, $X, labels)"
    return "$MATCH"


_ALIGNS = leave_alone("its loss aligns the labels with all tokens at once, as CTC does")
_MODEL_EDITS = [
    replace("self.$_", in_context(head_calls.for_other_module), count="any", imports=_HELPERS),
    replace("self.$HEAD($X)", in_context(head_calls.for_head), count="any", imports=_HELPERS),
    replace(
        "self.codebooks_head",
        leave_alone("its head has other weights for each place in the sequence"),
        count="any",
    ),
    replace("$_.ctc_loss($$$_)", _ALIGNS, count="any"),
    replace("self.loss_function($$$_, blank_token_id=$_, $$$_)", _ALIGNS, count="any"),
    replace("self.loss_function($$$_, encoder_outputs=$_, $$$_)", _ALIGNS, count="any"),
    replace("self.lm_heads", leave_alone("it stacks the logits of several heads"), count="any"),
    replace(
        "self.pred_layer",
        leave_alone("its head computes the loss, perhaps by an adaptive softmax"),
        count="any",
    ),
]

TRANSFORM = Transform(
    "lm-low-memory",
    parts=[
        Part(
            requires="transformers>=4.47",
            target="transformers.models.*.modeling_*:*.forward",
            where=["labels", "self.lm_head"],
            edits=_MODEL_EDITS,
        ),
        Part(
            requires="transformers>=4.47",
            # Globs, so that these fail alone, and the models still save.
            target=[
                "transformers.trainer:*Trainer.training_step",
                "transformers.trainer:*Trainer.prediction_step",
            ],
            edits=replace(
                "self.compute_loss($$$ARGS)",
                "with_deferred_head(self.compute_loss, $$$ARGS)",
                count="all",
                imports=_HELPERS,
            ),
        ),
        Part(
            requires=["transformers>=4.47", "trl>=0.15.1"],
            target="trl.trainer.sft_trainer:SFTTrainer.compute_loss",
            unless="model($$$_, fused_lm_head=True)",
            edits=[
                replace(
                    "super().compute_loss($$$ARGS)",
                    "with_statistics(super().compute_loss, $$$ARGS)",
                    count="all",
                    imports=_HELPERS,
                ),
                replace(
                    "entropy_from_logits($LOGITS)",
                    "entropy_of($LOGITS, entropy_from_logits)",
                    optional=True,
                    imports=_HELPERS,
                ),
            ],
        ),
    ],
)
