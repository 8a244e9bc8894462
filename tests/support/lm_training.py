"""Runs `Trainer` or `SFTTrainer` with and without `lm-low-memory`, and compares all that it shows."""

import os
import tempfile
from contextlib import contextmanager
from typing import NamedTuple

import torch
import transformers

import lm_comparison
from lm_comparison import Allocations
from rewriter import rewrite

TOKENS = lm_comparison.ROWS * lm_comparison.LENGTH
SETTINGS = {
    "use_cpu": True,
    "max_steps": 1,
    "learning_rate": 0.0,  # The evaluation is of the same weights.
    "per_device_train_batch_size": lm_comparison.ROWS,
    "per_device_eval_batch_size": lm_comparison.ROWS,
    "gradient_checkpointing": False,
    "bf16": False,
    "logging_steps": 1,
    "save_strategy": "no",
    "report_to": [],
    "disable_tqdm": True,
    "dataloader_pin_memory": False,
}


class Run(NamedTuple):
    metrics: dict
    gradients: dict
    tokens: int  # The most for which one tensor had a number for each word, in training.
    evaluated_tokens: int


def rows(count=8):
    """Each has another number of labels that count."""
    made = lm_comparison.batch(rows=count)
    for number, labels in enumerate(made["labels"]):
        labels[: 5 * number] = -100
    return [{key: values[row].tolist() for key, values in made.items()} for row in range(count)]


def trainer(folder, model=None, arguments=None, kind=transformers.Trainer, **options):
    # transformers 4 passes the precision to accelerate here, and never takes it back.
    os.environ.pop("ACCELERATE_MIXED_PRECISION", None)
    settings = transformers.TrainingArguments(folder, **SETTINGS | options)
    data = {"train_dataset": rows(), "eval_dataset": rows(4)} | (arguments or {})
    return kind((model or lm_comparison.tiny)(), settings, **data)


def run(make=trainer, **case):
    """One step of training, and then an evaluation."""
    gradients = {}

    class KeepGradients(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, *_, model, **__):
            named = model.named_parameters()
            gradients.update({n: p.grad.double() for n, p in named if p.grad is not None})

    with tempfile.TemporaryDirectory() as folder:
        made = make(folder, **case)
        made.remove_callback(transformers.PrinterCallback)
        made.add_callback(KeepGradients)
        with Allocations() as training:
            made.train()
        with Allocations() as evaluation:
            made.evaluate()
    metrics = {key: value for entry in made.state.log_history for key, value in entry.items()}
    metrics = {k: v for k, v in metrics.items() if not k.endswith(("runtime", "per_second"))}
    return Run(metrics, gradients, training.tokens, evaluation.tokens)


@contextmanager
def rewritten():
    """Llama and `Trainer`. `rewrite` by name would import every model."""
    with (
        rewrite(transformers.LlamaForCausalLM.forward, "lm-low-memory"),
        rewrite(transformers.Trainer.training_step, "lm-low-memory"),
        rewrite(transformers.Trainer.prediction_step, "lm-low-memory"),
    ):
        yield


def both(**case):
    stock = run(**case)
    with rewritten():
        return stock, run(**case)


def with_decoder_inputs(rows):
    """A collator for an encoder-decoder, which cannot make its inputs from labels that it lacks."""
    batch = transformers.default_data_collator(rows)
    return batch | {"decoder_input_ids": batch["input_ids"].roll(1, 1)}


def checksum(prediction):
    logits = torch.as_tensor(prediction.predictions)
    return {"checksum": logits.double().sin().mean().item()}
