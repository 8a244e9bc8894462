"""A causal language model that is given labels must not hold all its logits.

The logits, their fp32 copy and their gradients are the largest tensors in most fine-tuning. Only
the call of the head is edited. It gives logits that are not computed yet: they note what the model
and its loss function do to them, and the cross entropy then takes them a few tokens at a time. So
scaling, soft-capping, shifting and normalising remain the library's own code, in any release.
"""

from collections.abc import Mapping

from rewriter import Part, Transform, leave_alone, replace

_MODELS = "transformers.models.*.modeling_*"
_CLASSES = ["*ForCausalLM", "*LMHeadModel", "*WithLMHead"]
# What else `AutoModelForCausalLM` gives.
_CLASSES += ["Gemma*ForConditionalGeneration", "GotOcr2ForConditionalGeneration"]
_CLASSES += ["MossTranscribe*ForConditionalGeneration", "BertGenerationDecoder"]
_HEADS = frozenset(
    {"lm_head", "cls", "decoder", "embed_out", "generator_lm_head", "head", "lm_loss", "output"}
    | {"output_projection", "proj_out"}
)
_UNSERVED = {
    "self.codebooks_head": "its head has other weights for each place in the sequence",
    "self.lm_heads": "it stacks the logits of several heads",
    "self.pred_layer": "its head computes the loss, perhaps by an adaptive softmax",
}
_HELPERS = "from rewriter_transforms.lm_heads import call_head, entropy_of, with_statistics"


def _head(captures: Mapping[str, str]) -> str:
    return "call_head(self, self.$HEAD, $X, labels)" if captures["HEAD"] in _HEADS else "$MATCH"


TRANSFORM = Transform(
    "lm-low-memory",
    parts=[
        Part(
            requires="transformers>=4.47",
            target=[f"{_MODELS}:{name}.forward" for name in _CLASSES],
            where="labels",
            edits=[
                replace("self.$HEAD($X)", _head, count="any", imports=_HELPERS),
                *(replace(head, leave_alone(why), count="any") for head, why in _UNSERVED.items()),
            ],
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
