"""trl's preference trainers must not hold the logits of all their tokens.

In ORPO and CPO, and in KTO until trl gives it a fused head, the logits, their fp32 copy and what is
computed from it are most of a step's memory.

They get what `dpo-low-memory` gives DPO, whose parts are included: the model is called so that its
logits are not computed yet, and all that reads them takes a few tokens at a time.
"""

from rewriter import Part, Transform, insert_after, insert_before, replace
from rewriter_transforms import dpo
from rewriter_transforms.dpo import edits

_ACCELERATE = "accelerate>=0.26"
_HELPERS = """
from rewriter_transforms.dpo_chunks import per_token, token_means, token_sums
from rewriter_transforms.dpo_deferred import in_fp32, is_deferred
from rewriter_transforms.preference_tally import call_model, cross_entropy, log_probs
"""

_POLICY_CALL = replace(
    "outputs = model($$$ARGS)",
    "outputs = call_model(self, model, $$$ARGS)",
    imports=_HELPERS,
)
_CALLS_FOR_LOGITS = replace(
    "$MODEL($$$ARGS).logits",
    "call_model(self, $MODEL, $$$ARGS).logits",
    count="all",
    imports=_HELPERS,
)
_LOG_PROBS = edits.log_probs(_HELPERS)
_CROSS_ENTROPY = insert_before(
    "loss_fct = nn.CrossEntropyLoss()",
    "if is_deferred(logits):\n    return cross_entropy(logits, labels)",
    imports=_HELPERS,
)

# The trainers log the mean or the sum of their logits, for which one number a token is enough.
# `forward_output[:5]` is where they unpack the logits, among other results.
_LOGGED_MEANS = insert_after(
    "$_ = forward_output[:5]",
    "policy_chosen_logits = token_means(policy_chosen_logits)\n"
    "policy_rejected_logits = token_means(policy_rejected_logits)",
    imports=_HELPERS,
)
_LOGGED_SUMS = insert_after(
    "$_ = forward_output[:5]",
    "policy_chosen_logits = token_sums(policy_chosen_logits)\n"
    "policy_rejected_logits = token_sums(policy_rejected_logits)",
    imports=_HELPERS,
)
# Later releases of KTO pick the chosen and the rejected rows first, which would copy the logits.
_SELECTED_SUMS = replace(
    "outputs.logits.index_select(0, $ROWS)",
    "token_sums(outputs.logits).index_select(0, $ROWS)",
    count=2,
    imports=_HELPERS,
)
_SELECTED_MEANS = replace(
    "shift_logits.detach().index_select(0, $ROWS)",
    "token_means(shift_logits.detach()).index_select(0, $ROWS)",
    count=2,
    imports=_HELPERS,
)

_KTO_LOSS = [
    _POLICY_CALL,
    edits.reference_calls(_HELPERS),
    _LOG_PROBS,
    edits.returned_outputs(_HELPERS),
]


def _methods(trainer: str, *names: str) -> list[str]:
    """The targets for methods of a trainer such as "KTO", in each module where trl has had it."""
    lowercase = trainer.lower()
    targets = []
    for module in (
        f"trl.trainer.{lowercase}_trainer",
        f"trl.experimental.{lowercase}.{lowercase}_trainer",
    ):
        targets += [f"{module}:{trainer}Trainer.{name}" for name in names]
    return targets


def _orpo_or_cpo_parts(trainer: str) -> list[Part]:
    """The parts for ORPO or for CPO, which read their logits in the same way."""
    return [
        Part(
            requires=["trl>=0.15.2", _ACCELERATE],
            target=_methods(trainer, "concatenated_forward"),
            edits=[_POLICY_CALL, _CROSS_ENTROPY],
        ),
        Part(
            requires=["trl>=0.15.2", _ACCELERATE],
            target=_methods(trainer, "get_batch_logps"),
            edits=[_LOG_PROBS],
        ),
        Part(
            requires=["trl>=0.15.2", _ACCELERATE],
            target=_methods(trainer, "get_batch_loss_metrics"),
            edits=[_LOGGED_MEANS],
        ),
    ]


_KTO_PARTS = [
    Part(
        requires=["trl>=0.15.2,<1.6", _ACCELERATE],
        target=_methods("KTO", "forward"),
        edits=[_POLICY_CALL],
    ),
    Part(
        requires=["trl>=0.15.2,<1.6", _ACCELERATE],
        target=_methods("KTO", "forward", "_compute_kl_logps", "compute_reference_log_probs"),
        edits=[_CALLS_FOR_LOGITS],
    ),
    Part(
        requires=["trl>=0.15.2,<1.6", _ACCELERATE],
        target=_methods("KTO", "get_batch_logps"),
        edits=[_LOG_PROBS],
    ),
    Part(
        requires=["trl>=0.15.2,<1.6", _ACCELERATE],
        target=_methods("KTO", "get_batch_loss_metrics") + _methods("KTO", "_compute_loss"),
        edits=[_LOGGED_SUMS],
    ),
    Part(
        requires=["trl>=1.6,<1.15", _ACCELERATE],
        target=_methods(
            "KTO", "_compute_kl_logps", "compute_ref_log_probs", "_compute_ref_log_probs"
        ),
        edits=[_CALLS_FOR_LOGITS, _LOG_PROBS],
    ),
    Part(
        requires=["trl>=1.6,<1.8", _ACCELERATE],
        target=_methods("KTO", "_compute_loss"),
        edits=[*_KTO_LOSS, _SELECTED_SUMS],
    ),
    Part(
        requires=["trl==1.8.*", _ACCELERATE],
        target=_methods("KTO", "_compute_loss"),
        edits=[*_KTO_LOSS, _SELECTED_SUMS, edits.entropy(_HELPERS)],
    ),
    Part(
        requires=["trl>=1.9,<1.14", _ACCELERATE],
        target=_methods("KTO", "_compute_loss"),
        edits=[*_KTO_LOSS, _SELECTED_MEANS, edits.entropy(_HELPERS)],
    ),
    Part(
        requires=["trl==1.14.*", _ACCELERATE],
        target=_methods("KTO", "_compute_loss"),
        edits=[*_KTO_LOSS, _SELECTED_MEANS, edits.log_probs_and_entropy(_HELPERS)],
    ),
    Part(
        requires=["trl>=1.15", _ACCELERATE],
        target=_methods("KTO", "_compute_loss"),
        edits=[_POLICY_CALL],
        unless="model($$$_, fused_lm_head=True)",
    ),
]

TRANSFORM = Transform(
    "preference-low-memory",
    parts=[
        *dpo.TRANSFORM.parts,
        *_orpo_or_cpo_parts("ORPO"),
        *_orpo_or_cpo_parts("CPO"),
        *_KTO_PARTS,
    ],
)
