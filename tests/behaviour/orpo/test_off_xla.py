"""Off XLA, orpo-xla changes nothing that can be seen, whether or not torch_xla is installed."""

import importlib.util

import pytest

from orpo_launch import on_cpu

CASES = {
    "decoder": {"steps": 4, "logging_steps": 2},
    "encoder-decoder": {"steps": 2, "model": "t5"},
    "accumulating in bf16": {"steps": 2, "gradient_accumulation_steps": 2, "bf16": True},
    "logging rarely": {"steps": 66, "logging_steps": 66},
}


@pytest.fixture(scope="module")
def runs():
    return on_cpu(
        **{
            f"{variant} {case}": options | {"transforms": transforms, "evaluated": True}
            for case, options in CASES.items()
            for variant, transforms in {"stock": [], "rewritten": ["orpo-xla"]}.items()
        }
    )


@pytest.mark.parametrize("aspect", ["batches", "losses", "logs", "evaluation", "collator"])
@pytest.mark.parametrize("case", CASES)
def test_equals_stock_exactly(runs, case, aspect):
    assert runs[f"stock {case}"][aspect]
    assert runs[f"rewritten {case}"][aspect] == runs[f"stock {case}"][aspect]


def test_the_comparison_covers_the_metrics_and_varying_lengths(runs):
    run = runs["rewritten decoder"]
    assert run["device"] == "cpu"
    assert {"rewards/chosen", "logits/chosen", "log_odds_ratio"} <= run["logs"][0].keys()
    assert {"eval_logits/chosen", "eval_prediction"} <= run["evaluation"].keys()
    assert len({len(batch["chosen_input_ids"][0]) for batch in run["batches"]}) > 1


def test_an_installed_torch_xla_stays_idle(runs):
    installed = importlib.util.find_spec("torch_xla") is not None
    for count in ("marks", "executions"):
        assert runs["rewritten decoder"].get(count) == ([0] * 4 if installed else None)
