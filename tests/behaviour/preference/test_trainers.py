"""`preference-low-memory` against the stock trainers, on whichever trl is installed."""

import pytest
import torch

import dpo_comparison
from dpo_comparison import HAS_FUSED_HEAD, assert_chunked, assert_close, both, run
from rewriter import plan, rewrite

NAME = "preference-low-memory"
METHODS = ["ORPO", "CPO", *["KTO"] * (not HAS_FUSED_HEAD)]
EXPERTS = {"architecture": "mixtral", "num_local_experts": 4, "output_router_logits": True}
CASES = [
    *((method, {}) for method in METHODS),
    *((method, {"lora": True, "gradient_accumulation_steps": 2}) for method in METHODS),
    ("ORPO", {"model": EXPERTS}),
    ("ORPO", {"dtype": torch.bfloat16, "gradient_checkpointing": True}),
    ("ORPO", {"bf16": False}),
    ("CPO", {"loss_type": "simpo", "cpo_alpha": 0.0}),
    *[("KTO", {"loss_type": "apo_zero_unpaired"})] * (not HAS_FUSED_HEAD),
]


@pytest.mark.parametrize(("method", "case"), CASES, ids=str)
def test_the_same_results_without_the_logits(method, case, said):
    stock, lean = both(NAME, method=method, **case)
    assert_close(stock, lean)
    assert_chunked(stock, lean, has_fused_head=False)
    assert said() == []


@pytest.mark.parametrize("first", ["dpo-low-memory", "static-masks", "orpo-xla"])
def test_beside_another_transform(first):
    method = "DPO" if first == "dpo-low-memory" else "ORPO"
    stock = run(method=method)
    with rewrite(first), rewrite(NAME):
        lean = run(method=method)
    assert_close(stock, lean)
    assert_chunked(stock, lean, HAS_FUSED_HEAD and method == "DPO")


def test_kto_needs_it_only_without_a_fused_head():
    outcomes = {each.outcome for each in plan(NAME).results if "KTOTrainer" in each.target}
    assert outcomes == {"not-needed" if HAS_FUSED_HEAD else "applies"}


def test_two_ddp_ranks():
    output = dpo_comparison.output_of_two_ranks()
    assert "rank 0 agrees on ORPO" in output
    assert "rank 1 agrees on ORPO" in output
