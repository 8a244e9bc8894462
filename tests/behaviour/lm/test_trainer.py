"""`lm-low-memory` under transformers' `Trainer`."""

import subprocess
import sys

import pytest

import fsdp_launch
import lm_training
from lm_comparison import distance
from lm_training import TOKENS, both, run


@pytest.mark.parametrize("steps", [1, 3])
def test_the_same_results_without_the_logits(steps, said):
    stock, ours = both(gradient_accumulation_steps=steps)
    assert {"loss", "grad_norm", "eval_loss"} <= stock.metrics.keys()
    assert ours.metrics == pytest.approx(stock.metrics, abs=1e-4)
    assert distance(ours.gradients, stock.gradients) <= 1e-5
    assert stock.tokens >= TOKENS and max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3
    assert said() == []


def test_accumulation_under_bf16_autocast(said):
    exact = run(gradient_accumulation_steps=3).gradients
    stock, ours = both(gradient_accumulation_steps=3, bf16=True)
    assert 0 < distance(ours.gradients, exact) <= 1.5 * distance(stock.gradients, exact)
    assert max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3 and said() == []


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("shrink", [None, lambda logits, labels: logits.argmax(-1)])
def test_compute_metrics_gets_stocks_logits(shrink, bf16):
    arguments = {
        "compute_metrics": lm_training.checksum,
        "preprocess_logits_for_metrics": shrink,
    }
    stock, ours = both(arguments=arguments, bf16=bf16)
    assert ours.metrics["eval_checksum"] == pytest.approx(stock.metrics["eval_checksum"], abs=1e-7)
    assert (ours.evaluated_tokens < TOKENS / 3) == bool(shrink)


def test_label_smoothing_takes_the_labels_away_so_it_runs_stock():
    stock, ours = both(label_smoothing_factor=0.1)
    assert ours.metrics == stock.metrics and ours.tokens == stock.tokens


def test_scheduled_it_imports_no_model_and_rewrites_those_that_are():
    script = """if True:
        import sys, rewriter
        rewriter.schedule("lm-low-memory")
        assert "torch" not in sys.modules
        from transformers import LlamaForCausalLM
        models = [name for name in sys.modules if ".modeling_" in name and ".models." in name]
        assert len(models) < 5, models
        print([(each.target, str(each.outcome)) for each in rewriter.status() if "llama" in each.target][0])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "lm-low-memory" not in done.stderr and done.returncode == 0, done.stderr
    assert done.stdout.endswith("modeling_llama:LlamaForCausalLM.forward', 'applied')\n")


def test_two_ranks_of_ddp_and_fsdp():
    script = fsdp_launch.SCRIPT.with_name("lm_ranks.py")
    command = [*fsdp_launch.torchrun(fsdp_launch.free_port()), script]
    status, output = fsdp_launch.finish(fsdp_launch.start(command))
    assert status == 0 and "rank 0 agrees" in output and "rank 1 agrees" in output, output
