"""Trains a tiny Llama under real FSDP on the CPU, and writes FOLDER/observed.json."""

import argparse
import contextlib
import json
import os
import traceback
from pathlib import Path

import accelerate.state
import torch
from accelerate.utils import DistributedType, FullyShardedDataParallelPlugin
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp._flat_param import FlatParamHandle
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

STEPS = 12


def allow_fsdp_on_cpu():
    """accelerate and torch assume an accelerator for FSDP. Without this the run is silently DDP."""
    state = accelerate.state.AcceleratorState
    initialise = state.__init__

    def as_fsdp(self, *args, fsdp_plugin=None, **kwargs):
        initialise(self, *args, fsdp_plugin=fsdp_plugin, **kwargs)
        accelerate.state.PartialState().device = self.device = torch.device("cpu")
        if self.distributed_type == DistributedType.MULTI_CPU:
            self.distributed_type = DistributedType.FSDP
            self.fsdp_plugin = fsdp_plugin or FullyShardedDataParallelPlugin()

    state.__init__ = as_fsdp
    FlatParamHandle.to_cpu = lambda self: contextlib.nullcontext()


class Observer(TrainerCallback):
    def __init__(self):
        self.seen = {"losses": []}

    def on_train_begin(self, args, state, control, optimizer, **kwargs):
        model = self.trainer.model_wrapped
        assert isinstance(model, FullyShardedDataParallel), type(model)
        held = {id(each) for group in optimizer.param_groups for each in group["params"]}
        live = [id(each) for each in model.parameters()]
        self.seen |= {
            "wrapper": type(model).__name__,
            "live": len(live),
            "held": len(held.intersection(live)),
        }

    def on_log(self, args, state, control, logs, **kwargs):
        self.seen["losses"] += [logs["loss"]] if "loss" in logs else []


def make_trainer(folder, save_steps):
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        use_cache=False,
    )
    # Every step sees all the rows, so the loss changes only if the weights do.
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(64, (8, 16))]
    arguments = TrainingArguments(
        str(folder),
        use_cpu=True,
        ddp_backend="gloo",
        fsdp="full_shard auto_wrap",
        fsdp_config={
            "use_orig_params": "false",
            "sync_module_states": "false",
            "transformer_layer_cls_to_wrap": ["LlamaDecoderLayer"],
        },
        per_device_train_batch_size=4,
        learning_rate=1e-2,
        max_steps=STEPS,
        save_steps=save_steps,
        logging_steps=1,
        disable_tqdm=True,
        report_to=[],
    )
    observer = Observer()
    observer.trainer = Trainer(
        LlamaForCausalLM(config), arguments, train_dataset=rows, callbacks=[observer]
    )
    return observer.trainer, observer.seen


def shards(trainer):
    return [each.detach().clone() for each in trainer.model_wrapped.parameters()]


def resumes_alike(folder, uninterrupted):
    trainer, seen = make_trainer(folder / "resumed", STEPS)
    # transformers 4.47 reads its own checkpoint with the default that torch 2.6 changed.
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    trainer.train(resume_from_checkpoint=str(folder / "whole" / f"checkpoint-{STEPS // 2}"))
    pairs = zip(shards(trainer), shards(uninterrupted), strict=True)
    same = torch.tensor(int(all(torch.equal(one, other) for one, other in pairs)))
    torch.distributed.all_reduce(same, torch.distributed.ReduceOp.MIN)
    return {"resumed_steps": len(seen["losses"]), "resumed_weights_equal": bool(same)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rewrite", action="store_true", help="make the call before training")
    parser.add_argument("--resume", action="store_true", help="also resume from half way")
    options = parser.parse_args()
    allow_fsdp_on_cpu()
    # Made first: an instance from before the call must run the new code.
    trainer, seen = make_trainer(options.folder / "whole", STEPS // 2 if options.resume else STEPS)
    if options.rewrite:
        from rewriter import rewrite

        rewrite(Trainer._inner_training_loop)
    try:
        trainer.train()
        seen["checkpoint"] = "saved"
        if options.resume:
            seen |= resumes_alike(options.folder, trainer)
    except KeyError as error:
        # Only rank 0 fails. It must exit, so that torchrun stops the rank that waits for it.
        if "optim_state_dict" in (f.name for f in traceback.extract_tb(error.__traceback__)):
            seen["checkpoint"] = "KeyError in FSDP.optim_state_dict"
        raise
    finally:
        if torch.distributed.get_rank() == 0:
            (options.folder / "observed.json").write_text(json.dumps(seen))
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
