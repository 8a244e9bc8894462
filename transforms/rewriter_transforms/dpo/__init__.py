"""`DPOTrainer` must not hold the logits of all its tokens.

Up to trl 1.14 the logits, their fp32 copy and what is computed from it are most of a step's memory.
The model is called so that its logits are not computed yet, and everything that reads them takes a
few tokens at a time.

From trl 1.15 a fused head never makes all the logits. Its fallback for devices without
Triton, new in 1.16, holds many fp32 copies of a large tile; it is given a few rows at a time.
"""

from rewriter import Part, Transform, insert_after, replace
from rewriter_transforms.dpo import edits

_TRAINER = "trl.trainer.dpo_trainer:DPOTrainer"
_FUSED_HEAD = "trl.kernels.chunked_logprob:ChunkedLogProbFunction"

_CALLS = "from rewriter_transforms.dpo_calls import call_fused, call_model, in_chunks"
_CHUNKS = """
from rewriter_transforms.dpo_chunks import log_probs, mean_nll, per_token, token_means
from rewriter_transforms.dpo_deferred import in_fp32, is_deferred
"""

_POLICY_CALLS = replace(
    "outputs = model($$$ARGS)",
    "outputs = call_model(self, model, $$$ARGS)",
    count="all",
    imports=_CALLS,
)

# Before trl 0.29, one method runs the policy and the reference model alike.
_CONCATENATED_FORWARD = [
    _POLICY_CALLS,
    # Kept under a second name for the NLL loss below, since trl reuses the first.
    insert_after("per_token_logps = selective_log_softmax($$$_)", "label_logps = per_token_logps"),
    edits.log_probs(_CHUNKS),
    # The weights of WPO.
    replace(
        """
        logprobs = F.log_softmax(logits, dim=-1)
        $FACTOR = torch.logsumexp(2 * logprobs, dim=-1)
        """,
        "$FACTOR = per_token(lambda x: torch.logsumexp(2 * F.log_softmax(x, dim=-1), -1), logits)",
        imports=_CHUNKS,
    ),
    # The NLL loss of the chosen completions.
    replace(
        "F.cross_entropy($_, torch.flatten($LABELS, end_dim=1), ignore_index=0)",
        "mean_nll(label_logps, $LABELS != 0) if is_deferred(logits) else $MATCH",
        imports=_CHUNKS,
    ),
    # The mean logits, which are logged.
    replace("$X[$MASK].mean()", "token_means($X)[$MASK].mean()", count=4, imports=_CHUNKS),
]

_COMPUTE_LOSS = [
    _POLICY_CALLS,
    edits.reference_calls(_CALLS),
    edits.log_probs(_CHUNKS),
    # The NLL loss of the chosen completions.
    replace(
        "F.cross_entropy(chosen_logits[$MASK], chosen_labels[$MASK])",
        "mean_nll(per_token_logps, $MASK) if is_deferred(chosen_logits) else $MATCH",
        imports=_CHUNKS,
    ),
    # The weights of WPO.
    replace(
        """
        lse1 = torch.logsumexp(shift_logits, dim=-1)
        lse2 = torch.logsumexp(2.0 * shift_logits, dim=-1)
        """,
        """
        lse1 = per_token(lambda x: torch.logsumexp(x, dim=-1), shift_logits)
        lse2 = per_token(lambda x: torch.logsumexp(2.0 * x, dim=-1), shift_logits)
        """,
        imports=_CHUNKS,
    ),
    # The mean logits, which are logged.
    replace("$X[$MASK].mean(-1)", "token_means($X)[$MASK].mean(-1)", count=2, imports=_CHUNKS),
    edits.returned_outputs(_CHUNKS),
]

_FUSED_CALLS = replace(
    "$MODEL($$$ARGS, fused_lm_head=True)",
    "call_fused(self, $MODEL, $$$ARGS, fused_lm_head=True)",
    count="all",
    imports=_CALLS,
)
_FORWARD_TILE = replace("_forward_tile", "in_chunks(ctx, $MATCH)", imports=_CALLS)
_BACKWARD_TILE = replace("_backward_tile", "in_chunks(ctx, $MATCH)", imports=_CALLS)

TRANSFORM = Transform(
    "dpo-low-memory",
    requires="accelerate>=0.26",
    parts=[
        Part(
            requires="trl>=0.15.2,<0.29",
            target=f"{_TRAINER}.concatenated_forward",
            edits=_CONCATENATED_FORWARD,
        ),
        Part(
            requires="trl>=0.29,<1.14",
            target=f"{_TRAINER}._compute_loss",
            edits=[*_COMPUTE_LOSS, edits.entropy(_CHUNKS)],
        ),
        Part(
            requires="trl==1.14.*",
            target=f"{_TRAINER}._compute_loss",
            edits=[*_COMPUTE_LOSS, edits.log_probs_and_entropy(_CHUNKS)],
        ),
        Part(
            requires="trl>=0.29,<1.15",
            target=[f"{_TRAINER}.compute_ref_log_probs", f"{_TRAINER}._compute_ref_log_probs"],
            edits=[edits.reference_calls(_CALLS), edits.log_probs(_CHUNKS)],
        ),
        Part(
            requires="trl==1.15.*",
            target=f"{_FUSED_HEAD}.forward",
            edits=_FORWARD_TILE,
            unless="_forward_kernel[$_]($$$_)",  # Triton on every device: there is no fallback.
        ),
        Part(requires="trl>=1.16", target=f"{_TRAINER}._compute_loss", edits=_FUSED_CALLS),
        Part(requires="trl>=1.16", target=f"{_TRAINER}.compute_ref_log_probs", edits=_FUSED_CALLS),
        Part(requires="trl>=1.16", target=f"{_FUSED_HEAD}.forward", edits=_FORWARD_TILE),
        Part(requires="trl>=1.16", target=f"{_FUSED_HEAD}.backward", edits=_BACKWARD_TILE),
    ],
)
