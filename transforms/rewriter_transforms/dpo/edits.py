"""The edits that DPO shares with trl's other preference trainers.

Each function takes the `imports` of its edit, since the two transforms import `call_model` and
`log_probs` from different modules.
"""

from typing import Any

from rewriter import replace

Edit = Any  # What `replace` returns. rewriter does not export the type.


def reference_calls(imports: str) -> Edit:
    """Call the reference model with its logits deferred."""
    return replace(
        "ref_outputs = $MODEL($$$ARGS)",
        "ref_outputs = call_model(self, $MODEL, $$$ARGS)",
        count="all",
        imports=imports,
    )


def log_probs(imports: str) -> Edit:
    """Compute the labels' log-probabilities in chunks, if the logits are deferred."""
    return replace(
        "selective_log_softmax($LOGITS, $$$REST)",
        "log_probs($LOGITS, $$$REST) if is_deferred($LOGITS) else $MATCH",
        count="all",
        imports=imports,
    )


def entropy(imports: str) -> Edit:
    """Compute the entropy metric in chunks."""
    return replace(
        "entropy_from_logits($LOGITS.detach())",
        "per_token(entropy_from_logits, $LOGITS.detach())",
        imports=imports,
    )


def log_probs_and_entropy(imports: str) -> Edit:
    """Compute log-probabilities and entropy in chunks, where one call gives both (trl 1.14)."""
    return replace(
        "selective_log_softmax_and_entropy("
        "$LOGITS, $LABELS, entropy_requires_grad=False, row_mask=$M)",
        """(
        log_probs($LOGITS, $LABELS, row_mask=$M),
        per_token(entropy_from_logits, $LOGITS).masked_fill($M == 0, 0.0),
    ) if is_deferred($LOGITS) else $MATCH""",
        imports=imports + "from trl.trainer.utils import entropy_from_logits",
    )


def returned_outputs(imports: str) -> Edit:
    """Give a caller that asks for the model's outputs the plain tensors that it expects."""
    return replace("(loss, outputs)", "(loss, in_fp32(outputs))", imports=imports)
