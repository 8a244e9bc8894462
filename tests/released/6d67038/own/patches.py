"""A user's transforms that replace and assign. The files beside this were written for them."""

from rewriter import Transform, assign, define, override, wrap

RELEASES = "transformers>=5.22.2,<5.24"
LLAMA = "transformers.models.llama.modeling_llama:LlamaForCausalLM"


def anything(*args, **kwargs):
    return None


def too_narrow(self, model, inputs):
    return model(**inputs).loss


def timed(original, *args, **kwargs):
    return original(*args, **kwargs)


EDITS = {
    "override": ("transformers.trainer:Trainer.compute_loss", override(anything, reviewed="5.22.2:193524f909")),
    "override-re-export": ("transformers:Trainer.compute_loss", override(anything, reviewed="5.22.2:193524f909")),
    "override-too-narrow": ("transformers.trainer:Trainer.compute_loss", override(too_narrow)),
    "wrap-re-export": ("transformers.utils:is_torch_available", wrap(timed, reviewed="5.22.2:46682eb73d")),
    "wrap-inherited": ("transformers.trainer_seq2seq:Seq2SeqTrainer.compute_loss", wrap(timed)),
    "wrap-not-as-reviewed": ("transformers.trainer:unwrap_model", wrap(timed, reviewed="5.22.2:0123456789")),
    "assign-imported": ("transformers.trainer:TrainerState", assign(code="traced($MATCH)", bind={"traced": anything}, reviewed="5.22.2:e380de58c0")),
    "assign-constant": ("transformers.trainer:WEIGHTS_NAME", assign("weights.bin", reviewed="5.22.2:52a4327907")),
    "assign-alias": ("transformers.configuration_utils:PretrainedConfig", assign(code="$MATCH", reviewed="5.22.2:177056b32a")),
    "assign-inherited-method": (f"{LLAMA}.generate", assign(anything, reviewed="5.22.2:d9ea7ae937")),
    "assign-inherited-value": (f"{LLAMA}.supports_gradient_checkpointing", assign(False, reviewed="5.22.2:49a804fa61")),
    "assign-entry": ("transformers.modeling_utils:AttentionInterface._global_mapping['sdpa']", assign(anything, reviewed="5.22.2:2f03ac3564")),
    "assign-entry-re-export": ("transformers.modeling_utils:LOSS_MAPPING['ForCausalLM']", assign(anything, reviewed="5.22.2:ddc763befe")),
    "define-method": ("transformers.trainer:Trainer.cool_down", define(anything)),
    "define-inherited": ("transformers.trainer_seq2seq:Seq2SeqTrainer.compute_loss", define(anything)),
    "define-entry": ("transformers.activations:ACT2CLS['mine']", define(code="Identity", imports="from torch.nn import Identity")),
}  # fmt: skip
TRANSFORMS = [Transform(name, target=target, edits=[edit]) for name, (target, edit) in EDITS.items()]  # fmt: skip
