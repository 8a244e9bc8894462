"""A real trainer of trl on a tiny model, built the same way on every trl release from 0.15.2."""

import dataclasses
import importlib
import importlib.util
import os
import random

import datasets
import huggingface_hub.constants
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers
from trl import DPOConfig

OPTIONS = {field.name for field in dataclasses.fields(DPOConfig)}
HIDDEN_SIZE = 32
_WORDS = [f"w{number}" for number in range(200)]

datasets.disable_progress_bars()
huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # trl reports each trainer it makes.


def tokenizer():
    vocabulary = {word: number for number, word in enumerate(["<pad>", "<eos>", *_WORDS])}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<pad>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=words,
        pad_token="<pad>",
        eos_token="<eos>",
        model_input_names=["input_ids", "attention_mask"],
    )


def model(seed, vocabulary, architecture="llama", **settings):
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=vocabulary,
        hidden_size=HIDDEN_SIZE,
        num_hidden_layers=2,
        num_attention_heads=2,
        pad_token_id=0,
        eos_token_id=1,
        **{"intermediate_size": 64, "num_key_value_heads": 2} | settings,
    )
    kind = "AutoModelForSeq2SeqLM" if config.is_encoder_decoder else "AutoModelForCausalLM"
    torch.manual_seed(seed)
    return getattr(transformers, kind).from_config(config)


def pairs(count, prompt, completion):
    """Preference pairs. `prompt` and `completion` are the ranges of their numbers of words."""
    chance = random.Random(0)

    def text(lengths):
        return "".join(f" {word}" for word in chance.choices(_WORDS, k=chance.choice(lengths)))

    return datasets.Dataset.from_list(
        [
            {"prompt": text(prompt), "chosen": text(completion), "rejected": text(completion)}
            for _ in range(count)
        ]
    )


def classes(method):
    """The trainer and its configuration. Some have moved to `trl.experimental`, and one back."""
    places = f"trl.experimental.{method.lower()}", "trl"
    is_there = method not in ("DPO", "SFT") and importlib.util.find_spec(places[0])
    if is_there and not importlib.util.find_spec(f"{places[0]}.{method.lower()}_trainer"):
        is_there = False
    module = importlib.import_module(places[not is_there])
    return getattr(module, f"{method}Trainer"), getattr(module, f"{method}Config")


def trainer(folder, policy, reference, rows, *, options, method="DPO", **arguments):
    # transformers 4 passes the precision to accelerate here, and never takes it back.
    os.environ.pop("ACCELERATE_MIXED_PRECISION", None)
    defaults = {
        "use_cpu": True,
        "bf16": True,
        "max_length": None,
        "per_device_train_batch_size": 2,
        "per_device_eval_batch_size": 2,
        "gradient_checkpointing": False,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": [],
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
    }
    kind, config = classes(method)
    if method not in ("DPO", "SFT"):
        defaults |= {"max_length": 10_000, "remove_unused_columns": False}
        if hasattr(config, "max_prompt_length"):
            defaults["max_prompt_length"] = 100
    made = kind(
        policy,
        *[reference] * (method in ("DPO", "KTO")),
        args=config(str(folder), **defaults | options),
        train_dataset=rows,
        processing_class=tokenizer(),
        **arguments,
    )
    made.remove_callback(transformers.PrinterCallback)
    return made
