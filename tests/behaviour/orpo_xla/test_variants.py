"""Less common ways to use trl 0.10.1's ORPOTrainer on XLA under orpo-xla."""

import pickle

import pytest

from orpo_launch import on_cpu
from orpo_training import MAX_LENGTH, ROPE_BOUND, counters, evaluate, make_trainer, run
from rewriter import rewrite

RARELY = {"steps": 70, "logging_steps": 70}
ROTARY = {"steps": 5, "learning_rate": 0.0}


@pytest.fixture(scope="module")
def reference():
    return on_cpu(
        llama={"steps": 1, "learning_rate": 0.0, "evaluated": True},
        t5={"steps": 1, "learning_rate": 0.0, "evaluated": True, "model": "t5"},
        rarely=RARELY,
        **{model: ROTARY | {"model": model} for model in ("longrope", "dynamic")},
    )


def collated(trainer):
    return trainer.data_collator([trainer.train_dataset[row] for row in (0, 1)])


@pytest.mark.parametrize("model", ["llama", "t5"])
def test_evaluation_equals_stocks_and_other_rows_compile_nothing(reference, model, tmp_path):
    with rewrite("orpo-xla"):
        trainer = make_trainer(tmp_path, 1, model)
        observed = evaluate(trainer)
        before = counters()["compilations"]
        trainer.evaluate(trainer.train_dataset.select(range(6, 12)))
    assert counters()["compilations"] == before
    expected = {k: v for k, v in reference[model]["evaluation"].items() if k.startswith("eval_")}
    assert {key: observed[key] for key in expected} == pytest.approx(expected, abs=1e-5)


def test_metrics_between_distant_logs_are_fetched_in_bulk_and_all_count(reference):
    observed = run(["orpo-xla"], **RARELY)
    assert observed["transfers"][:-1] == [0] * 64 + [1] + [0] * 4
    assert observed["compilations"][2:-1] == [0] * 67
    assert observed["logs"][0] == pytest.approx(reference["rarely"]["logs"][0], abs=2e-4)


def test_the_collator_can_be_sent_to_a_worker(tmp_path):
    with rewrite("orpo-xla"):
        trainer = make_trainer(tmp_path, 1)
    trainer.data_collator = pickle.loads(pickle.dumps(trainer.data_collator))
    assert collated(trainer)["rejected_labels"].shape == (2, MAX_LENGTH)


def test_rows_that_truncation_leaves_too_long_are_not_cut(tmp_path):
    options = {"max_length": 4, "max_prompt_length": 16}
    stock = collated(make_trainer(tmp_path, 1, **options))["chosen_input_ids"]
    with rewrite("orpo-xla"):
        rewritten = collated(make_trainer(tmp_path, 1, **options))["chosen_input_ids"]
    assert stock.shape[1] > options["max_length"]
    assert rewritten.tolist() == stock.tolist()


def test_padding_that_would_count_in_the_loss_is_refused_aloud(tmp_path):
    with rewrite("orpo-xla"), pytest.warns(UserWarning, match="label_pad_token_id=0"):
        trainer = make_trainer(tmp_path, 1, label_pad_token_id=0)
    assert collated(trainer)["chosen_labels"].shape[1] < MAX_LENGTH


@pytest.mark.parametrize("order", [("orpo-xla", "static-masks"), ("static-masks", "orpo-xla")])
def test_works_with_static_masks_in_either_order(order):
    alone, both = run(["orpo-xla"], steps=4), run(order, steps=4)
    assert both["compilations"][2:] == [0, 0]
    assert both["transfers"] == alone["transfers"]
    assert both["losses"] == alone["losses"]


@pytest.mark.parametrize("model", ["longrope", "dynamic"])
def test_padding_does_not_cross_the_length_at_which_rope_changes(reference, model, recwarn):
    stock, observed = reference[model], run(["orpo-xla"], model=model, **ROTARY)
    longest = [max(len(rows[0]) for rows in batch.values()) for batch in stock["batches"]]
    assert min(longest) < ROPE_BOUND < max(longest)
    assert observed["losses"] == pytest.approx(stock["losses"], abs=1e-4)
    assert any("dynamic RoPE" in str(each.message) for each in recwarn) == (model == "dynamic")
