"""What some configurations need beyond the rules of `lm_tiny`, or what the sweep should see at work."""

from lm_inputs import IMAGE_TOKEN, LENGTH
from lm_tiny import VOCABULARY

_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16}
_VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_KOSMOS = {"embed_dim": 32, "layers": 2, "attention_heads": 2}

_CAUSAL = {
    "BambaForCausalLM": _MAMBA | {"z_loss_coefficient": 0.1},
    "BltForCausalLM": {"encoder_hash_byte_group_vocab": 16},
    "CohereCompassForCausalLM": {
        "rope_parameters": {
            "full_attention": {
                "rope_type": "default",
                "rope_theta": 1e4,
                "mrope_section": [4, 2, 2],
            }
        },
    },
    "DbrxForCausalLM": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8},
        "ffn_config": {"ffn_hidden_size": 32, "hidden_size": 32},
    },
    "DeepseekV2ForCausalLM": {"num_experts_per_tok": 2},
    "Dots1ForCausalLM": {"n_routed_experts": 4, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "FalconH1ForCausalLM": {"mamba_n_heads": 2, "mamba_d_head": 16, "lm_head_multiplier": 0.5},
    "GitForCausalLM": {"vision_config": _VISION | {"image_size": 16, "patch_size": 16}},
    "GPTNeoForCausalLM": {"attention_types": [[["global", "local"], 1]]},
    "GraniteMoeHybridForCausalLM": _MAMBA,
    "HunYuanDenseV1ForCausalLM": {"head_dim": 16},
    "HunYuanMoEV1ForCausalLM": {"head_dim": 16},
    "Kolibri1_1ForCausalLM": {"index_num_heads": 1},
    "Kosmos2TextForCausalLM": _KOSMOS,
    "Kosmos2_5TextForCausalLM": _KOSMOS,
    "Lfm2MoeForCausalLM": {"layer_types": ["conv", "full_attention"]},
    "LongcatFlashForCausalLM": {"head_dim": 8, "zero_expert_num": 2},
    "Mamba2ForCausalLM": {"num_heads": 4},
    "MiMoV2FlashForCausalLM": {"num_attention_heads": 4, "head_dim": 24},
    "MinistralForCausalLM": {"head_dim": 16},
    "NemotronForCausalLM": {"num_key_value_heads": 2},
    "Phi4MultimodalForCausalLM": {
        "vision_config": _VISION,
        "audio_config": {
            "hidden_size": 32,
            "intermediate_size": 32,
            "num_blocks": 1,
            "num_attention_heads": 2,
            "ext_pw_out_channel": 32,
            "depthwise_separable_out_channel": 32,
            "nemo_conv_channels": 32,
        },
    },
    "ReformerModelWithLMHead": {
        "axial_pos_embds": False,
        "attn_layers": ["local"],
        "local_attn_chunk_length": 67,
        "hidden_dropout_prob": 0.0,  # It seeds its dropout by itself.
        "local_attention_probs_dropout_prob": 0.0,
    },
    "XmodForCausalLM": {"default_language": "en_XX"},
    "ZambaForCausalLM": {
        "attention_hidden_size": 64,
        "attention_head_dim": 32,
        "layers_block_type": ["hybrid", "hybrid"],
        "use_mamba_kernels": False,
    },
    "Zamba2ForCausalLM": {"layers_block_type": ["mamba", "hybrid"], "use_mamba_kernels": False},
}

_SMALL_IMAGE = {"image_size": 32, "patch_size": 16}
_BLIP2 = {"vision_config": _SMALL_IMAGE, "num_query_tokens": 2, "image_token_index": IMAGE_TOKEN}
# Under its name in transformers 4, which 5 takes too.
_ROTARY_SECTIONS = {"rope_scaling": {"rope_type": "default", "mrope_section": [4, 2, 2]}}
_MOLMO = {"adapter_config": {"vision_feature_layer": [1, 0]}}
_OTHERS = {
    "Apertus1p5ForConditionalGeneration": {
        "vision_config": {"codebook_size": 16},
        "audio_config": {"codebook_size": 16, "codebook_dim": 32},
        "image_token_offset": 900,
        "audio_token_offset": 916,
    },
    "BeitForMaskedImageModeling": {"use_mask_token": True},
    "Blip2ForConditionalGeneration": _BLIP2,
    "Blip2Model": _BLIP2,
    # It has a head of attention for each 64 numbers.
    "BridgeTowerForMaskedLM": {"vision_config": _SMALL_IMAGE | {"hidden_size": 64}},
    "ChameleonForConditionalGeneration": {"vocabulary_map": {"<image>": IMAGE_TOKEN}},
    "CohereAsrV2ForConditionalGeneration": {
        "alignment_head_config": {"word_timestamp_layer": 0, "word_boundary_layer": 1}
    },
    "CohereCompassForConditionalGeneration": {"text_config": _CAUSAL["CohereCompassForCausalLM"]},
    "CsmForConditionalGeneration": {
        "num_codebooks": 2,
        "depth_decoder_config": {"num_codebooks": 2},
    },
    "DeepseekOcr2ForConditionalGeneration": {
        "text_config": {"mlp_layer_types": ["dense", "sparse"], "num_experts_per_tok": 2}
    },
    "DiaForConditionalGeneration": {"decoder_config": {"num_channels": 2}, "delay_pattern": [0, 1]},
    "Dots3NoteForConditionalGeneration": {"vision_config": {"pyramid_num_routed": [-1, 4]}},
    "Emu3ForConditionalGeneration": {"vocabulary_map": {"<image>": IMAGE_TOKEN}},
    "Ernie4_5_VLMoeForConditionalGeneration": {
        "text_config": {
            "moe_intermediate_size": [32, 32],
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1e4,
                "mrope_section": [3, 3, 2],
            },
        }
    },
    "EsmForMaskedLM": {"vocab_size": VOCABULARY, "pad_token_id": 0},
    "Florence2ForConditionalGeneration": {
        "vision_config": {"embed_dim": [32] * 4, "depths": [1] * 4}
    },
    "FunAsrNanoForConditionalGeneration": {"adaptor_config": {"intermediate_size": 8}},
    # Its projector has a head of attention for each 64 numbers.
    "Granite4VisionForConditionalGeneration": {
        "vision_config": {"hidden_size": 64},
        "qformer_config": {"hidden_size": 64, "encoder_hidden_size": 64},
        "deepstack_layer_map": [[-1, 0]],
        "downsample_rate": "1/1",
    },
    "HunYuanVLForConditionalGeneration": {"text_config": {"head_dim": 16}},
    # Its first token is no word, and has no logit.
    "ImageGPTForCausalImageModeling": {"vocab_size": VOCABULARY + 1},
    "InklingForConditionalGeneration": {"vision_config": {"patch_size": 2}},
    "InstructBlipForConditionalGeneration": _BLIP2,
    "InstructBlipVideoForConditionalGeneration": _BLIP2 | {"video_token_index": IMAGE_TOKEN},
    "Kosmos2_5ForConditionalGeneration": {"text_config": _KOSMOS, "latent_query_num": 2},
    "Kosmos2ForConditionalGeneration": {"text_config": _KOSMOS, "latent_query_num": 2},
    "KyutaiSpeechToTextForConditionalGeneration": {"audio_pad_token_id": 0, "num_codebooks": 2},
    "LlavaForConditionalGeneration": {
        "vision_config": _SMALL_IMAGE,
        "image_seq_length": 4,
        "image_token_index": IMAGE_TOKEN,
    },
    "MllamaForConditionalGeneration": {"text_config": {"rope_scaling": {"rope_type": "default"}}},
    "Molmo2ForConditionalGeneration": _MOLMO,
    "Molmo3ForConditionalGeneration": _MOLMO,
    "MoonshineStreamingForConditionalGeneration": {"num_key_value_heads": 2},
    "MuseSparkForConditionalGeneration": {
        "audio_config": {"patch_sizes": [4, 4], "hidden_sizes": [32, 32], "depths": [1, 1]}
    },
    "Nemotron3_5TranscribeForConditionalGeneration": {
        "word_timestamp_config": {"blank_token_id": 0}
    },
    "NemotronH_Omni_Reasoning_V3": {"vision_config": {"video_temporal_patch_size": 2}},
    "PaddleOCRVLForConditionalGeneration": {"text_config": _ROTARY_SECTIONS},
    # It has logits for each place that it could be given.
    "PerceiverForMaskedLM": {"max_position_embeddings": LENGTH},
    "Pix2StructTextModel": {"initializer_range": 0.02},
    "Qwen2VLForConditionalGeneration": {
        "image_token_id": IMAGE_TOKEN,
        "video_token_id": 3,  # transformers 4.47 has no default for these two.
        "vision_start_token_id": 2,
    },
    "Qwen3OmniMoeTalkerForConditionalGeneration": {
        "text_config": _ROTARY_SECTIONS | {"shared_expert_intermediate_size": 32},
        "spatial_merge_size": 2,
        "vocab_size": VOCABULARY,
    },
    "Qwen3OmniMoeThinkerForConditionalGeneration": {"text_config": _ROTARY_SECTIONS},
    "ReformerForMaskedLM": _CAUSAL["ReformerModelWithLMHead"],
    # With small weights, it predicts the shortest duration for each character.
    "SeamlessM4Tv2TextToUnitForConditionalGeneration": {"initializer_range": 0.002},
    "Step3p7ForConditionalGeneration": {"text_config": {"sliding_window": 16}},
    "ViltForMaskedLM": {"max_position_embeddings": LENGTH},
    "XmodForMaskedLM": _CAUSAL["XmodForCausalLM"],
}

SETTINGS = _CAUSAL | _OTHERS
