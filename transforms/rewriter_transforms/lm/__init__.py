"""A causal language model that is given labels must not hold all its logits.

The logits, their fp32 copy and their gradients are the largest tensors in most fine-tuning, and
transformers' causal language models compute them whole before the loss.

Only the call of the head is edited. It gives logits that are not computed yet: they note what the
model and its loss function do to them, and the cross entropy then takes them a few tokens at a
time. So scaling, soft-capping, shifting and normalising remain the library's own code, in any
release. trl's `SFTTrainer` reads the logits again for its metrics, and gets those from the loss.

Words and shapes in this package:

- The *head* is the model's last module. It turns hidden states `(batch, sequence, features)` into
  logits `(batch, sequence, words)`, where the *words* are the entries of the vocabulary.
- A *token* is one position in the batch. A formula numbers them as in `(batch * sequence,)`, and
  `rows` is always an integer tensor of such numbers.
- A *plain* tensor is an ordinary one, with its values in memory. An `Unread` is not plain.
"""

from collections.abc import Mapping

from rewriter import Part, Transform, leave_alone, replace

_CLASSES = [
    "*ForCausalLM",
    "*LMHeadModel",
    "*WithLMHead",
    # What else `AutoModelForCausalLM` gives.
    "Gemma*ForConditionalGeneration",
    "GotOcr2ForConditionalGeneration",
    "MossTranscribe*ForConditionalGeneration",
    "BertGenerationDecoder",
]
# The attributes in which these classes keep their head.
_HEADS = frozenset(
    {"lm_head", "cls", "decoder", "embed_out", "generator_lm_head", "head", "lm_loss", "output"}
    | {"output_projection", "proj_out"}
)
_HELPERS = "from rewriter_transforms.lm_heads import call_head, entropy_of, with_statistics"


def _head(captures: Mapping[str, str]) -> str:
    """The template function for `self.$HEAD($X)`: it rewrites only the calls of a head.

    A pickled transform refers to it by this name.
    """
    if captures["HEAD"] in _HEADS:
        return "call_head(self, self.$HEAD, $X, labels)"
    return "$MATCH"


TRANSFORM = Transform(
    "lm-low-memory",
    parts=[
        Part(
            requires="transformers>=4.47",
            target=[f"transformers.models.*.modeling_*:{name}.forward" for name in _CLASSES],
            where="labels",
            edits=[
                replace("self.$HEAD($X)", _head, count="any", imports=_HELPERS),
                replace(
                    "self.codebooks_head",
                    leave_alone("its head has other weights for each place in the sequence"),
                    count="any",
                ),
                replace(
                    "self.lm_heads",
                    leave_alone("it stacks the logits of several heads"),
                    count="any",
                ),
                replace(
                    "self.pred_layer",
                    leave_alone("its head computes the loss, perhaps by an adaptive softmax"),
                    count="any",
                ),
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
