"""Calls of the functions that axolotl 0.17.0 patches, for tools/benchmark_derive_project.py.

Each gives plain data, which must be the same under a patch and under its transform.
"""

import os
import tempfile
from types import SimpleNamespace
from unittest.mock import MagicMock

import torch
from accelerate import Accelerator, DistributedType, ParallelismConfig
from transformers import Trainer, TrainingArguments, activations

PROBES = {}


def observe(target, value):
    """What the probe of a target gives. Plain data needs none."""
    if value is None and target.spelled not in PROBES:
        return None
    torch.manual_seed(0)
    return _plain(PROBES[target.spelled](value))


def probe(*names):
    def register(function):
        PROBES.update(dict.fromkeys(names, function))
        return function

    return register


def _plain(value):
    if isinstance(value, torch.Tensor):
        return str(value.dtype), value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return repr(value)


def _outcome(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except (AttributeError, TypeError, ValueError) as error:
        return type(error).__name__, str(error)


@probe(
    "ParallelismConfig.__post_init__",
    "ParallelismConfig._get_mesh",
    "ParallelismConfig._validate_accelerator",
    "ParallelismConfig.dp_shard_cp_dim_names",
    "ParallelismConfig.ep_enabled",
)
def _parallelism(_):
    seen = []
    for experts, shards in (("1", 2), ("2", 1), ("2", 2), ("4", 1)):
        os.environ["PARALLELISM_CONFIG_EP_SIZE"] = experts
        config = ParallelismConfig(dp_shard_size=shards)
        seen += [config._sizes, config.dp_shard_cp_dim_names, config._get_mesh()]
        seen.append(_outcome(getattr, config, "ep_enabled"))
        for processes in (2, 4):
            accelerator = MagicMock(multi_device=False, is_fsdp2=False, num_processes=processes)
            accelerator.distributed_type = DistributedType.NO
            seen.append(_outcome(config._validate_accelerator, accelerator))
    return seen


@probe("Accelerator._prepare_cp")
def _prepare_cp(_):
    accelerator = SimpleNamespace(parallelism_config=SimpleNamespace(cp_backend="torch"))
    return _outcome(Accelerator._prepare_cp, accelerator, 1, 2), sorted(vars(accelerator))


@probe("Accelerator.clip_grad_norm_")
def _clip(_):
    seen = []
    for has_experts in (False, True):
        accelerator = MagicMock(distributed_type=DistributedType.NO)
        accelerator.parallelism_config.ep_enabled = has_experts
        weight = torch.nn.Parameter(torch.ones(3, dtype=torch.float64))
        weight.grad = torch.tensor([1.0, 2.0, 3.1], dtype=torch.float64)
        seen += [Accelerator.clip_grad_norm_(accelerator, [weight], 1.0), weight.grad]
    return seen


@probe("Accelerator.get_state_dict")
def _state_dict(_):
    model = torch.nn.Linear(2, 2)
    deepspeed = SimpleNamespace(
        distributed_type=DistributedType.DEEPSPEED,
        deepspeed_config={"zero_optimization": {"stage": 3}},
    )
    sharded = SimpleNamespace(zero_gather_16bit_weights_on_model_save=lambda: False)
    fsdp2 = SimpleNamespace(distributed_type=DistributedType.FSDP, is_fsdp2=True)
    return [
        Accelerator(cpu=True).get_state_dict(model),
        _outcome(Accelerator.get_state_dict, deepspeed, sharded),
        _outcome(Accelerator.get_state_dict, fsdp2, model),
    ]


@probe("prepare_data_loader")
def _data_loader(prepare):
    mesh = MagicMock(spec=torch.distributed.device_mesh.DeviceMesh, mesh_dim_names=("ep",))
    mesh.__getitem__.return_value.size.return_value = 2
    Accelerator(cpu=True)
    loader = torch.utils.data.DataLoader(range(8), batch_size=2)
    return [list(prepare(loader, torch_device_mesh=each)) for each in (None, mesh)]


@probe("Trainer._prepare_context_parallel_inputs")
def _context_parallel(_):
    return _outcome(Trainer._prepare_context_parallel_inputs, SimpleNamespace(), None, {"a": 1})


@probe("Trainer._maybe_log_save_evaluate")
def _log(_):
    trainer = MagicMock(_globalstep_last_logged=0, _total_loss_scalar=0)
    trainer.control = SimpleNamespace(should_log=True, should_evaluate=False, should_save=False)
    trainer.state.global_step = 2
    losses = torch.tensor([1.0, torch.nan, 3.0])
    Trainer._maybe_log_save_evaluate(trainer, losses, None, None, None, 0, None, 0, 0.1)
    return trainer.log.call_args.args


class _Echo(torch.nn.Linear):
    def forward(self, x, labels):
        return {"loss": x.sum(), "logits": x}


@probe("Trainer.evaluation_loop")
def _evaluate(_):
    rows = [{"x": torch.tensor([x]), "labels": torch.tensor([0])} for x in (1.0, torch.nan, 3.0)]
    with tempfile.TemporaryDirectory() as folder:
        options = {"per_device_eval_batch_size": 1, "use_cpu": True, "disable_tqdm": True}
        trainer = Trainer(_Echo(1, 1), TrainingArguments(folder, report_to=[], **options))
        return trainer.evaluation_loop(trainer.get_eval_dataloader(rows), "probe").metrics


@probe("fa_peft_integration_check")
def _cast(check):
    half, full = torch.ones(2, dtype=torch.float16), torch.ones(2)
    return check(half, full, full, torch.float16), check(full, full, full)


@probe("create_causal_mask")
def _mask(create):
    from transformers import Gemma4TextConfig

    config = Gemma4TextConfig()
    config._attn_implementation = "eager"
    return create(config, torch.zeros(1, 3, 4), torch.tensor([[0, 1, 1]]), past_key_values=None)


@probe("Gemma4TextDecoderLayer.__call__")
def _layer_call(_):
    from transformers.models.gemma4.modeling_gemma4 import Gemma4TextDecoderLayer

    layer = Gemma4TextDecoderLayer.__new__(Gemma4TextDecoderLayer)
    torch.nn.Module.__init__(layer)
    layer.forward = lambda *args, **kwargs: (args, kwargs)
    return layer(1, shared_kv_states=2, other=3)


@probe("LOSS_MAPPING['ForCausalLM']")
def _loss(loss):
    logits, labels = torch.randn(2, 16, 5, dtype=torch.bfloat16), torch.randint(5, (2, 16))
    with torch.compiler.set_stance("force_eager"):  # axolotl compiles its loss.
        return loss.__name__, loss(logits, labels, vocab_size=5)


@probe("XIELUActivation._xielu_cuda")
def _xielu(_):
    activation = MagicMock(alpha_p=torch.ones(1), alpha_n=torch.ones(1))
    activation._xielu_cuda_obj.forward = lambda x, alpha, *others: x * 2 + alpha
    return activations.XIELUActivation._xielu_cuda(activation, torch.randn(2, 2))
