"""trl's preference trainers must not hold logits for the whole vocabulary in fp32.

ORPO, CPO and KTO get what `dpo-low-memory` gives DPO, whose parts are included: the model is called
without accelerate's fp32 copy, and all that reads the logits upcasts a chunk of tokens at a time.
"""

from rewriter import Part, Transform, insert_after, insert_before, replace
from rewriter_transforms import dpo
from rewriter_transforms.dpo import edits

_HELPERS = """
from rewriter_transforms.dpo_chunks import per_token, token_means, token_sums
from rewriter_transforms.dpo_deferred import in_fp32, is_deferred
from rewriter_transforms.preference_tally import call_model, cross_entropy, log_probs
"""


def _methods(trainer: str, *names: str) -> list[str]:
    short = trainer.lower()
    modules = f"trl.trainer.{short}_trainer", f"trl.experimental.{short}.{short}_trainer"
    return [f"{module}:{trainer}Trainer.{name}" for module in modules for name in names]


def _part(releases: str, target: list[str], *changes: object, unless: str | None = None) -> Part:
    requires = [f"trl{releases}", "accelerate>=0.26"]
    return Part(requires=requires, target=target, edits=list(changes), unless=unless)  # type: ignore[arg-type]


_CALL = replace(
    "outputs = model($$$ARGS)", "outputs = call_model(self, model, $$$ARGS)", imports=_HELPERS
)
_REFERENCE_CALLS = edits.reference_calls(_HELPERS)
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
_MEANS, _SUMS = (
    insert_after(
        "$_ = forward_output[:5]",
        f"policy_chosen_logits = {shrink}(policy_chosen_logits)\n"
        f"policy_rejected_logits = {shrink}(policy_rejected_logits)",
        imports=_HELPERS,
    )
    for shrink in ("token_means", "token_sums")
)

_KTO_LOSS = [
    _CALL,
    _REFERENCE_CALLS,
    _LOG_PROBS,
    edits.returned_outputs(_HELPERS),
]
_SELECTED_SUMS, _SELECTED_MEANS = (
    replace(
        f"{logits}.index_select(0, $ROWS)",
        f"{shrink}({logits}).index_select(0, $ROWS)",
        count=2,
        imports=_HELPERS,
    )
    for logits, shrink in (
        ("outputs.logits", "token_sums"),
        ("shift_logits.detach()", "token_means"),
    )
)
_ENTROPY = edits.entropy(_HELPERS)
_LOG_PROBS_AND_ENTROPY = edits.log_probs_and_entropy(_HELPERS)
_KTO = _methods("KTO", "_compute_loss")
_KTO_REFERENCES = "_compute_kl_logps", "compute_ref_log_probs", "_compute_ref_log_probs"

TRANSFORM = Transform(
    "preference-low-memory",
    parts=[
        *dpo.TRANSFORM.parts,
        *(
            part
            for trainer in ("ORPO", "CPO")
            for part in (
                _part(">=0.15.2", _methods(trainer, "concatenated_forward"), _CALL, _CROSS_ENTROPY),
                _part(">=0.15.2", _methods(trainer, "get_batch_logps"), _LOG_PROBS),
                _part(">=0.15.2", _methods(trainer, "get_batch_loss_metrics"), _MEANS),
            )
        ),
        _part(">=0.15.2,<1.6", _methods("KTO", "forward"), _CALL),
        _part(
            ">=0.15.2,<1.6",
            _methods("KTO", "forward", "_compute_kl_logps", "compute_reference_log_probs"),
            _CALLS_FOR_LOGITS,
        ),
        _part(">=0.15.2,<1.6", _methods("KTO", "get_batch_logps"), _LOG_PROBS),
        _part(">=0.15.2,<1.6", _methods("KTO", "get_batch_loss_metrics") + _KTO, _SUMS),
        _part(">=1.6,<1.15", _methods("KTO", *_KTO_REFERENCES), _CALLS_FOR_LOGITS, _LOG_PROBS),
        _part(">=1.6,<1.8", _KTO, *_KTO_LOSS, _SELECTED_SUMS),
        _part("==1.8.*", _KTO, *_KTO_LOSS, _SELECTED_SUMS, _ENTROPY),
        _part(">=1.9,<1.14", _KTO, *_KTO_LOSS, _SELECTED_MEANS, _ENTROPY),
        _part("==1.14.*", _KTO, *_KTO_LOSS, _SELECTED_MEANS, _LOG_PROBS_AND_ENTROPY),
        _part(">=1.15", _KTO, _CALL, unless="model($$$_, fused_lm_head=True)"),
    ],
)
