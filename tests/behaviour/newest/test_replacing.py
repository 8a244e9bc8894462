"""`override` and `only_instance=True` under torch's compiler, tracer, copies and wrappers."""

import copy
import io
import subprocess
import sys

import pytest
import torch
from accelerate import Accelerator
from accelerate.hooks import ModelHook, add_hook_to_module, remove_hook_from_module
from accelerate.state import AcceleratorState
from transformers.models.llama.modeling_llama import LlamaMLP

from rewriter import override, replace, rewrite, wrap
from rewriter.testing import undo_rewrites
from tiny_llms import TOKENS, tiny

LAYERS = """
import torch

class Shifted(torch.nn.Identity):
    def forward(self, x, *, shift=1):
        return x + shift
"""
MINE = "def forward(self, x, *, shift=1):\n    return super().forward(x) - shift\n"
HALVED = replace("return down_proj", "return down_proj / 2")


@pytest.fixture(autouse=True)
def _undone():
    with undo_rewrites():
        yield


def compiled(module):
    return torch.compile(module, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("as_string", [False, True])
def test_override_compiles_whole_with_super(toy, as_string):
    layer, x = toy.load(LAYERS).Shifted(), torch.zeros(2)
    toy.write("mine", MINE)
    fast = compiled(torch.nn.Sequential(layer))
    assert fast(x).tolist() == [1, 1]
    # As a string, its first call is the compiler's.
    with rewrite(
        type(layer).forward,
        override("mine:forward" if as_string else toy.load(MINE, "mine").forward),
    ):
        assert fast(x).tolist() == fast(x).tolist() == [-1, -1]
    assert fast(x).tolist() == [1, 1]


@pytest.mark.parametrize("only_instance", [False, True])
def test_override_traces(toy, only_instance):
    layer = toy.load(LAYERS).Shifted()
    rewrite(layer.forward, override(toy.load(MINE, "mine").forward), only_instance=only_instance)
    assert torch.fx.symbolic_trace(layer)(torch.zeros(1), 3).item() == -3


def halved(original, self, x):
    return original(self, x) / 2


def mlp():
    return tiny("llama").model.layers[0].mlp


def stock(module, x):
    return module.down_proj(module.act_fn(module.gate_proj(x)) * module.up_proj(x))


X = torch.linspace(-9, 9, 32).view(2, 16)


def is_halved(module):
    assert stock(module, X).abs().min() > 0
    return torch.equal(module(X), stock(module, X) / 2)


def saved(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "edit", [HALVED, wrap(halved), override(lambda self, x: stock(self, x) / 2)]
)
def test_one_model_and_its_copies(edit):
    one, second = mlp(), mlp()
    keys = list(one.state_dict())
    with rewrite(one.forward, edit, only_instance=True):
        twin = copy.deepcopy(one)
        # What `DataParallel` makes for each device.
        replica = one._replicate_for_data_parallel()
        replica.up_proj = copy.deepcopy(one.up_proj)
        for each in (twin, replica):
            torch.nn.init.normal_(each.up_proj.weight)
            assert is_halved(each) and not torch.equal(each(X), one(X))
        assert is_halved(one) and not is_halved(second)
        assert list(one.state_dict()) == keys
        second.load_state_dict(torch.load(io.BytesIO(saved(twin.state_dict()))))
        assert torch.equal(second(X), 2 * twin(X))
        # One compiled graph must not serve both, whichever comes first.
        for order in ([second, twin], [twin, second]):
            torch.compiler.reset()
            for each in order:
                assert torch.allclose(compiled(each)(X), each(X))
    assert not is_halved(one)


def test_in_a_compiled_model_only_its_layer_changes():
    model = tiny("llama")
    before = model(TOKENS).logits
    rewrite(model.model.layers[1].mlp.forward, HALVED, only_instance=True)
    after = model(TOKENS).logits
    assert not torch.allclose(before, after, atol=1e-5)
    assert torch.allclose(compiled(model)(TOKENS).logits, after, atol=1e-6)


def test_beneath_accelerates_wrappers():
    class Negating(ModelHook):
        def post_forward(self, module, output):
            return -output

    hooked = add_hook_to_module(mlp(), Negating())
    rewrite(hooked.forward, HALVED, only_instance=True)
    assert torch.equal(hooked(X), -stock(hooked, X) / 2)
    assert is_halved(remove_hook_from_module(hooked))

    AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = Accelerator(cpu=True, mixed_precision="bf16")
    try:
        prepared = accelerator.prepare(mlp())
        before = prepared(X)
        with rewrite(prepared.forward, HALVED, only_instance=True):
            assert before.dtype == prepared(X).dtype == torch.float32
            assert torch.equal(prepared(X), before / 2) and not torch.equal(
                before, stock(prepared, X)
            )
            assert is_halved(accelerator.unwrap_model(prepared, keep_fp32_wrapper=False))
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


RANK = """
import os, sys, torch, torch.distributed as dist
rank, folder = int(sys.argv[1]), sys.argv[2]
dist.init_process_group("gloo", init_method=f"file://{folder}/store", rank=rank, world_size=2)
module, x = torch.load(f"{folder}/saved.pt", weights_only=False)
parallel = torch.nn.parallel.DistributedDataParallel(module)
parallel(x[rank]).sum().backward()
torch.save(module.up_proj.weight.grad, f"{folder}/{rank}.pt")
dist.destroy_process_group()
os._exit(0)  # A thread of gloo's that still frees tensors aborts the process if Python shuts down.
"""


def test_torch_save_and_two_ranks_of_ddp(toy, tmp_path):
    one = mlp()
    rewrite(one.forward, HALVED, only_instance=True)
    torch.save((one, X), tmp_path / "saved.pt")
    variables = toy.environment(GLOO_SOCKET_IFNAME="lo")
    ranks = [
        subprocess.Popen([sys.executable, "-c", RANK, rank, tmp_path], env=variables)
        for rank in "01"
    ]
    try:
        assert [rank.wait(300) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    assert type(one) is LlamaMLP
    stock(one, X).sum().backward()
    for rank in "01":  # The mean of two ranks, of half the output.
        assert torch.allclose(
            torch.load(tmp_path / f"{rank}.pt"), one.up_proj.weight.grad / 4, atol=1e-6
        )
