"""A seeded sample of what `tools/sweep_lm.py` does for every model."""

import importlib
import random
from pathlib import Path

import pytest
import transformers

import lm_comparison
import lm_inputs
import shipped_goldens

TOOLS = Path(__file__).parents[3] / "tools"
SAMPLE_SIZE = 12
# The grade and the number of warnings of each class that does not save silently.
EXCEPTIONS = {
    "BarkCausalModel": ("not built", 0),  # It cannot be trained.
    "BltForCausalLM": ("stock", 0),  # A second model, which has no loss, holds its logits.
    "ChameleonForConditionalGeneration": ("stock", 1),
    "CsmForConditionalGeneration": ("stock", 0),  # Its depth decoder is left alone.
    "DiaForConditionalGeneration": ("stock", 1),
    "FastVlmForConditionalGeneration": ("not built", 0),  # It needs timm.
    "Gemma3nForConditionalGeneration": ("not built", 0),  # It needs timm.
    "HiggsAudioV2ForConditionalGeneration": ("not built", 0),  # By default it has no head for text.
    "MobileBertForMaskedLM": ("stock", 1),
    "MobileBertForPreTraining": ("stock", 1),
    "PerceiverForMaskedLM": ("stock", 1),
    "PerceptionLMForConditionalGeneration": ("not built", 0),  # It needs timm.
    "ProphetNetForConditionalGeneration": ("stock", 1),
}


@pytest.fixture(scope="module")
def sweep():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TOOLS)
        yield importlib.import_module("sweep_lm")


@pytest.fixture(scope="module")
def targets(sweep):
    with pytest.MonkeyPatch.context() as patch:
        # The golden files' tests plan the same functions, and share their plans through this cache.
        patch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
        return {sweep.class_name(target): target for target in sweep.targets()}


def assert_as_expected(sweep, target):
    name, comparison = sweep.class_name(target), sweep.compare(target)
    expected = EXCEPTIONS.get(name, ("saves", 0))
    assert (comparison.grade, len(comparison.warnings)) == expected, (name, comparison)


@pytest.mark.parametrize("is_causal", [True, False], ids=["causal", "others"])
def test_a_sample_of_all_models(sweep, targets, is_causal):
    group = sorted(target for target in targets.values() if sweep.is_causal(target) == is_causal)
    for target in random.Random(0).sample(group, SAMPLE_SIZE):
        assert_as_expected(sweep, target)


def test_a_model_that_hands_its_labels_to_an_edited_one(sweep, targets):
    assert_as_expected(sweep, targets["Pix2StructForConditionalGeneration"])


def test_a_head_whose_second_half_does_nothing(sweep, targets):
    assert_as_expected(sweep, targets["UltrabertForMaskedLM"])


def test_a_model_that_runs_stock_is_graded_so_with_its_warning(sweep, targets):
    comparison = sweep.compare(targets["MobileBertForMaskedLM"])
    assert comparison.grade == "stock"
    [warning] = comparison.warnings
    assert warning.startswith("lm-low-memory runs the stock path for MobileBertForMaskedLM")


@pytest.mark.parametrize(
    "name", ["LlavaForConditionalGeneration", "Qwen2VLForConditionalGeneration"]
)
def test_an_image_takes_part_in_the_step(sweep, targets, name):
    model = sweep.tiny(getattr(transformers, name))
    gradients = lm_comparison.run(model, lm_inputs.inputs_for(model)).gradients
    [of_patches] = [gradient for key, gradient in gradients.items() if "patch_embed" in key]
    assert of_patches.any()
    assert_as_expected(sweep, targets[name])


# Each is classes, built, wrong and saving.
@pytest.mark.parametrize(
    ("causal", "others", "expected"),
    [
        ((200, 100, 0, 95), (200, 170, 0, 153), []),
        ((100, 100, 1, 99), (100, 100, 0, 100), ["a class is wrong"]),
        ((100, 100, 0, 100), (100, 100, 1, 99), ["a class is wrong"]),
        ((100, 100, 0, 100), (100, 84, 0, 84), ["under 85% of the others are built"]),
        ((100, 100, 0, 100), (100, 100, 0, 89), ["under 90% of the built others save"]),
        ((100, 100, 0, 94), (100, 100, 0, 100), ["under 95% of the built causal models save"]),
    ],
)
def test_when_the_sweep_fails(sweep, causal, others, expected):
    assert sweep.shortfalls(causal=sweep.Counts(*causal), others=sweep.Counts(*others)) == expected
