"""Real FSDP on two CPU ranks, with transformers 4.47.0."""

import pytest

from fsdp_launch import train


def test_stock_learns_nothing_and_cannot_save(tmp_path):
    run = train(tmp_path)
    assert run["wrapper"] == "FullyShardedDataParallel"
    assert run["live"] > 0
    assert run["held"] == 0
    assert run["losses"][-1] == pytest.approx(run["losses"][0], abs=1e-3)
    assert run["checkpoint"] == "KeyError in FSDP.optim_state_dict"


def test_rewritten_learns_saves_and_resumes(tmp_path):
    run = train(tmp_path, "--rewrite", "--resume")
    assert run["wrapper"] == "FullyShardedDataParallel"
    assert run["held"] == run["live"] > 0
    assert run["losses"][-1] < run["losses"][0] - 0.5
    assert run["checkpoint"] == "saved"
    assert run["resumed_steps"] == len(run["losses"]) // 2
    assert run["resumed_weights_equal"]
