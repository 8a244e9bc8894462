"""The bypass, on models that the real `Accelerator` has prepared."""

import copy
import functools

import peft
import pytest
import torch
from accelerate import Accelerator
from accelerate.hooks import AlignDevicesHook, add_hook_to_module, remove_hook_from_module
from accelerate.state import AcceleratorState
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FullyShardedDataParallel, fully_shard
from torch.nn.parallel import DistributedDataParallel

from rewriter import RewriteError
from rewriter_transforms import without_fp32_outputs

INPUT = torch.linspace(-1, 1, 8).view(2, 4)


class Head(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 3)

    def forward(self, x):
        return self.linear(x)


@pytest.fixture(scope="module", autouse=True)
def _process_group():
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    yield
    torch.distributed.destroy_process_group()
    AcceleratorState._reset_state(reset_partial_state=True)


def prepared(model):
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(cpu=True, mixed_precision="bf16").prepare_model(model)


def reference(model):
    AcceleratorState._reset_state(reset_partial_state=True)
    return Accelerator(cpu=True, mixed_precision="bf16").prepare_model(model, evaluation_mode=True)


def hooked(model):
    return add_hook_to_module(model, AlignDevicesHook("cpu", io_same_device=True))


def lora(model):
    return peft.get_peft_model(model, peft.LoraConfig(target_modules=["linear"]))


def compiled(model):
    return torch.compile(model, backend="eager")


def compiled_in_place(model):
    model.compile(backend="eager")
    return model


def fsdp(model):
    return FullyShardedDataParallel(model, device_id=torch.device("cpu"))


def fsdp2(model):
    return fully_shard(model, mesh=init_device_mesh("cpu", (1,)))


def decorated(model):
    inner = model.forward
    model.forward = functools.wraps(inner)(lambda x: inner(x))
    return model


def enclosed(model):
    inner = model.forward
    model.forward = lambda x: inner(x)
    return model


def compiled_forward(model):
    model.forward = torch.compile(model.forward, backend="eager")
    return model


def build(steps):
    return functools.reduce(lambda model, step: step(model), steps, Head())


def names(steps):
    return ", then ".join(step.__name__ for step in steps)


def attributes(model):
    return [
        {name: value for name, value in vars(module).items() if "forward" in name or "32" in name}
        for module in model.modules()
    ]


@pytest.mark.parametrize(
    "steps",
    [
        [prepared],
        [reference],
        [prepared, prepared],
        [prepared, DistributedDataParallel],
        [prepared, fsdp],
        [prepared, fsdp2],
        [lora, prepared],
        [prepared, lora],
        [prepared, compiled],
        [compiled, prepared],
        [prepared, compiled_in_place],
        [hooked, prepared],
        [prepared, hooked],
        [prepared, hooked, prepared],
        [decorated, prepared],
        [prepared, hooked, decorated],
        [hooked, lora, prepared, DistributedDataParallel, compiled],
    ],
    ids=names,
)
def test_outputs_stay_in_half_precision_only_within_the_block(steps):
    torch.compiler.reset()
    model = build(steps)
    with torch.no_grad():
        stock, before = model(INPUT), attributes(model)
        assert stock.dtype == torch.float32
        for _ in range(2):
            with without_fp32_outputs(model) as bypassed:
                output = model(INPUT)
            assert bypassed
            assert output.dtype == torch.bfloat16  # The weights are fp32, so autocast was on.
            assert torch.equal(output.float(), stock)
            assert model(INPUT).dtype == torch.float32
    assert attributes(model) == before


def test_a_compiled_model_is_not_compiled_again_for_each_block():
    torch.compiler.reset()
    graphs = []
    model = torch.compile(prepared(Head()), backend=lambda graph, _: graphs.append(graph) or graph)
    for _ in range(4):
        with without_fp32_outputs(model):
            model(INPUT)
    assert len(graphs) == 1


def test_it_nests_and_an_exception_puts_everything_back():
    model = prepared(Head())
    before = attributes(model)
    with pytest.raises(KeyError), without_fp32_outputs(model):
        with without_fp32_outputs(model) as bypassed:
            assert bypassed
        assert model(INPUT).dtype == torch.bfloat16
        raise KeyError
    assert attributes(model) == before
    assert model(INPUT).dtype == torch.float32


def test_other_models_are_left_alone_even_a_copy():
    model = prepared(Head())
    others = [prepared(Head()), copy.deepcopy(model)]
    with without_fp32_outputs(model):
        assert [other(INPUT).dtype for other in others] == [torch.float32] * 2


@pytest.mark.parametrize(
    ("steps", "change"), [([prepared], hooked), ([prepared, hooked], remove_hook_from_module)]
)
def test_a_hook_may_come_or_go_within_the_block(steps, change):
    model = build(steps)
    with without_fp32_outputs(model):
        change(model)
    assert model(INPUT).dtype == torch.float32
    assert isinstance(model.forward, functools.partial) == (change is hooked)


def test_a_model_without_the_wrapper_is_said_to_have_none():
    unwrapped = prepared(Head())
    unwrapped.forward = unwrapped._original_forward
    for model in (Head(), hooked(Head()), unwrapped):
        with without_fp32_outputs(model) as bypassed:
            assert not bypassed
            assert model(INPUT).dtype == torch.float32


@pytest.mark.parametrize(
    "steps",
    [
        [prepared, decorated],
        [prepared, enclosed],
        [prepared, compiled_forward],
        [prepared, enclosed, hooked],
        [prepared, decorated, prepared],
        [prepared, enclosed, prepared],
        [prepared, enclosed, lora, prepared],
    ],
    ids=names,
)
def test_an_unknown_chain_is_an_error_and_changes_nothing(steps):
    model = build(steps)
    before = attributes(model)
    with pytest.raises(RewriteError, match="wrapper on Head"), without_fp32_outputs(model):
        pass
    assert attributes(model) == before


def test_it_takes_only_a_module():
    with pytest.raises(RewriteError, match="not NoneType"), without_fp32_outputs(None):
        pass
