"""`lm-low-memory` under trl's `SFTTrainer`, on whichever trl is installed."""

import datasets
import pytest

import dpo_training
import lm_comparison
import lm_training
from dpo_comparison import HAS_FUSED_HEAD
from lm_training import TOKENS
from rewriter import schedule

NAME = "lm-low-memory"
dpo_training.classes("SFT")  # Imports it.
# From trl 1.4 there is a chunked loss too, which never calls the head.
PLAIN = {} if HAS_FUSED_HEAD else {"loss_type": "nll"}


def sft(folder, **options):
    rows = [{"input_ids": row["input_ids"][: -1 - n]} for n, row in enumerate(lm_training.rows())]
    for number, row in enumerate(rows):
        row["completion_mask"] = [int(at > 3 * number) for at in range(len(row["input_ids"]))]
    model = lm_comparison.tiny(tie_word_embeddings=True)
    for row in rows:  # With tied weights it foretells a repeated word, so its accuracy is not 0.
        row["input_ids"][40:50] = [77] * 10
    data = datasets.Dataset.from_list(rows)
    options = lm_training.SETTINGS | PLAIN | {"completion_only_loss": True} | options
    return dpo_training.trainer(
        folder, model, None, data, options=options, method="SFT", eval_dataset=data
    )


def both(**case):
    stock = lm_training.run(sft, **case)
    with schedule(NAME) as report:  # `rewrite` would import every model.
        (outcome,) = (each.outcome for each in report.results if "SFTTrainer" in each.target)
        assert outcome == ("not-needed" if HAS_FUSED_HEAD else "applied")
        return stock, lm_training.run(sft, **case)


@pytest.mark.parametrize("case", [{}, {"gradient_accumulation_steps": 2}, {"bf16": True}], ids=str)
def test_the_same_loss_accuracy_and_entropy_without_the_logits(case, said):
    stock, ours = both(**case)
    assert {"entropy", "eval_entropy", "eval_mean_token_accuracy"} <= stock.metrics.keys()
    assert stock.metrics["mean_token_accuracy"] > 0
    error = 1e-2 if "bf16" in case else 1e-5
    assert ours.metrics.pop("grad_norm") == pytest.approx(stock.metrics.pop("grad_norm"), error)
    assert ours.metrics == pytest.approx(stock.metrics, abs=2e-4)
    assert lm_comparison.distance(ours.gradients, stock.gradients) <= error
    if not HAS_FUSED_HEAD:
        assert max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3 < stock.tokens
    assert said() == []


def test_beside_the_trainers_default_loss(said):
    stock, ours = both(loss_type=dpo_training.classes("SFT")[1].loss_type)
    assert ours.metrics == pytest.approx(stock.metrics, abs=2e-4) and said() == []


def test_a_loss_outside_the_model(said):
    stock, ours = both(loss_type="dft")
    assert ours.metrics == pytest.approx(stock.metrics, abs=2e-4)
    assert lm_comparison.distance(ours.gradients, stock.gradients) <= 1e-5
    if not HAS_FUSED_HEAD:
        assert max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3 < stock.tokens
    assert said() == []
