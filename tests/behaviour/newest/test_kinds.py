"""Each kind of patch that axolotl and unsloth_zoo carry, on the real libraries."""

import math
import types

import pytest
import torch
from accelerate import ParallelismConfig
from peft import prepare_model_for_kbit_training
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.nn import functional
from transformers import Trainer, TrainingArguments
from transformers.modelcard import TrainingSummary
from transformers.models.llama import modeling_llama
from trl.trainer import utils as trl_utils

from rewriter import (
    DriftError,
    Part,
    Transform,
    assign,
    define,
    insert_before,
    override,
    replace,
    rewrite,
    status,
    wrap,
)
from rewriter.locate import Installed
from rewriter.planning.planner import Planner
from tiny_llms import TOKENS, tiny

LLAMA = "transformers.models.llama.modeling_llama"


def attempt(call):
    try:
        return call()
    except (AssertionError, AttributeError, KeyError, ValueError) as error:
        return type(error).__name__


def operations(model, name):
    """How often a forward pass runs one of torch's operators."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        model(TOKENS)
    return sum(event.name == f"aten::{name}" for event in profile.events())


def trainer(folder, model=None):
    return Trainer(model or tiny("llama"), TrainingArguments(folder, use_cpu=True, report_to=[]))


# Copies with a few lines changed.


def learning_rate_before_a_step(folder):
    def refuse():
        raise AssertionError("need to call step")

    made = trainer(folder)
    made.lr_scheduler = types.SimpleNamespace(get_last_lr=refuse)
    return attempt(made._get_learning_rate)


def fused_norm(self, hidden_states):
    return functional.rms_norm(hidden_states, self.weight.shape, self.weight, self.variance_epsilon)


def split_leading_lists(tensor_dict, num_chunks):
    size = len(next(iter(tensor_dict.values()))) // num_chunks
    return [
        {k: v[n * size : (n + 1) * size] for k, v in tensor_dict.items()} for n in range(num_chunks)
    ]


# Wrappers.


def to_multiple(original, self, new_num_tokens=None, pad_to_multiple_of=None, mean_resizing=True):
    return original(self, new_num_tokens, pad_to_multiple_of or 64, mean_resizing=False)


def in_tiles(original, self, x):
    return torch.cat([original(self, tile) for tile in x.chunk(2, dim=1)], dim=1)


# Constants and registries.


def unit_loss(logits, labels, vocab_size, **options):
    return logits.new_ones(())


def no_attention(module, query, key, value, mask, **options):
    return torch.zeros_like(query).transpose(1, 2), None


def attends(name):
    model = tiny("llama")
    model.set_attn_implementation(name)
    return bool(
        model(TOKENS)
        .logits.ne(model(TOKENS.roll(1, 0).index_copy(1, torch.tensor([5]), TOKENS[:, 5:])).logits)[
            :, 5
        ]
        .any()
    )


def has_badge(_):
    return "Built by us" in TrainingSummary("tiny", hyperparameters={}).to_model_card()


# Different functions.


def summed_entropy(source, target, num_items_in_batch=None, ignore_index=-100, **kwargs):
    return functional.cross_entropy(source, target, ignore_index=ignore_index, reduction="sum")


def loss(_):
    return round(tiny("llama")(TOKENS, labels=TOKENS).loss.item() / math.log(32))


def is_shuffled(_):
    torch.manual_seed(0)
    return trl_utils.shuffle_sequence_dict({"x": list(range(20))})["x"] != list(range(20))


# New methods.


def apply_o(self, values):
    return self.o_proj(values).relu()


def set_inside(self, name, value):
    if name == "ds_grads_remaining":
        setattr(self._checkpoint_wrapped_module, name, value)
    else:
        super().__setattr__(name, value)


def reaches_the_wrapped(_):
    wrapper = checkpoint_wrapper(inner := torch.nn.Identity())
    wrapper.ds_grads_remaining = 1
    return hasattr(inner, "ds_grads_remaining")


# String patches.


def embedding_type(_):
    return prepare_model_for_kbit_training(tiny("llama").bfloat16()).model.embed_tokens.weight.dtype


def logs_nan(folder):
    made = trainer(folder)
    made.control.should_log, made.state.global_step = True, 1
    made._globalstep_last_logged, made._total_loss_scalar = 0, 0.0
    made.log = lambda logs, start: vars(made).update(logged=logs)
    made._maybe_log_save_evaluate(
        torch.tensor([1, math.nan]), None, made.model, None, 0, None, 0, 0.1
    )
    return math.isnan(made.logged["loss"])


# Class swaps.


class FusedNorm(modeling_llama.LlamaRMSNorm):
    forward = fused_norm


def packing(stock):
    class Packing(stock):
        def fetch(self, packs):
            return [stock.fetch(self, pack).tolist() for pack in packs]

    return Packing


def packed_batch(_):
    loader = torch.utils.data.DataLoader({0: 5, 1: 6, 2: 7}, batch_sampler=[[(0, 1), (2,)]])
    return attempt(lambda: next(iter(loader)))


def norms(_):
    return {
        type(each).__name__
        for kind in ("llama", "qwen2")
        for each in tiny(kind).modules()
        if "Norm" in type(each).__name__
    }


def one(target, *edits):
    return [Part(target=target, edits=edits)]


# Its parts, what to look at, and what that gives on the stock library and with the patch.
PATCHES = {
    "copy, as an edit": (one("transformers.trainer:Trainer._get_learning_rate", replace("if self.is_deepspeed_enabled:", "if not isinstance(self.lr_scheduler, torch.optim.lr_scheduler.LRScheduler):")), learning_rate_before_a_step, "AssertionError", 0),
    "copy of a method": (one(f"{LLAMA}:LlamaRMSNorm.forward", override(fused_norm, reviewed="5.27.1:452775df9e")), lambda _: operations(tiny("llama"), "rms_norm"), 0, 5),
    "copy of a function": (one("trl.trainer.utils:split_tensor_dict", override(split_leading_lists)), lambda _: attempt(lambda: trl_utils.split_tensor_dict({"x": [1, 2]}, 2)), "AttributeError", [{"x": [1]}, {"x": [2]}]),
    "wrapper of arguments": (one("transformers.modeling_utils:PreTrainedModel.resize_token_embeddings", wrap(to_multiple)), lambda _: tiny("llama").resize_token_embeddings(33, mean_resizing=False).num_embeddings, 33, 64),
    "wrapper of many calls": (one(f"{LLAMA}:LlamaMLP.forward", wrap(in_tiles)), lambda _: operations(tiny("llama"), "silu"), 2, 4),
    "wrapper of a property": (one("accelerate.parallelism_config:ParallelismConfig.total_size", wrap(lambda original, self: 4 * original(self))), lambda _: ParallelismConfig(tp_size=2).total_size, 2, 8),
    "constant": (one("transformers.modelcard:AUTOGENERATED_TRAINER_COMMENT", assign(code="$MATCH + 'Built by us'")), has_badge, False, True),
    "constant of a class": (one(f"{LLAMA}:LlamaForCausalLM.accepts_loss_kwargs", define(False)), lambda folder: trainer(folder).model_accepts_loss_kwargs, True, False),
    "registry, a dict": (one('transformers.loss.loss_utils:LOSS_MAPPING["ForCausalLM"]', assign(unit_loss)), loss, 1, 0),
    "registry, an object": (one('transformers.modeling_utils:ALL_ATTENTION_FUNCTIONS["sdpa"]', assign(no_attention)), lambda _: attends("sdpa"), True, False),
    "registry, a new entry": (one('transformers.modeling_utils:AttentionInterface._global_mapping["none"]', define(no_attention)), lambda _: attempt(lambda: attends("none")), "ValueError", False),
    "different function": (one("transformers.loss.loss_utils:fixed_cross_entropy", override(summed_entropy)), loss, 1, 10),
    "different function, that does nothing": (one("trl.trainer.utils:shuffle_sequence_dict", override(lambda seq_dict: seq_dict)), is_shuffled, True, False),
    "different function, for one importer": (one(f"{LLAMA}:create_causal_mask", assign(code="lambda **options: options['packed']")), lambda _: [attempt(lambda k=k: tiny(k)(TOKENS) and "runs") for k in ("llama", "qwen2")], ["runs", "runs"], ["KeyError", "runs"]),
    "new property": (one("accelerate.parallelism_config:ParallelismConfig.ep_enabled", define(property(lambda self: self.tp_size > 1))), lambda _: attempt(lambda: ParallelismConfig(tp_size=2).ep_enabled), "AttributeError", True),
    "new method, and its call": (one(f"{LLAMA}:LlamaAttention.apply_o", define(apply_o)) + one(f"{LLAMA}:LlamaAttention.forward", replace("self.o_proj($X)", "self.apply_o($X)")), lambda _: operations(tiny("llama"), "relu"), 0, 2),
    "new method, over an inherited one": (one("torch.distributed.algorithms._checkpoint.checkpoint_wrapper:CheckpointWrapper.__setattr__", assign(set_inside)), reaches_the_wrapped, False, True),
    "string patch of a function": (one("peft.utils.other:prepare_model_for_kbit_training", insert_before("param.data = param.data.to(torch.float32)", "if param.ndim == 2:\n    continue")), embedding_type, torch.float32, torch.bfloat16),
    "string patch of a method": (one("transformers.trainer:Trainer._maybe_log_save_evaluate", replace("$X.mean()", "$X.nanmean()")), logs_nan, True, False),
    "class swap": (one(f"{LLAMA}:LlamaRMSNorm", assign(FusedNorm, reviewed="5.27.1:cdd0eeaac3")), lambda _: operations(tiny("llama"), "rms_norm"), 0, 5),
    "class swap, for a subclass made of it": (one("torch.utils.data._utils.fetch:_MapDatasetFetcher", assign(code="packing($MATCH)", bind={"packing": packing})), packed_batch, "KeyError", [[5, 6], [7]]),
    "class swap, in several models": (one([f"{LLAMA}:*RMSNorm", "transformers.models.qwen2.modeling_*:*RMSNorm"], assign(FusedNorm)), norms, {"LlamaRMSNorm", "Qwen2RMSNorm"}, {"FusedNorm"}),
}  # fmt: skip


@pytest.mark.parametrize("kind", PATCHES)
def test_its_effect_comes_and_goes(kind, tmp_path):
    parts, observe, stock, patched = PATCHES[kind]
    transform = Transform("patch", parts=parts)
    assert observe(tmp_path) == stock
    assert {each.result.outcome for each in Planner(Installed()).plan([transform])} == {"applies"}
    with rewrite(transform):
        assert observe(tmp_path) == patched
        assert {result.outcome for result in status()} == {"applied"}
    assert (observe(tmp_path), status()) == (stock, [])


def test_a_registry_is_as_it_was_after_undo():
    from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

    rewrite(Transform("patch", parts=PATCHES["registry, an object"][0])).undo()
    # An entry left in the object's own table would hide a later `register`.
    with rewrite(
        'transformers.modeling_utils:AttentionInterface._global_mapping["sdpa"]', assign(len)
    ):
        assert ALL_ATTENTION_FUNCTIONS["sdpa"] is len


def test_a_lazy_package():
    import transformers

    with rewrite("transformers:TrainerCallback", assign(int)) as report:
        assert transformers.TrainerCallback is int
        assert "transformers.trainer:TrainerCallback" in report.results[0].notes[0]
    assert transformers.TrainerCallback is transformers.trainer_callback.TrainerCallback


def test_a_table_that_makes_an_object_of_each_entry():
    with rewrite('transformers.activations:ACT2FN["silu"]', assign(torch.nn.Tanh)):
        assert operations(tiny("llama"), "tanh") == 2
    assert operations(tiny("llama"), "silu") == 2


def test_a_table_that_reads_elsewhere_is_refused():
    for edit, key in ((assign(int), "llama"), (define(int), "mine")):
        with pytest.raises(DriftError, match="does not give it back"):
            rewrite(f"transformers.models.auto.configuration_auto:CONFIG_MAPPING[{key!r}]", edit)
