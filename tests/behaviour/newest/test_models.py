"""The toolkit on real models: under `torch.compile`, in `Trainer`, and beside a compiler."""

import inspect
import types

import pytest
import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments
from transformers.models.llama.modeling_llama import LlamaForCausalLM

from rewriter import (
    Transform,
    add_parameter,
    insert_after,
    replace,
    rewrite,
    run_phase,
    schedule,
    status,
    wrap,
)
from tiny_llms import TOKENS, tiny

MODULES = """
import torch

class Inner(torch.nn.Module):
    def forward(self, x):
        return x + 1

class Outer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        return self.inner(x) * 2

@torch.no_grad()
def grad_state():
    return torch.is_grad_enabled(), 1
"""


@pytest.mark.parametrize(
    ("owner", "edit", "expected"),
    [
        ("Inner", replace("x + 1", "x + 10"), 20),
        ("Inner", [add_parameter("k=4"), replace("x + 1", "x + k")], 8),
        ("Outer", replace("2", "3"), 3),
        (
            "Inner",
            replace(
                "1", "math.floor(n) + g(x)", imports="import math", bind={"n": 2.5, "g": torch.exp}
            ),
            6,
        ),
        ("Inner", wrap(lambda original, self, x: -original(self, x)), -2),
    ],
)
def test_a_traced_forward_runs_the_new_code_and_then_the_old(toy, owner, edit, expected):
    lib = toy.load(MODULES)
    compiled = torch.compile(lib.Outer(), backend="eager", fullgraph=True)
    assert compiled(torch.zeros(())) == 2
    with rewrite(Transform("t", target=f"lib:{owner}.forward", edits=edit)):
        assert compiled(torch.zeros(())) == expected
    assert compiled(torch.zeros(())) == 2


def test_no_grad_stays_around_the_new_code(toy):
    lib = toy.load(MODULES)
    rewrite(lib.grad_state, replace("1", "2"))
    assert lib.grad_state() == (False, 2)


def test_trainer_keeps_its_columns_under_wrap(tmp_path):
    rows = Dataset.from_dict(
        {"input_ids": TOKENS.tolist(), "labels": TOKENS.tolist(), "id": [0, 1]}
    )
    arguments = TrainingArguments(
        tmp_path, max_steps=1, report_to=[], use_cpu=True, save_strategy="no"
    )

    def columns():
        trainer = Trainer(tiny("llama"), arguments, train_dataset=rows)
        trainer.train()
        return set(next(iter(trainer.get_train_dataloader())))

    def record(original, *args, **kwargs):
        passed.update(kwargs)
        return original(*args, **kwargs)

    passed = {}
    stock = columns()
    with rewrite(LlamaForCausalLM.forward, wrap(record)):
        assert columns() == stock == {"input_ids", "labels"}
    assert "labels" in passed


@pytest.mark.parametrize(("phase", "fuses"), [("import", False), ("post-compile", True)])
def test_a_later_phase_keeps_both_a_compilers_fusion_and_the_patch(toy, phase, fuses):
    stock = inspect.getsource(LlamaForCausalLM.forward)
    model, seen = tiny("llama"), []

    def compile_model():
        """Swaps in a fused loss, as source-level compilers do: only for source that it knows."""
        if inspect.getsource(LlamaForCausalLM.forward) == stock:
            model.loss_function = lambda **inputs: types.SimpleNamespace(fused=True)

    edit = insert_after(
        "hidden_states = outputs.last_hidden_state", "see(1)", bind={"see": seen.append}
    )
    target = "transformers.models.llama.modeling_llama:LlamaForCausalLM.forward"
    for _ in range(3):
        schedule(Transform("patch", target=target, edits=[edit], phase=phase))
    compile_model()
    for _ in range(3):
        run_phase("post-compile")
    assert hasattr(model(TOKENS, labels=TOKENS).loss, "fused") == fuses
    assert seen == [1]
    assert [result.outcome for result in status() if result.transform == "patch"] == ["applied"]
