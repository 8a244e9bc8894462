"""The edits that DPO shares with trl's other preference trainers. Each brings its own helpers."""

from typing import Any

from rewriter import replace


def reference_calls(imports: str) -> Any:
    return replace(
        "ref_outputs = $MODEL($$$ARGS)",
        "ref_outputs = call_model(self, $MODEL, $$$ARGS)",
        count="all",
        imports=imports,
    )


def log_probs(imports: str) -> Any:
    return replace(
        "selective_log_softmax($LOGITS, $$$REST)",
        "log_probs($LOGITS, $$$REST) if is_deferred($LOGITS) else $MATCH",
        count="all",
        imports=imports,
    )


def entropy(imports: str) -> Any:
    return replace(
        "entropy_from_logits($LOGITS.detach())",
        "per_token(entropy_from_logits, $LOGITS.detach())",
        imports=imports,
    )


def log_probs_and_entropy(imports: str) -> Any:
    return replace(
        "selective_log_softmax_and_entropy("
        "$LOGITS, $LABELS, entropy_requires_grad=False, row_mask=$M)",
        """(
        log_probs($LOGITS, $LABELS, row_mask=$M),
        per_token(entropy_from_logits, $LOGITS).masked_fill($M == 0, 0.0),
    ) if is_deferred($LOGITS) else $MATCH""",
        imports=imports + "from trl.trainer.utils import entropy_from_logits",
    )


def returned_outputs(imports: str) -> Any:
    return replace("(loss, outputs)", "(loss, in_fp32(outputs))", imports=imports)
