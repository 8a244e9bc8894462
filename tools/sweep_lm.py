"""Compares each installed causal language model with itself under `lm-low-memory`.

    .envs/newest/bin/python tools/sweep_lm.py [CLASS...]

A class is built tiny from its configuration, and trained for one step in fp32.
"""

import importlib
import json
import logging
import subprocess
import sys
import traceback
import warnings
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import torch
import transformers

import lm_comparison
from rewriter import rewrite

NAME = "lm-low-memory"
MOST_PARAMETERS = 30_000_000
MOST_STOCK_SHARE = 0.05


class Grade(StrEnum):
    SAVES = "saves"  # The same results, without the logits of most tokens.
    STOCK = "stock"  # The same results, and no saving.
    WRONG = "wrong"
    NOT_BUILT = "not built"


@dataclass(frozen=True)
class Comparison:
    grade: Grade
    detail: str


def targets() -> list[str]:
    """The `forward` of each model that the transform edits."""
    command = [sys.executable, "-m", "rewriter", "diff", NAME, "--format=json"]
    rows = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    edited = (row["target"] for row in rows if row["outcome"] == "applies")
    return [target for target in edited if target.startswith("transformers.models.")]


def class_name(target: str) -> str:
    return target.partition(":")[2].removesuffix(".forward")


def tiny(model_class: type) -> torch.nn.Module:
    """A new model. Each run gets its own, since a call may change it."""
    settings = lm_comparison.SETTINGS.get(model_class.__name__, {})
    return lm_comparison.tiny(model_class, **settings)


def inputs_for(model_class: type) -> dict[str, object]:
    inputs = lm_comparison.batch() | {"use_cache": False}
    if model_class.__name__ == "GitForCausalLM":
        inputs["pixel_values"] = torch.ones(lm_comparison.ROWS, 3, 16, 16)
    return inputs


def compare(target: str) -> Comparison:
    module = target.partition(":")[0]
    try:
        model_class = getattr(importlib.import_module(module), class_name(target))
        with torch.device("meta"):
            size = sum(parameter.numel() for parameter in tiny(model_class).parameters())
        if size > MOST_PARAMETERS:
            return Comparison(Grade.NOT_BUILT, f"it still has {size:,} parameters")
        inputs = inputs_for(model_class)
        stock = lm_comparison.run(tiny(model_class), inputs)
        if not stock.loss.isfinite():
            return Comparison(Grade.NOT_BUILT, "stock's loss is not finite")
    except Exception as error:
        return Comparison(
            Grade.NOT_BUILT, f"{type(error).__name__}: {str(error)[:150]!r}{_where(error)}"
        )
    with rewrite(model_class.forward, NAME):
        try:
            ours = lm_comparison.run(tiny(model_class), inputs)
        except Exception as error:
            return Comparison(Grade.WRONG, f"{type(error).__name__}: {error}")
    return grade_runs(stock=stock, ours=ours, tokens=inputs["labels"].numel())


def _where(error: Exception) -> str:
    """The innermost line of transformers on an error's way."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "transformers" in frame.filename]
    return f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""


def grade_runs(*, stock: lm_comparison.Run, ours: lm_comparison.Run, tokens: int) -> Comparison:
    if differences := lm_comparison.differences(ours, stock):
        return Comparison(Grade.WRONG, "; ".join(differences))
    if stock.tokens < tokens:
        return Comparison(Grade.NOT_BUILT, "its vocabulary is of another size")
    grade = Grade.SAVES if ours.tokens < tokens / 2 else Grade.STOCK
    return Comparison(grade, f"logits for {ours.tokens} of {stock.tokens} tokens")


def main(names: list[str]) -> int:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(logging.CRITICAL)
    counts: Counter[str] = Counter()
    for target in targets():
        if names and class_name(target) not in names:
            continue
        comparison = compare(target)
        counts[comparison.grade.value] += 1
        if comparison.grade != Grade.SAVES:
            function = target.partition(":")[2]
            print(f"{function}: {comparison.grade}: {comparison.detail}", flush=True)
    print(f"transformers {transformers.__version__}: {dict(counts)}")
    right = counts[Grade.SAVES] + counts[Grade.STOCK]
    if counts[Grade.WRONG] or counts[Grade.STOCK] > MOST_STOCK_SHARE * right:
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
