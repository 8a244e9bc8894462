"""Trains a tiny model with trl's real `ORPOTrainer`, on XLA's CPU device or on the plain CPU.

As a script it takes a JSON object of the options of `run`, and prints what that observed.
"""

import contextlib
import importlib
import importlib.util
import inspect
import itertools
import json
import os
import random
import sys
import tempfile
import time

# Without these two, torch_xla asks a metadata server which TPU it runs on.
os.environ |= {"PJRT_DEVICE": "CPU", "TPU_SKIP_MDS_QUERY": "1"}

import datasets
import tokenizers
import torch
import transformers

from rewriter import rewrite

WORDS = [f"w{number}" for number in range(60)]
MAX_LENGTH = 64
ON_XLA = transformers.is_torch_xla_available()

datasets.disable_progress_bars()
orpo = importlib.import_module(
    "trl.experimental.orpo"
    if importlib.util.find_spec("trl.experimental")
    and importlib.util.find_spec("trl.experimental.orpo")
    else "trl"
)

if ON_XLA:
    import torch_xla.core.xla_model as xm
    import torch_xla.debug.metrics
    import torch_xla.runtime as xr

    # accelerate 0.34 calls these, which torch_xla 2.9 no longer has.
    xm.xrt_world_size = xr.world_size
    xm.get_ordinal = xr.global_ordinal
    xm.get_local_ordinal = xr.local_ordinal


def tokenizer():
    vocabulary = {word: i for i, word in enumerate(["<pad>", "<s>", "</s>", "<unk>", *WORDS])}
    model = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    model.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=model,
        model_input_names=["input_ids", "attention_mask"],
        pad_token="<pad>",
        bos_token="<s>",
        eos_token="</s>",
    )


def preferences(count):
    """Rows of varying length. A longer data set starts with the rows of a shorter one."""
    draw = random.Random(0)

    def text(longest):
        return "".join(f" {word}" for word in draw.choices(WORDS, k=draw.randint(2, longest)))

    rows = [{"prompt": text(12), "chosen": text(40), "rejected": text(40)} for _ in range(count)]
    return datasets.Dataset.from_list(rows)


def tiny_model(kind, layers):
    torch.manual_seed(0)
    if kind == "t5":
        config = transformers.T5Config(
            vocab_size=64, d_model=16, d_kv=8, d_ff=32, num_layers=layers, num_heads=2,
            dropout_rate=0.0, decoder_start_token_id=0,
        )  # fmt: skip
        return transformers.T5ForConditionalGeneration(config)
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=layers,
        num_attention_heads=4,
        pad_token_id=0,
    )
    return transformers.LlamaForCausalLM(config)


def make_trainer(folder, steps, model="llama", layers=1, dataset=None, collator=None, **config):
    settings = {
        "max_length": MAX_LENGTH,
        "max_prompt_length": 16,
        "max_completion_length": 48,
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 2,
        "max_steps": steps,
        "learning_rate": 1e-3,
        "lr_scheduler_type": "constant",
        "optim": "adamw_torch",
        "logging_steps": 1,
        "save_strategy": "no",
        "remove_unused_columns": False,
        "use_cpu": not ON_XLA,
        "bf16": False,
        "gradient_checkpointing": False,
        "dataloader_pin_memory": False,
        "disable_tqdm": True,
        "report_to": [],
    } | config
    if "max_prompt_length" not in orpo.ORPOConfig.__dataclass_fields__:
        del settings["max_prompt_length"]
    old = "tokenizer" in inspect.signature(orpo.ORPOTrainer.__init__).parameters
    trainer = orpo.ORPOTrainer(
        model=tiny_model(model, layers),
        args=orpo.ORPOConfig(str(folder), **settings),
        data_collator=collator,
        train_dataset=preferences(64) if dataset is None else dataset,
        eval_dataset=preferences(6),
        **{"tokenizer" if old else "processing_class": tokenizer()},
    )
    # In order, since XLA and the CPU shuffle differently.
    trainer._get_train_sampler = lambda *_: torch.utils.data.SequentialSampler(
        trainer.train_dataset
    )
    trainer.remove_callback(transformers.PrinterCallback)
    return trainer


def counters():
    """What XLA has done so far in this process."""
    if not ON_XLA:
        return {}
    metrics = torch_xla.debug.metrics
    names = {
        "compilations": "CompileTime",
        "executions": "ExecuteTime",
        "transfers": "TransferFromDeviceTime",
    }
    counts = {key: (metrics.metric_data(name) or [0])[0] for key, name in names.items()}
    return counts | {"nonzero": metrics.counter_value("aten::nonzero") or 0}


class Steps(transformers.TrainerCallback):
    """Counts from the start of one step to the start of the next, so that nothing falls between."""

    def __init__(self):
        self.marks = []

    def on_step_begin(self, *_, **__):
        if ON_XLA:
            xm.wait_device_ops()
        self.marks.append(counters() | {"seconds": time.perf_counter()})

    on_epoch_end = on_step_begin

    def series(self):
        return {
            key: [after[key] - before[key] for before, after in itertools.pairwise(self.marks)]
            for key in self.marks[0]
        }


def logs(trainer):
    """What has been logged, less the timings."""
    timing = ("_runtime", "_per_second", "total_flos")
    return [
        {key: value for key, value in entry.items() if not key.endswith(timing)}
        for entry in trainer.state.log_history
    ]


def train(trainer):
    """Train for less than an epoch. Gives the logs, and each step's exact loss, time and counts."""
    steps, losses, training_step = Steps(), [], trainer.training_step

    def recording(*args, **kwargs):
        losses.append(training_step(*args, **kwargs))
        return losses[-1]

    trainer.training_step = recording  # The logged loss is rounded to four places.
    trainer.add_callback(steps)
    trainer.train()
    return steps.series() | {
        "device": trainer.accelerator.device.type,
        "losses": [loss.item() for loss in losses],
        "logs": logs(trainer),
    }


def run(transforms=(), **options):
    with contextlib.ExitStack() as stack:
        for name in transforms:
            stack.enter_context(rewrite(name))
        return train(make_trainer(stack.enter_context(tempfile.TemporaryDirectory()), **options))


if __name__ == "__main__":
    print(json.dumps(run(**json.loads(sys.argv[1]))))
