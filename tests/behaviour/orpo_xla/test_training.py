"""The real ORPOTrainer on torch_xla's CPU device, before and after orpo-xla, on any trl release.

A stock step on XLA takes seconds, so most reference values come from stock on the plain CPU.
"""

import pytest

from orpo_launch import on_cpu
from orpo_training import MAX_LENGTH, ROWS, TRL, make_trainer, preferences, run, train
from rewriter import rewrite

STEPS = 6
QUIET = {"logging_steps": 1000}
ACCUMULATING = {"steps": 4, "gradient_accumulation_steps": 3} | QUIET
PADS_ITSELF = TRL >= (0, 11)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rows")
    preferences(ROWS).save_to_disk(str(folder))
    return str(folder)


@pytest.fixture(scope="module")
def reference(saved):
    return on_cpu(plain={"steps": STEPS, "dataset": saved}, accumulating=ACCUMULATING)


@pytest.fixture(scope="module")
def stock(reference, saved):
    """On rows that the reference run has cached, which no release has padded."""
    return run(steps=3, dataset=saved, **QUIET)


@pytest.fixture(scope="module")
def rewritten():
    return run(["orpo-xla"], steps=STEPS)


def widths(observed):
    return {len(batch["chosen_input_ids"][0]) for batch in observed["batches"]}


def test_stock_compiles_and_waits_for_the_device_at_every_step(stock):
    assert stock["device"] == "xla"
    assert len(widths(stock)) > 1
    assert min(stock["compilations"]) > 0
    assert min(stock["transfers"]) >= 11
    assert PADS_ITSELF or min(stock["nonzero"]) > 0


def test_nothing_compiles_after_the_second_step(rewritten):
    assert rewritten["device"] == "xla"
    assert widths(rewritten) == {MAX_LENGTH}
    assert rewritten["compilations"][2:] == [0] * (STEPS - 2)
    assert rewritten["nonzero"] == [0] * STEPS


def test_losses_are_stocks(rewritten, stock, reference):
    assert rewritten["losses"] == pytest.approx(reference["plain"]["losses"], abs=1e-4)
    assert rewritten["losses"][:3] == pytest.approx(stock["losses"], abs=1e-4)


def test_logged_metrics_are_stocks(rewritten, reference):
    for ours, theirs in zip(rewritten["logs"], reference["plain"]["logs"], strict=True):
        assert ours.keys() == theirs.keys()
        # Releases that pad for XLA themselves average the logits over that padding too.
        for key in (key for key in theirs if not (PADS_ITSELF and key.startswith("logits/"))):
            assert ours[key] == pytest.approx(theirs[key], abs=2e-4 if key == "loss" else 1e-5), key


def test_rows_that_a_stock_run_has_cached_are_padded_too(stock, reference, saved):
    cached = run(["orpo-xla"], steps=STEPS, dataset=saved)
    assert cached["cache"] == stock["cache"] == reference["plain"]["cache"] != []
    assert widths(cached) == {MAX_LENGTH}
    assert cached["compilations"][2:] == [0] * (STEPS - 2)
    assert cached["losses"] == pytest.approx(reference["plain"]["losses"], abs=1e-4)


def test_a_trainer_from_before_the_rewrite_stops_compiling_too(reference, saved, tmp_path):
    trainer = make_trainer(tmp_path, STEPS, dataset=saved)
    with rewrite("orpo-xla"):
        observed = train(trainer)
    assert len(widths(observed)) > 1
    assert observed["compilations"][2:] == [0] * (STEPS - 2)
    assert observed["losses"] == pytest.approx(reference["plain"]["losses"], abs=1e-4)


def test_between_logs_the_trainer_reads_nothing_from_the_device(reference):
    observed = run(["orpo-xla"], **ACCUMULATING)
    batches = ACCUMULATING["gradient_accumulation_steps"]
    # transformers 5 looks at the attention mask twice in each forward pass.
    models_own = 2 * batches if TRL >= (1, 0) else 0
    assert observed["transfers"] == [models_own] * 4
    # One graph a batch: neither cut between forward and backward, nor all batches in one.
    assert observed["executions"] == [batches + models_own] * 4
    assert observed["compilations"][2:] == [0, 0]
    assert observed["losses"] == pytest.approx(reference["accumulating"]["losses"], abs=1e-4)
