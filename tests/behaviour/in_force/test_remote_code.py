"""A model that brings its own code, loaded with `trust_remote_code=True`."""

import json
import sys

MODELING = """
import torch
from transformers import PretrainedConfig, PreTrainedModel

class TinyConfig(PretrainedConfig):
    model_type = "tiny-remote"

class TinyAttention(torch.nn.Module):
    def forward(self, x):
        return x * 2

class TinyModel(PreTrainedModel):
    config_class = TinyConfig

    def __init__(self, config):
        super().__init__(config)
        self.scale = torch.nn.Parameter(torch.ones(1))
        self.attention = TinyAttention()
        self.post_init()

    def forward(self, x):
        return self.attention(x * self.scale)
"""
SAVE = """
from modeling_tiny import TinyConfig, TinyModel
TinyConfig.register_for_auto_class()
TinyModel.register_for_auto_class("AutoModel")
TinyModel(TinyConfig()).save_pretrained("7b-tiny")
"""
PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="transformers_modules.**.modeling_*:*Attention.forward", edits=[replace("2", "3")])
"""
LOAD = """
import json, torch, transformers, rewriter
model = transformers.AutoModel.from_pretrained("7b-tiny", trust_remote_code=True)
print(json.dumps([model(torch.ones(1)).item(), [each.outcome for each in rewriter.status()]]))
"""


def test_a_scheduled_rewrite_runs(toy, tmp_path):
    options = {
        "env": {"HF_MODULES_CACHE": str(tmp_path / "modules"), "PYTHONDONTWRITEBYTECODE": ""}
    }
    source = toy.write("modeling_tiny", MODELING)
    toy.script(SAVE, **options)
    source.unlink()
    patches = toy.write("patches", PATCHES)
    assert json.loads(toy.script(LOAD, **options)) == [2, []]
    scheduled = toy.python(
        "-c", f"import patches, rewriter; rewriter.schedule(patches.fix){LOAD}", **options
    )
    launched = toy.command("run", patches, "--", sys.executable, "-c", LOAD, **options)
    for done in (scheduled, launched):
        assert json.loads(done.stdout) == [3, ["applied"]], done.stderr
        assert "fix " not in done.stderr
