"""Compares each installed model that `lm-low-memory` edits with its stock self.

    .envs/newest/bin/python tools/sweep_lm.py [CLASS...]

A class is built tiny from its configuration, and trained for one step in fp32. Those that do not
save, or that log a warning, are listed. Causal language models are counted apart from the others:
image-text, sequence-to-sequence, speech and masked-language models.

The exit status is 1 if a class is wrong, if under 85% of the others are built, or if too few of
the built classes save: under 95% of the causal ones, or under 90% of the others.

To build one more class, see `lm_tiny.py`, `lm_settings.py` and `lm_inputs.py` in `tests/support`.
"""

import importlib
import json
import logging
import subprocess
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from logging.handlers import BufferingHandler
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

import lm_comparison
import lm_inputs
import lm_settings
from rewriter import rewrite

NAME = "lm-low-memory"
MOST_PARAMETERS = 30_000_000
LEAST_BUILT_PERCENT_OF_OTHERS = 85
LEAST_SAVING_PERCENT_OF_OTHERS = 90
LEAST_SAVING_PERCENT_OF_CAUSAL = 95
# These are not edited. They save by handing their labels to the model in this attribute, which is.
INNER_MODELS = {
    "BlipForConditionalGeneration": "text_decoder",
    "Kosmos2ForConditionalGeneration": "text_model",
    "Kosmos2_5ForConditionalGeneration": "text_model",
    "Pix2StructForConditionalGeneration": "decoder",
}


class Grade(StrEnum):
    SAVES = "saves"  # The same results, without the logits of most tokens.
    STOCK = "stock"  # The same results, and no saving.
    WRONG = "wrong"
    NOT_BUILT = "not built"


@dataclass(frozen=True)
class Comparison:
    grade: Grade
    detail: str
    warnings: tuple[str, ...] = ()  # What the rewritten run has logged to `rewriter`.


@dataclass
class Counts:
    classes: int = 0
    built: int = 0
    wrong: int = 0
    saving: int = 0

    def add(self, grade: Grade) -> None:
        self.classes += 1
        if grade != Grade.NOT_BUILT:
            self.built += 1
        if grade == Grade.WRONG:
            self.wrong += 1
        if grade == Grade.SAVES:
            self.saving += 1

    def __str__(self) -> str:
        return (
            f"{self.classes} classes, {self.built} built, {self.wrong} wrong, {self.saving} saving"
        )


def targets() -> list[str]:
    """The `forward` of each model that the transform edits, itself or in an inner model."""
    command = [sys.executable, "-m", "rewriter", "diff", NAME, "--format=json"]
    rows = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    models = [row for row in rows if row["target"].startswith("transformers.models.")]
    return [
        row["target"]
        for row in models
        if row["outcome"] == "applies" or class_name(row["target"]) in INNER_MODELS
    ]


def class_name(target: str) -> str:
    return target.partition(":")[2].removesuffix(".forward")


def is_causal(target: str) -> bool:
    name = class_name(target)
    if name.endswith(("ForCausalLM", "LMHeadModel")):
        return True
    return name in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.values()


def tiny(model_class: type) -> torch.nn.Module:
    """A new model. Each run gets its own, since a call may change it."""
    settings = lm_settings.SETTINGS.get(model_class.__name__, {})
    return lm_comparison.tiny(model_class, **settings)


def compare(target: str) -> Comparison:
    module = target.partition(":")[0]
    try:
        model_class = getattr(importlib.import_module(module), class_name(target))
        with torch.device("meta"):
            outline = tiny(model_class)
        size = sum(parameter.numel() for parameter in outline.parameters())
        if size > MOST_PARAMETERS:
            return Comparison(Grade.NOT_BUILT, f"it still has {size:,} parameters")
        stock = _train(model_class)
        if not stock.loss.isfinite():
            return Comparison(Grade.NOT_BUILT, "stock's loss is not finite")
    except Exception as error:
        return Comparison(Grade.NOT_BUILT, _describe(error))
    with rewrite(_edited_class(outline).forward, NAME), _logged_warnings() as records:
        try:
            ours = _train(model_class)
        except Exception as error:
            return Comparison(Grade.WRONG, _describe(error))
    labels = lm_inputs.inputs_for(outline)["labels"]
    tokens = labels.shape[:2].numel()  # A token of sound has a label for each of its codebooks.
    comparison = grade_runs(stock=stock, ours=ours, tokens=tokens)
    return replace(comparison, warnings=tuple(record.getMessage() for record in records))


def _train(model_class: type) -> lm_comparison.Run:
    """One step, on new inputs: some models change their labels in place."""
    model = tiny(model_class)
    return lm_comparison.run(model, lm_inputs.inputs_for(model))


def _edited_class(model: torch.nn.Module) -> type:
    name = type(model).__name__
    if name in INNER_MODELS:
        return type(getattr(model, INNER_MODELS[name]))
    return type(model)


@contextmanager
def _logged_warnings() -> Iterator[list[logging.LogRecord]]:
    """A list that fills with the warnings to the logger `rewriter`."""
    handler = BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logger = logging.getLogger("rewriter")
    logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logger.removeHandler(handler)


def _describe(error: Exception) -> str:
    """An error in one line, with the innermost line of transformers on its way."""
    message = " ".join(str(error).split())
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "transformers" in frame.filename]
    where = f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}: {message[:200]}{where}"


def grade_runs(*, stock: lm_comparison.Run, ours: lm_comparison.Run, tokens: int) -> Comparison:
    if differences := lm_comparison.differences(ours, stock):
        return Comparison(Grade.WRONG, "; ".join(differences))
    if stock.tokens < tokens:
        return Comparison(Grade.NOT_BUILT, "its vocabulary is of another size")
    grade = Grade.SAVES if ours.tokens < tokens / 2 else Grade.STOCK
    return Comparison(grade, f"logits for {ours.tokens} of {stock.tokens} tokens")


def shortfalls(*, causal: Counts, others: Counts) -> list[str]:
    """Why the sweep fails. Empty if it passes."""
    found = []
    if causal.wrong or others.wrong:
        found.append("a class is wrong")
    if 100 * others.built < LEAST_BUILT_PERCENT_OF_OTHERS * others.classes:
        found.append(f"under {LEAST_BUILT_PERCENT_OF_OTHERS}% of the others are built")
    if 100 * others.saving < LEAST_SAVING_PERCENT_OF_OTHERS * others.built:
        found.append(f"under {LEAST_SAVING_PERCENT_OF_OTHERS}% of the built others save")
    if 100 * causal.saving < LEAST_SAVING_PERCENT_OF_CAUSAL * causal.built:
        found.append(f"under {LEAST_SAVING_PERCENT_OF_CAUSAL}% of the built causal models save")
    return found


def main(names: list[str]) -> int:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(logging.CRITICAL)
    causal, others = Counts(), Counts()
    for target in targets():
        if names and class_name(target) not in names:
            continue
        comparison = compare(target)
        counts = causal if is_causal(target) else others
        counts.add(comparison.grade)
        if comparison.grade != Grade.SAVES or comparison.warnings:
            print(f"{class_name(target)}: {comparison.grade}: {comparison.detail}", flush=True)
        for warning in comparison.warnings:
            print(f"  It warns: {warning}", flush=True)
    print(f"transformers {transformers.__version__}, causal: {causal}")
    print(f"transformers {transformers.__version__}, others: {others}")
    failures = shortfalls(causal=causal, others=others)
    for failure in failures:
        print(f"Failed: {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
