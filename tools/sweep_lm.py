"""Compares each installed causal language model with itself under `lm-low-memory`.

    .envs/newest/bin/python tools/sweep_lm.py [CLASS...]

A class is built tiny from its configuration, and trained for one step in fp32.
"""

import importlib
import json
import logging
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import torch
import transformers

import lm_comparison
from rewriter import rewrite

NAME = "lm-low-memory"
MOST_PARAMETERS = 30_000_000


def targets() -> list[str]:
    command = [sys.executable, "-m", "rewriter", "diff", NAME, "--format=json"]
    rows = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    edited = (row["target"] for row in rows if row["outcome"] == "applies")
    return [target for target in edited if target.startswith("transformers.")]


def judge(target: str) -> tuple[str, str]:
    """The outcome is "saves", "stock", "wrong" or "not built"."""
    module, _, name = target.removesuffix(".forward").partition(":")
    try:
        kind = getattr(importlib.import_module(module), name)
        settings = lm_comparison.SETTINGS.get(name, {})
        with torch.device("meta"):
            size = sum(each.numel() for each in lm_comparison.tiny(kind, **settings).parameters())
        if size > MOST_PARAMETERS:
            return "not built", f"it still has {size:,} parameters"
        inputs = lm_comparison.batch() | {"use_cache": False}
        if name == "GitForCausalLM":
            inputs["pixel_values"] = torch.ones(lm_comparison.ROWS, 3, 16, 16)
        # A model for each run, since a call may change it.
        stock = lm_comparison.run(lm_comparison.tiny(kind, **settings), inputs)
        if not stock.loss.isfinite():
            return "not built", "stock's loss is not finite"
    except Exception as error:
        return "not built", f"{type(error).__name__}: {str(error)[:150]!r}"
    with rewrite(kind.forward, NAME):
        try:
            ours = lm_comparison.run(lm_comparison.tiny(kind, **settings), inputs)
        except Exception as error:
            return "wrong", f"{type(error).__name__}: {error}"
    if found := lm_comparison.differences(ours, stock):
        return "wrong", "; ".join(found)
    if stock.tokens < inputs["labels"].numel():
        return "not built", "its vocabulary is of another size"
    is_saved = ours.tokens < inputs["labels"].numel() / 2
    return "saves" if is_saved else "stock", f"logits for {ours.tokens} of {stock.tokens} tokens"


def main(names: list[str]) -> int:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(logging.CRITICAL)
    counts: Counter[str] = Counter()
    for target in targets():
        if not names or target.partition(":")[2].removesuffix(".forward") in names:
            outcome, detail = judge(target)
            counts[outcome] += 1
            if outcome != "saves":
                print(f"{target.partition(':')[2]}: {outcome}: {detail}", flush=True)
    print(f"transformers {transformers.__version__}: {dict(counts)}")
    return bool(counts["wrong"]) or counts["stock"] > 0.05 * (counts["saves"] + counts["stock"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
