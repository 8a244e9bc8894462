"""A subclass of `Trainer` for transformers 4.45.2 is upgraded to the installed 4.46.3, and trains."""

import runpy

import pytest
import torch
import transformers

from rewriter.commands import main
from tiny_llms import TOKENS, tiny

PROJECT = """\
from transformers import Trainer


class Counting(Trainer):
    steps = 0

    def training_step(self, model, inputs):
        self.steps += 1
        return super().training_step(model, inputs)

    def compute_loss(self, model, inputs, return_outputs=False):
        self.last_loss = super().compute_loss(model, inputs, return_outputs)
        return self.last_loss
"""


def trained(trainer_class, folder):
    arguments = transformers.TrainingArguments(
        str(folder), max_steps=2, use_cpu=True, report_to=[], save_strategy="no", disable_tqdm=True
    )
    rows = [{"input_ids": row, "labels": row} for row in TOKENS]
    trainer = trainer_class(tiny("llama"), arguments, train_dataset=rows)
    trainer.train()
    return trainer


def test_it_trains_as_stock_does(tmp_path, wheels):
    assert transformers.__version__ == "4.46.3"
    path = tmp_path / "counting.py"
    path.write_text(PROJECT)
    with pytest.raises(TypeError, match="training_step"):
        trained(runpy.run_path(str(path))["Counting"], tmp_path)

    releases = ["--baseline=transformers==4.45.2", "--release=transformers==4.46.3"]
    assert main(["upgrade", str(path), *releases, "--write"]) == 0

    mended = trained(runpy.run_path(str(path))["Counting"], tmp_path)
    stock = trained(transformers.Trainer, tmp_path)
    assert mended.steps == 2
    torch.testing.assert_close(mended.model.state_dict(), stock.model.state_dict(), rtol=0, atol=0)
