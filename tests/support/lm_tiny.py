"""Builds a model of transformers tiny, by rules that hold for most configurations."""

import dataclasses
import inspect

import torch
import transformers

VOCABULARY = 1009  # A prime, so that no other tensor is as wide as the logits.
_SMALL = {
    32: "hidden_size d_model n_embd embedding_size embedding_dim emb_dim d_embed word_embed_proj_dim "
    "intermediate_size ffn_dim d_ff d_inner dff n_inner decoder_ffn_dim encoder_ffn_dim lru_width "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size dim_ff "
    "ffn_hidden_size intermediate_size_mlp expert_ffn_hidden_size dense_intermediate_size "
    "attention_hidden_size input_embedding_size output_embedding_size mamba_d_ssm "
    "moe_shared_expert_intermediate_size prefix_dense_intermediate_size hidden_size_global "
    "out_hidden_size text_hidden_size encoder_hidden_size projector_hidden_size projection_dim "
    "embed_dim hidden_dim mlp_dim audio_hidden_size vision_hidden_size cross_hidden_size "
    "backbone_hidden_size thinker_hidden_size moe_hidden_size projection_intermediate_size "
    "shared_experts_intermediate_size share_expert_dim base_channels latent_channels d_latents "
    "speech_encoder_intermediate_size t2u_encoder_ffn_dim t2u_decoder_ffn_dim unit_embed_dim "
    "upsample_initial_channel image_token_embed_dim subsampling_conv_channels upsample_groups "
    "entity_vocab_size entity_emb_size decoder_hidden_size adapter_in_dim adapter_out_dim "
    "adapter_input_size t2u_variance_predictor_embed_dim",
    16: "head_dim d_head dim_head d_kv kv_channels v_head_dim global_head_dim swa_head_dim kv_lora_rank "
    "q_lora_rank linear_key_head_dim linear_value_head_dim mamba_d_state ssm_state_size state_size "
    "mamba_chunk_size chunk_size index_head_dim hidden_size_per_layer_input o_lora_rank "
    "cross_head_dim linear_head_dim",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    4: "num_experts num_local_experts n_routed_experts moe_num_experts",
    2: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers num_blocks "
    "num_decoder_layers num_encoder_layers num_attention_heads n_head n_heads num_heads "
    "decoder_attention_heads encoder_attention_heads num_key_value_heads num_experts_per_tok "
    "linear_num_key_heads linear_num_value_heads moe_topk moe_k index_n_heads "
    "num_decoder_attention_heads num_encoder_attention_heads depth speech_encoder_layers "
    "t2u_encoder_layers t2u_decoder_layers cross_num_attention_heads cross_num_key_value_heads "
    "swa_num_attention_heads swa_num_key_value_heads num_sliding_attention_heads linear_num_heads "
    "num_self_attends_per_block num_filters",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace",
    0: "num_kv_shared_layers",
}
_SIZES = {name: size for size, names in _SMALL.items() for name in names.split()}
_VOCABULARIES = (
    "vocab_size", "vocab_size_per_layer_input", "unpadded_vocab_size", "src_vocab_size",
    "tgt_vocab_size", "t2u_vocab_size", "vision_vocab_size",
)  # fmt: skip
_SPECIAL_TOKENS = "pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"
# These join any two models, and have no defaults in transformers 4.
_ENCODERS = {
    "EncoderDecoderConfig": "BertConfig",
    "SpeechEncoderDecoderConfig": "Wav2Vec2Config",
    "VisionEncoderDecoderConfig": "ViTConfig",
}


def tiny(name="LlamaForCausalLM", **settings):
    kind = getattr(transformers, name) if isinstance(name, str) else name
    if kind.__name__.endswith(("ForMaskedLM", "ForPreTraining")):
        settings = {"is_decoder": False} | settings
    torch.manual_seed(0)
    model = kind(tiny_config(kind.config_class, **settings))
    if kind.__name__ == "Qwen3OmniMoeTalkerForConditionalGeneration":
        _initialize_experts(model)
    return model


def _initialize_experts(model):
    """transformers 5 leaves these weights as the memory was, so no two models would be alike."""
    for name, parameter in model.named_parameters():
        if ".experts." in name:
            torch.nn.init.normal_(parameter, std=0.02)


def tiny_config(kind, **settings):
    """Its default sizes, made small wherever the name of a setting is known.

    The setting for an inner configuration is a dictionary of what that one needs beyond the rules.
    """
    if kind.__name__ in _ENCODERS:
        return _encoder_and_decoder(kind, settings)
    default = kind()
    given = default.to_dict()
    small = _sizes(kind, given) | _special_tokens(given) | _rotary_sections(kind, given)
    if "is_decoder" in given:
        small["is_decoder"] = True
    small |= settings
    for name, inner in vars(default).items():
        if isinstance(inner, transformers.PretrainedConfig):
            small[name] = tiny_config(type(inner), **settings.get(name, {})).to_dict()
    return kind(**small)


def _encoder_and_decoder(kind, settings):
    encoder = tiny_config(getattr(transformers, _ENCODERS[kind.__name__]), is_decoder=False)
    decoder = tiny_config(transformers.BertConfig)
    tokens = {"pad_token_id": 0, "decoder_start_token_id": 0}
    return kind.from_encoder_decoder_configs(encoder, decoder, **tokens | settings)


def _sizes(kind, given):
    small = {n: size for n, size in _SIZES.items() if type(given.get(n)) is int and given[n] > size}
    small |= {name: VOCABULARY for name in _VOCABULARIES if type(given.get(name)) is int}
    if dataclasses.is_dataclass(kind):
        return {name: size for name, size in small.items() if name in kind.__dataclass_fields__}
    return small


def _special_tokens(given):
    tokens = {name: 0 for name in _SPECIAL_TOKENS if given.get(name) is not None}
    if given.get("is_encoder_decoder"):  # It makes its decoder's input from the labels and these.
        tokens |= {"pad_token_id": 0, "decoder_start_token_id": 0}
    return tokens


def _rotary_sections(kind, given):
    """Time, height and width each turn some pairs of a head's numbers. Together they turn all."""
    if "mrope_section" not in inspect.getsource(kind) or "text_config" in given:
        return {}
    name = "rope_parameters" if "rope_parameters" in given else "rope_scaling"
    rotary = given.get(name) or {"rope_type": "default"}
    if "rope_type" not in rotary:  # It has an entry for each kind of layer.
        return {}
    head_size = _SIZES["qk_rope_head_dim" if "qk_rope_head_dim" in given else "head_dim"]
    share = rotary.get("partial_rotary_factor") or given.get("partial_rotary_factor") or 1
    pairs = int(head_size * share) // 2
    quarter = pairs // 4
    return {name: rotary | {"mrope_section": [pairs - 2 * quarter, quarter, quarter]}}
