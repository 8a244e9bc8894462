"""What a tiny model is called with: tokens and labels, and an image or a sound if it needs one."""

import inspect

import torch

from lm_tiny import VOCABULARY

ROWS, LENGTH = 2, 67  # More tokens than any hidden size: no other tensor is as large as the logits.
IMAGE_TOKEN = 4  # `batch` draws none below 5.


def batch(seed=0, rows=ROWS, length=LENGTH, vocabulary=VOCABULARY):
    """The start of each row is not counted, as a prompt is not."""
    tokens = torch.randint(
        5, vocabulary, (rows, length), generator=torch.Generator().manual_seed(seed)
    )
    labels = tokens.clone()
    labels[:, :3], labels[0, :9] = -100, -100
    return {"input_ids": tokens, "labels": labels}


def inputs_for(model):
    """The arguments for a step of training. Only the model's class and configuration are read."""
    parameters = inspect.signature(model.forward).parameters
    inputs = batch()
    if "use_cache" in parameters or any(p.kind == p.VAR_KEYWORD for p in parameters.values()):
        inputs["use_cache"] = False
    for name in ("next_sentence_label", "sentence_order_label"):
        if name in parameters:  # Without the labels of its second task, it gives no loss.
            inputs[name] = torch.arange(ROWS) % 2
    if "qformer_input_ids" in parameters:
        inputs["qformer_input_ids"] = batch(seed=1, length=5)["input_ids"]
    name = type(model).__name__
    if name in _OTHER_INPUTS:
        inputs |= _OTHER_INPUTS[name](model.config)
    elif model.config.is_encoder_decoder and model.main_input_name in _ENCODER_INPUTS:
        inputs |= _ENCODER_INPUTS[model.main_input_name](model.config)
        inputs["input_ids"] = None
    if "mm_token_type_ids" in parameters:  # Some ask for it even when all tokens are text.
        inputs["mm_token_type_ids"] = (inputs["input_ids"] == IMAGE_TOKEN).int()
    return {name: value for name, value in inputs.items() if value is not None}


def _noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _setting(config, *names):
    """The first of these settings that the configuration has, or else an inner one."""
    for each in (config, *vars(config).values()):
        for name in names:
            if hasattr(each, name):
                return getattr(each, name)
    raise LookupError(f"{type(config).__name__} has none of {names}")


def _image(config):
    size = _setting(config, "image_size")
    return {"pixel_values": _noise(ROWS, 3, size, size)}


def _waveform(config):
    return {"input_values": _noise(ROWS, 8000)}


def _spectrogram(config):
    names = "num_mel_bins", "input_feat_per_channel", "feature_projection_input_dim"
    return {"input_features": _noise(ROWS, 64, _setting(config, *names))}


def _placeholders(count):
    """Tokens of which some, after the first, stand for an image's parts."""
    tokens = batch()["input_ids"]
    tokens[:, 1 : 1 + count] = IMAGE_TOKEN
    return {"input_ids": tokens}


def _image_as_patches(config):
    """One token for each patch."""
    patches_a_side = config.vision_config.image_size // config.vision_config.patch_size
    return _image(config) | _placeholders(patches_a_side**2)


def _image_as_queries(config):
    """One token for each of the queries that sum an image up."""
    return _image(config) | _placeholders(config.num_query_tokens)


def _video_as_queries(config):
    """A video of four frames, as InstructBLIP takes it."""
    frames = _image(config)["pixel_values"].unsqueeze(1).repeat(1, 4, 1, 1, 1)
    return {"pixel_values": frames} | _placeholders(4 * config.num_query_tokens)


def _image_as_grid(config):
    """Qwen's form: the patches of all images in one list. Each has 4 by 4, merged to 4 tokens."""
    vision = config.vision_config
    patch_width = 3 * vision.temporal_patch_size * vision.patch_size**2
    return _placeholders(4) | {
        "pixel_values": _noise(ROWS * 16, patch_width),
        "image_grid_thw": torch.tensor([[1, 4, 4]] * ROWS),
    }


def _image_as_latents(config):
    """Kosmos-2 is told by a mask which tokens stand for the image."""
    is_image = _placeholders(config.latent_query_num)["input_ids"] == IMAGE_TOKEN
    return {"image_embeds_position_mask": is_image.long()}


def _flattened_patches(config):
    """Each patch starts with its row and its column."""
    patches = _noise(ROWS, 4, 2 + config.vision_config.patch_embed_hidden_size)
    patches[:, :, :2] = torch.tensor([[1, 1], [1, 2], [2, 1], [2, 2]])
    return {"flattened_patches": patches}


def _kosmos2(config):
    return _image(config) | _image_as_latents(config)


def _kosmos2_5(config):
    return _flattened_patches(config) | _image_as_latents(config)


def _pix2struct(config):
    return _flattened_patches(config) | {"input_ids": None}


def _whisper(config):
    frames = 2 * config.max_source_positions
    return {"input_features": _noise(ROWS, config.num_mel_bins, frames), "input_ids": None}


def _waveform_alone(config):
    return _waveform(config) | {"input_ids": None}


def _attention_mask(config):
    return {"attention_mask": torch.ones(ROWS, LENGTH, dtype=torch.long)}


def _cache(config):
    return {"use_cache": True}


def _codebooks(count):
    """Sound as tokens: at each place, one from each of several codebooks."""
    return torch.stack([batch(seed)["input_ids"] for seed in range(count)], dim=-1)


def _csm(config):
    tokens = _codebooks(config.num_codebooks)
    return {"input_ids": tokens, "labels": tokens.clone()}


def _kyutai(config):
    """The text's token comes before those of the sound."""
    return {"input_ids": _codebooks(1 + config.num_codebooks)}


def _dia(config):
    """Each channel of the sound has a row of labels of its own."""
    channels = config.decoder_config.num_channels
    labels = batch(rows=ROWS * channels)["labels"]
    return {"decoder_input_ids": _codebooks(channels), "labels": labels}


def _embeddings(config):
    return {
        "inputs_embeds": _noise(ROWS, LENGTH, _setting(config, "hidden_size")),
        "input_ids": None,
    }


def _embeddings_and_characters(config):
    """Each token is spelled with one character, which is spoken as one unit."""
    return _embeddings(config) | {
        "char_input_ids": batch()["input_ids"],
        "char_count_per_id": torch.ones(ROWS, LENGTH, dtype=torch.long),
    }


def _idefics(config):
    images = _image(config)["pixel_values"].unsqueeze(1)
    return {"pixel_values": images, "image_attention_mask": torch.ones(ROWS, LENGTH, 1)}


def _lxmert(config):
    return {
        "visual_feats": _noise(ROWS, 4, config.visual_feat_dim),
        "visual_pos": _noise(ROWS, 4, config.visual_pos_dim),
    }


def _visual_bert(config):
    """The last four labels are those of the image's regions."""
    return {
        "input_ids": batch()["input_ids"][:, :-4],
        "attention_mask": torch.ones(ROWS, LENGTH - 4),
        "visual_embeds": _noise(ROWS, 4, config.visual_embedding_dim),
        "visual_attention_mask": torch.ones(ROWS, 4),
    }


def _udop(config):
    return _image(config) | {"bbox": torch.zeros(ROWS, LENGTH, 4)}


def _beit(config):
    """Its words are those of an image, and it has a label for each masked patch."""
    patches = (config.image_size // config.patch_size) ** 2
    is_masked = (torch.arange(patches) < LENGTH).repeat(ROWS, 1)
    labels = batch()["labels"].flatten()
    return _image(config) | {"bool_masked_pos": is_masked, "labels": labels, "input_ids": None}


def _voxtral_realtime(config):
    """Each token has its own stretch of the sound."""
    frames = LENGTH * config.audio_length_per_tok
    return {"input_features": _noise(ROWS, config.audio_config.num_mel_bins, frames)}


# By the `main_input_name` of an encoder and decoder. The labels give the decoder its tokens.
_ENCODER_INPUTS = {
    "input_features": _spectrogram,
    "input_values": _waveform,
    "pixel_values": _image,
}
# Each gives what its class needs beyond `batch`. A value of None takes an input away.
_OTHER_INPUTS = {
    "BeitForMaskedImageModeling": _beit,
    "Blip2ForConditionalGeneration": _image_as_queries,
    "Blip2Model": _image_as_queries,
    "BlipForConditionalGeneration": _image,
    "BridgeTowerForMaskedLM": _image,
    "CsmForConditionalGeneration": _csm,
    "DiaForConditionalGeneration": _dia,
    "GitForCausalLM": _image,
    "Glm4vForConditionalGeneration": _attention_mask,  # transformers 4.57 fails without one.
    "Glm4vMoeForConditionalGeneration": _attention_mask,
    "IdeficsForVisionText2Text": _idefics,
    "ImageGPTForCausalImageModeling": _cache,  # transformers 4.57 fails without one.
    "InstructBlipForConditionalGeneration": _image_as_queries,
    "InstructBlipVideoForConditionalGeneration": _video_as_queries,
    "Kosmos2_5ForConditionalGeneration": _kosmos2_5,
    "Kosmos2ForConditionalGeneration": _kosmos2,
    "KyutaiSpeechToTextForConditionalGeneration": _kyutai,
    "LlavaForConditionalGeneration": _image_as_patches,
    "LxmertForPreTraining": _lxmert,
    "Pix2StructForConditionalGeneration": _pix2struct,
    "PPFormulaNetForConditionalGeneration": _image,
    "Qwen2VLForConditionalGeneration": _image_as_grid,
    "Qwen3OmniMoeTalkerForConditionalGeneration": _embeddings,
    "SeamlessM4TTextToUnitForConditionalGeneration": _embeddings,
    "SeamlessM4Tv2TextToUnitForConditionalGeneration": _embeddings_and_characters,
    "SpeechEncoderDecoderModel": _waveform_alone,
    "UdopForConditionalGeneration": _udop,
    "ViltForMaskedLM": _image,
    "VisualBertForPreTraining": _visual_bert,
    "VoxtralRealtimeForConditionalGeneration": _voxtral_realtime,
    "WhisperForConditionalGeneration": _whisper,
}
