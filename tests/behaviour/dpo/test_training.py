"""`dpo-low-memory` against the stock trainer, on whichever trl is installed."""

import types

import peft
import pytest
import torch
import transformers
from trl import DPOTrainer

import dpo_comparison
from dpo_comparison import (
    HAS_FUSED_HEAD,
    assert_chunked,
    assert_close,
    assert_equal,
    both,
    relative_error,
    run,
)
from dpo_training import OPTIONS
from rewriter import rewrite
from rewriter_transforms.dpo import fused_head

IS_BEFORE_0_29 = hasattr(DPOTrainer, "concatenated_forward")
EXPERTS = {"architecture": "mixtral", "num_local_experts": 4, "output_router_logits": True}

CASES = {
    "lora without a reference": {"lora": True},
    "precomputed reference": {"precompute_ref_log_probs": True},
    "precomputed with lora": {"precompute_ref_log_probs": True, "lora": True},
    "ipo": {"loss_type": "ipo"},
    "sft term": {"loss_type": ["sigmoid", "sft"], "loss_weights": [1.0, 0.5]},
    "sft term by rpo_alpha": {"rpo_alpha": 0.5},
    "padding free": {"padding_free": True},
    "logits to keep": {"use_logits_to_keep": True},
    "logits to keep and an sft term": {"use_logits_to_keep": True, "rpo_alpha": 0.5},
    "gradient checkpointing": {"gradient_checkpointing": True},
    "gradient accumulation": {"gradient_accumulation_steps": 2},
    "weighting": {"use_weighting": True},
    "length desensitisation": {"ld_alpha": 0.5},
    "truncation": {"max_length": 14},
    "bf16 weights": {"dtype": torch.bfloat16},
    "experts with an auxiliary loss": {"model": EXPERTS},
}
OFFERED = {
    name: case
    for name, case in CASES.items()
    if case.keys() <= OPTIONS | {"lora", "dtype", "model"}
}


@pytest.fixture(scope="module")
def stock():
    return run()


def test_policy_with_a_reference_and_then_undo(stock, said):
    with rewrite("dpo-low-memory"):
        lean = run()
    assert_close(stock, lean)
    assert_chunked(stock, lean)
    assert said() == []
    undone = run()
    assert_equal(stock, undone)
    assert (undone.tokens, undone.whole_in_fp32) == (stock.tokens, stock.whole_in_fp32)


@pytest.mark.parametrize("case", OFFERED.values(), ids=OFFERED)
def test_option(case, said):
    stock, lean = both(**case)
    assert_close(stock, lean)
    assert_chunked(stock, lean)
    assert said() == []


if IS_BEFORE_0_29:  # Later releases train no encoder-decoder.

    def test_an_encoder_decoder():
        t5 = {"architecture": "t5", "d_ff": 64, "d_kv": 8, "decoder_start_token_id": 0}
        stock, lean = both(model=t5)
        assert_close(stock, lean)
        assert_chunked(stock, lean)


def test_without_mixed_precision(said):
    stock, lean = both(bf16=False, max_steps=2)
    if HAS_FUSED_HEAD:  # Its tile is in fp32 to begin with.
        assert_equal(stock, lean)
    else:
        assert_close(stock, lean)
        assert_chunked(stock, lean)
    assert said() == []


@pytest.mark.parametrize("case", [{}, {"bf16": False, "dtype": torch.bfloat16}], ids=str)
def test_the_gradients_are_as_near_to_fp32_as_stocks(case):
    def round_weights(trainer):
        for model in (trainer.model, trainer.ref_model):
            model.bfloat16().float()

    exact = run(adjust=round_weights if case else None, bf16=False)
    stock, lean = both(**case)
    for name in ("gradients", "head_gradient"):
        errors = [
            relative_error(getattr(each, name), getattr(exact, name)) for each in (stock, lean)
        ]
        assert 0 < errors[1] <= 1.1 * errors[0], name


@pytest.mark.parametrize("setting", [False, True, None])
def test_only_false_turns_it_off(stock, setting, said):
    with rewrite("dpo-low-memory"):
        seen = run(lambda trainer: setattr(trainer.args, "disable_output_fp32", setting))
    if setting is False:
        assert_equal(stock, seen)
        assert seen.whole_in_fp32 == stock.whole_in_fp32
    else:
        assert_chunked(stock, seen)
    assert said() == []


def test_a_model_that_upcasts_its_own_logits(said):
    def upcast(trainer):
        trainer.model.lm_head.register_forward_hook(lambda _, __, logits: logits.float())

    stock, lean = both(adjust=upcast, max_steps=2)
    assert_close(stock, lean)
    assert_chunked(stock, lean)
    assert said() == []


def test_a_head_that_cannot_be_deferred_runs_the_stock_path_and_says_so_once(said):
    def multiply_by_hand(trainer):
        head = trainer.model.lm_head
        head.forward = lambda hidden: hidden @ head.weight.T

    assert_close(*both(adjust=multiply_by_hand, max_steps=2))
    expected = ["dpo-low-memory runs the stock path for LlamaForCausalLM"]
    # A fused head never calls the module.
    assert [each.partition(":")[0] for each in said()] == ([] if HAS_FUSED_HEAD else expected)


def test_a_wrapper_in_front_of_accelerates(said):
    def wrap_after_preparing(trainer):
        """As accelerate adds Transformer Engine's autocast, which itself needs a GPU."""

        class Wrap(transformers.TrainerCallback):
            def on_train_begin(self, *_, model, **__):
                def forward(self, *args, **kwargs):
                    return forward.__wrapped__(*args, **kwargs)

                forward.__wrapped__ = model.forward
                model.forward = types.MethodType(forward, model)

        trainer.add_callback(Wrap)

    stock, lean = both(adjust=wrap_after_preparing, max_steps=2)
    assert_close(stock, lean)
    assert_chunked(stock, lean)
    assert said() == []


def test_prefix_tuning(said):
    prefix = peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    exact = run(lora=prefix, bf16=False)
    with rewrite("dpo-low-memory"):
        assert_close(exact, run(lora=prefix, bf16=False))
    # The chosen and the rejected text's gradients nearly cancel, so any rounding shows in the rest.
    stock, lean = (relative_error(each.gradients, exact.gradients) for each in both(lora=prefix))
    assert 0 < lean <= 1.1 * stock
    assert said() == []


def test_a_fused_call_that_never_reaches_the_fallback_says_so_once(stock, said):
    for _ in range(2):
        assert fused_head.call_fused(stock.trainer, torch.nn.Identity(), "outputs") == "outputs"
    assert said() == ["dpo-low-memory runs the stock path: the fused head's kernel holds no logits"]


def test_what_the_method_returns_is_as_it_was():
    trainer = run(model=EXPERTS, dtype=torch.bfloat16).trainer
    batch = next(iter(trainer.get_eval_dataloader()))

    def returned():
        if IS_BEFORE_0_29:
            return trainer.concatenated_forward(trainer.model, batch)
        loss, outputs = trainer.compute_loss(trainer.model, batch, return_outputs=True)
        return {"loss": loss, "logits": outputs.logits, "aux_loss": outputs.aux_loss}

    before = returned()
    with rewrite("dpo-low-memory"):
        after = returned()
    assert {type(value) for value in after.values()} == {torch.Tensor}
    torch.testing.assert_close(after, before, atol=1e-4, rtol=0)  # This compares dtypes too.


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
def test_with_static_masks(stock, order, said):
    first, second = ["dpo-low-memory", "static-masks"][::order]
    with rewrite(first) as one, rewrite(second) as other:
        assert (one.outcome, other.outcome) == ("applied", "applied")
        lean = run()
    assert_close(stock, lean)
    assert_chunked(stock, lean)
    assert said() == []


def test_two_ddp_ranks():
    output = dpo_comparison.output_of_two_ranks()
    assert "rank 0 agrees on DPO" in output
    assert "rank 1 agrees on DPO" in output
