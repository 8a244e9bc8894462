"""static-masks on the real transformers and trl."""

import functools
import importlib
import json
import subprocess
import sys
from unittest import mock

import numpy
import pytest
import torch
import transformers

from mask_comparison import MaskUses
from rewriter import Transform, rewrite
from rewriter.locate.installed import Installed
from rewriter.planning.planner import Planner
from rewriter_transforms.masks import TRANSFORM
from rewriter_transforms.masks import indexing as mask_indexing


@functools.cache
def reported(package):
    """Each function that `find --masks` reports, and whether it handles a site there."""
    command = [sys.executable, "-m", "rewriter", "find", "--masks", package, "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "does not parse" not in done.stderr
    functions = {}
    for site in json.loads(done.stdout):
        functions[site["target"]] = functions.get(site["target"], False) or site["handled"]
    return functions


def can_import(module):
    try:
        importlib.import_module(module)
    except Exception:  # Such as for want of torchvision or vllm.
        return False
    return True


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("package", "at_least"), [("transformers", 500), ("trl", 30)])
def test_every_function_that_find_reports(package, at_least, sample):
    assert len(reported(package)) >= at_least
    functions = dict(sample(reported(package).items(), 100))
    installed = 0
    for target, is_handled in functions.items():
        if can_import(target.partition(":")[0]):
            with rewrite(target, "static-masks") as report:
                results = report.results
            installed += 1
        else:
            aimed = Transform("aimed", target=target, edits=TRANSFORM.parts[0].edits)
            results = [each.result for each in Planner(Installed()).plan([aimed])]
        outcomes = {result.outcome for result in results}
        assert outcomes <= {"applied", "applies", "not-needed"}, results
        if is_handled:
            assert outcomes != {"not-needed"}, target
        else:
            assert any(result.notes for result in results), target
    print(f"{package}: {len(functions)} functions, {installed} of them installed")
    assert installed > len(functions) / 2


def static_path():
    # transformers takes other branches when it is told that torch.compile is at work.
    return mock.patch.object(mask_indexing, "_is_traced", mask_indexing.is_plain)


TEXT = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
AUDIO = TEXT | {
    "conv_dim": (8, 8),
    "conv_stride": (4, 4),
    "conv_kernel": (8, 8),
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
    "mask_time_prob": 0.3,
    "mask_time_length": 2,
    "mask_feature_prob": 0.3,
    "mask_feature_length": 2,
    "mask_feature_min_masks": 0,
    "layerdrop": 0,
}
VISION = TEXT | {"image_size": 8, "patch_size": 4}
GEMMA = TEXT | {"vocab_size": 50, "head_dim": 8, "num_key_value_heads": 1}


def sound():
    mask = torch.arange(400) < torch.tensor([[400], [250]])
    return {"input_values": torch.randn(2, 400), "attention_mask": mask.long()}


def words(**more):
    mask = torch.arange(8) < torch.tensor([[8], [5]])
    return {"input_ids": torch.randint(3, 30, (2, 8)), "attention_mask": mask.long(), **more}


def pictured_words():
    ids = torch.tensor([[50, 50, 50, 50, 5, 6]])
    pixels = torch.randn(1, 3, 8, 8)
    return {"input_ids": ids, "pixel_values": pixels, "token_type_ids": (ids == 50).long()}


MODELS = {
    "Wav2Vec2ForSequenceClassification": (AUDIO, sound),
    "HubertModel": (AUDIO, sound),
    "WavLMModel": (AUDIO, sound),
    "Data2VecAudioModel": (AUDIO, sound),
    "SEWModel": (AUDIO, sound),
    "UniSpeechModel": (AUDIO, sound),
    "Wav2Vec2ConformerModel": (AUDIO, sound),
    "WhisperModel": (
        {"d_model": 12, "encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 15}
        | {"apply_spec_augment": True, "mask_time_length": 2, "num_mel_bins": 8},
        lambda: {
            "input_features": torch.randn(2, 8, 30),
            "decoder_input_ids": words()["input_ids"],
        },
    ),
    "LongformerModel": (
        TEXT | {"attention_window": 4},
        lambda: words(global_attention_mask=torch.eye(2, 8).long()),
    ),
    "VisualBertModel": (
        TEXT | {"visual_embedding_dim": 4},
        lambda: words(
            visual_embeds=torch.randn(2, 2, 4),
            image_text_alignment=torch.tensor([[[0, 1], [-1, -1]]] * 2),
        ),
    ),
    "VitsModel": (
        TEXT
        | {"flow_size": 8, "spectrogram_bins": 8, "upsample_initial_channel": 16, "ffn_dim": 16}
        | {"upsample_rates": [2], "upsample_kernel_sizes": [4], "resblock_kernel_sizes": [3]}
        | {"prior_encoder_num_flows": 1, "duration_predictor_num_flows": 2, "speaking_rate": 50.0},
        words,
    ),
    "Gemma3Model": (
        {"text_config": GEMMA, "vision_config": VISION}
        | {"image_token_index": 50, "mm_tokens_per_image": 4},
        pictured_words,
    ),
    "PaliGemmaModel": (
        {"text_config": GEMMA, "vision_config": VISION | {"projection_dim": 16}}
        | {"image_token_index": 50, "projection_dim": 16, "hidden_size": 16},
        pictured_words,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_tiny_model_gives_the_same_outputs_and_gradients(name):
    settings, inputs = MODELS[name]
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**settings)).train()

    def run():
        torch.manual_seed(0)
        numpy.random.seed(0)
        with MaskUses() as uses:
            output = model(**inputs())[0]
        trained = [each for each in model.parameters() if each.requires_grad]
        gradients = torch.autograd.grad(output.square().sum(), trained, allow_unused=True)
        return (output, gradients), uses.count

    expected, stock_uses = run()
    targets = [t for t in reported("transformers") if t.startswith(f"{kind.__module__}:")]
    reports = [rewrite(target, "static-masks") for target in targets]
    try:
        with static_path():
            found, uses = run()
    finally:
        for report in reports:
            report.undo()
    assert uses < stock_uses
    torch.testing.assert_close(found, expected)
