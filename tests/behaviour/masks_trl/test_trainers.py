"""static-masks by name, on whichever trl is installed."""

import importlib
import subprocess
import sys
from unittest import mock

import pytest
import torch
import trl
from datasets import Dataset
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from mask_comparison import MaskUses
from rewriter import rewrite
from rewriter_transforms.masks import indexing as mask_indexing

pytestmark = pytest.mark.filterwarnings("ignore")

WORDS = ["<pad>", "<s>", "</s>", "<unk>", *"abcdefgh"]
PAIRS = {"prompt": ["a b ", "c "], "chosen": ["c d e", "f"], "rejected": ["g", "h a b c"]}
LABELLED = {"prompt": PAIRS["prompt"], "completion": PAIRS["chosen"], "label": [True, False]}


def trainer_of(name, folder):
    home = trl
    if not hasattr(trl, f"{name}Trainer"):
        home = importlib.import_module(f"trl.experimental.{name.lower()}")
    backend = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", bos_token="<s>", eos_token="</s>"
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    torch.manual_seed(0)
    model, reference = (
        LlamaForCausalLM(LlamaConfig(vocab_size=len(WORDS), num_hidden_layers=1, **sizes))
        for _ in range(2)
    )
    arguments = getattr(home, f"{name}Config")(
        output_dir=str(folder),
        per_device_train_batch_size=2,
        max_steps=2,
        logging_steps=1,
        learning_rate=0.01,
        save_strategy="no",
        report_to="none",
        use_cpu=True,
        bf16=False,
    )
    return getattr(home, f"{name}Trainer")(
        model=model,
        args=arguments,
        train_dataset=Dataset.from_dict(LABELLED if name == "KTO" else PAIRS),
        processing_class=tokenizer,
        **({"ref_model": reference} if name in ("DPO", "KTO") else {}),
    )


def train(name, folder):
    trainer = trainer_of(name, folder)
    with MaskUses() as uses:
        trainer.train()
    return trainer.state.log_history[:2], uses.count


@pytest.mark.parametrize("name", ["DPO", "KTO", "CPO"])
def test_training_logs_the_same_on_the_static_path(name, tmp_path):
    expected, stock_uses = train(name, tmp_path)
    static_path = mock.patch.object(mask_indexing, "_is_traced", mask_indexing.is_plain)
    with rewrite("static-masks") as report, static_path:
        found, uses = train(name, tmp_path)
    assert report.outcome == "applied"
    assert uses < stock_uses
    assert found == [pytest.approx(step, abs=1e-5) for step in expected]


def test_it_imports_no_other_trainer():
    script = """
import sys, rewriter
rewriter.rewrite("static-masks")
print(*{name.rpartition(".")[2] for name in sys.modules if name.startswith("trl.")})
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    trainers = {name for name in done.stdout.split() if name.endswith("_trainer")}
    assert trainers - {"base_trainer"} == {
        f"{name}_trainer" for name in ("dpo", "kto", "cpo", "orpo")
    }
