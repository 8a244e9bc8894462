"""Runs a preference trainer with and without its transform, and compares all that it shows.

As a script, under torchrun, it does so on each rank.
"""

import functools
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

import peft
import pytest
import torch
import transformers
import trl.trainer.utils
from torch.utils._python_dispatch import TorchDispatchMode

import dpo_training
import fsdp_launch
from rewriter import rewrite
from rewriter_transforms.dpo import fused_head

VOCABULARY = 509
CHUNK_ROWS = 5
BF16_STEP = 2**-8  # The most by which rounding to bf16 changes a number, as a share of it.
HAS_FUSED_HEAD = hasattr(trl.trainer.utils, "add_fused_lm_head")


@dataclass
class Run:
    trainer: object = None
    metrics: dict = field(default_factory=dict)
    gradients: object = None  # Of all parameters but the head's weight, in one vector.
    head_gradient: object = None  # It is None for a frozen head.
    tokens: int = 0  # The most for which one tensor had a number for each word.
    whole_in_fp32: set = field(default_factory=set)  # Operations that made more than a chunk.


class _Watch(TorchDispatchMode):
    def __init__(self, seen):
        super().__init__()
        self.seen = seen

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        is_wide = type(result) is torch.Tensor and result.shape[-1:] == (VOCABULARY,)
        if not is_wide or result.is_meta or operation.is_view:
            return result
        rows = result.shape[:-1].numel()
        if rows != dpo_training.HIDDEN_SIZE:  # That is the head's weight.
            self.seen.tokens = max(self.seen.tokens, rows)
            if rows > CHUNK_ROWS and result.dtype == torch.float32:
                self.seen.whole_in_fp32.add(operation.overloadpacket.__name__)
        return result


@contextmanager
def _small_chunks():
    with mock.patch.object(fused_head, "_CPU_CHUNK_ELEMENTS", CHUNK_ROWS * VOCABULARY):
        yield


def build(
    folder, *, method="DPO", lora=False, dtype=torch.float32, model=None, arguments=None, **options
):
    policy, reference = (
        dpo_training.model(seed, VOCABULARY, **model or {}).to(dtype) for seed in (0, 1)
    )
    arguments = dict(arguments or {}, method=method)
    if lora:
        reference = None
        arguments["peft_config"] = (
            lora
            if lora is not True
            else peft.LoraConfig(
                target_modules=["q_proj", "v_proj"], init_lora_weights=False, task_type="CAUSAL_LM"
            )
        )
    rows = dpo_training.pairs(4, prompt=range(3, 9), completion=range(6, 16))
    options = {"max_steps": 1} | options
    return dpo_training.trainer(
        folder, policy, reference, rows, options=options, eval_dataset=rows, **arguments
    )


def run(adjust=None, **case):
    """One step of training, and then an evaluation."""
    seen = Run()

    class KeepGradients(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, model, **__):
            head = model.get_output_embeddings().weight
            others = [each for each in model.parameters() if each is not head]
            grads = [each.grad.flatten() for each in others if each.grad is not None]
            seen.gradients = torch.cat(grads).float()
            seen.head_gradient = None if head.grad is None else head.grad.float().clone()

    with tempfile.TemporaryDirectory() as folder, _small_chunks():
        # The evaluation is of the same weights: Adam's first step would magnify rounding.
        seen.trainer = trainer = build(folder, learning_rate=0.0, **case)
        trainer.add_callback(KeepGradients)
        if adjust:
            adjust(trainer)
        # The reference's log-probabilities that trl precomputes here are no part of a step.
        trainer.get_train_dataloader()
        with _Watch(seen):
            trainer.train()
        trainer.evaluate()
    for entry in trainer.state.log_history:
        seen.metrics |= entry
    timed = ("runtime", "per_second")
    seen.metrics = {key: value for key, value in seen.metrics.items() if not key.endswith(timed)}
    return seen


def both(transform="dpo-low-memory", **case):
    stock = run(**case)
    with rewrite(transform) as report:
        assert report.outcome == "applied"
        return stock, run(**case)


def relative_error(gradient, reference):
    return ((gradient - reference).norm() / reference.norm()).item()


def assert_close(stock, other):
    assert {"train_loss", "logits/chosen", "eval_logps/rejected"} <= stock.metrics.keys()
    # The norm covers the head's gradient too.
    assert other.metrics["grad_norm"] == pytest.approx(stock.metrics["grad_norm"], rel=1e-3)
    same_norm = {"grad_norm": stock.metrics["grad_norm"]}
    assert other.metrics | same_norm == pytest.approx(stock.metrics, abs=1e-4, rel=0)
    assert relative_error(other.gradients, stock.gradients) <= 1e-3
    if stock.head_gradient is not None:
        # Stock rounds it to bf16 once, and we round each tile's share.
        assert relative_error(other.head_gradient, stock.head_gradient) <= BF16_STEP


def assert_equal(stock, other):
    assert other.metrics == stock.metrics
    assert torch.equal(other.gradients, stock.gradients)
    assert torch.equal(other.head_gradient, stock.head_gradient)


def assert_chunked(stock, other, has_fused_head=HAS_FUSED_HEAD):
    if has_fused_head:  # It still upcasts one tile to multiply it.
        assert stock.whole_in_fp32 - {"_to_copy"}
        assert other.whole_in_fp32 <= {"_to_copy"}
    else:
        assert 0 < other.tokens < stock.tokens / 3


@functools.cache
def output_of_two_ranks():
    """Run this file on two ranks of DDP. Tests share the run, since starting it takes longest."""
    command = [*fsdp_launch.torchrun(fsdp_launch.free_port()), __file__]
    status, output = fsdp_launch.finish(fsdp_launch.start(command))
    assert status == 0, output
    return output


def compare_on_this_rank(method, transform):
    stock, lean = both(transform, method=method, ddp_backend="gloo")
    assert isinstance(lean.trainer.model_wrapped, torch.nn.parallel.DistributedDataParallel)
    assert_close(stock, lean)
    assert_chunked(stock, lean, HAS_FUSED_HEAD and method == "DPO")
    sys.stdout.write(f"rank {torch.distributed.get_rank()} agrees on {method}\n")


if __name__ == "__main__":
    compare_on_this_rank("DPO", "dpo-low-memory")
    compare_on_this_rank("ORPO", "preference-low-memory")
    torch.distributed.destroy_process_group()
