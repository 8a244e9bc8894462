"""Trains a tiny model with trl's real `ORPOTrainer`, on XLA's CPU device or on the plain CPU.

Each argument of the script is a JSON object of options for `run`. It prints what each observed.
"""

import contextlib
import importlib.metadata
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
from packaging.version import Version

from rewriter import rewrite

WORDS = [f"w{number}" for number in range(60)]
MAX_LENGTH = 64
ROPE_BOUND = 44  # Some batches are shorter, and some longer.
ROWS = 160
TRL = Version(importlib.metadata.version("trl")).release
HAS_XLA = importlib.util.find_spec("torch_xla") is not None
ON_XLA = transformers.is_torch_xla_available()  # Not under USE_TORCH_XLA=0.

datasets.disable_progress_bars()
orpo = importlib.import_module("trl.experimental.orpo" if TRL >= (0, 26) else "trl")

if HAS_XLA:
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
    if kind == "longrope":
        factors = {"short_factor": [1.0] * 4, "long_factor": [9.0] * 4}
        config = transformers.Phi3Config(
            vocab_size=64, hidden_size=32, intermediate_size=64, num_hidden_layers=layers,
            num_attention_heads=4, pad_token_id=0, initializer_range=0.5,
            original_max_position_embeddings=ROPE_BOUND, rope_scaling={"type": "longrope"} | factors,
        )  # fmt: skip
        return transformers.Phi3ForCausalLM(config)
    dynamic = {
        "rope_scaling": {"rope_type": "dynamic", "factor": 8.0},
        "max_position_embeddings": ROPE_BOUND,
        "initializer_range": 0.5,
    }
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=layers,
        num_attention_heads=4,
        pad_token_id=0,
        **dynamic if kind == "dynamic" else {},
    )
    made = transformers.LlamaForCausalLM(config)
    if kind == "dynamic" and ON_XLA:  # transformers 4.44 leaves this behind on the host.
        rotary = made.model.rotary_emb
        rotary.original_inv_freq = rotary.original_inv_freq.to(torch_xla.device())
    return made


def make_trainer(folder, steps, model="llama", layers=1, dataset=None, **config):
    """`dataset` is the path of a saved one. Other options go to `ORPOConfig`."""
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
        train_dataset=datasets.load_from_disk(dataset) if dataset else preferences(ROWS),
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
    if not HAS_XLA:
        return {}
    metrics = torch_xla.debug.metrics
    names = {
        "compilations": "CompileTime",
        "executions": "ExecuteTime",
        "transfers": "TransferFromDeviceTime",
    }
    counts = {key: (metrics.metric_data(name) or [0])[0] for key, name in names.items()}
    events = {"nonzero": "aten::nonzero", "marks": "MarkStep"}
    return counts | {key: metrics.counter_value(name) or 0 for key, name in events.items()}


class Steps(transformers.TrainerCallback):
    """Counts from the start of one step to the start of the next, so that nothing falls between."""

    def __init__(self):
        self.readings = []

    def on_step_begin(self, *_, **__):
        if ON_XLA:
            xm.wait_device_ops()
        self.readings.append(counters() | {"seconds": time.perf_counter()})

    on_epoch_end = on_step_begin

    def series(self):
        return {
            key: [after[key] - before[key] for before, after in itertools.pairwise(self.readings)]
            for key in self.readings[0]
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
    steps, batches, losses, training_step = Steps(), [], [], trainer.training_step

    def recording(model, batch, *args):
        batches.append({key: rows for key, rows in batch.items() if torch.is_tensor(rows)})
        losses.append(training_step(model, batch, *args))
        return losses[-1]

    trainer.training_step = recording  # The logged loss is rounded to four places.
    trainer.add_callback(steps)
    trainer.train()
    return steps.series() | {
        "device": trainer.accelerator.device.type,
        "collator": type(trainer.data_collator).__name__,
        "cache": trainer.train_dataset.cache_files[:1],  # The tokenized rows; a filter's follows.
        "batches": [{key: rows.tolist() for key, rows in batch.items()} for batch in batches],
        "losses": [loss.item() for loss in losses],
        "logs": logs(trainer),
    }


def evaluate(trainer):
    """With `compute_metrics`, so that `prediction_step` reads the metrics too."""
    trainer.compute_metrics = lambda outputs: {"prediction": float(outputs.predictions.mean())}
    trainer.evaluate()
    return logs(trainer)[-1]


def run(transforms=(), evaluated=False, **options):
    with contextlib.ExitStack() as stack:
        for name in transforms:
            stack.enter_context(rewrite(name))
        trainer = make_trainer(stack.enter_context(tempfile.TemporaryDirectory()), **options)
        observed = train(trainer)
        return observed | {"evaluation": evaluate(trainer)} if evaluated else observed


if __name__ == "__main__":
    print(json.dumps([run(**json.loads(options)) for options in sys.argv[1:]]))
