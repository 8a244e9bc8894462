"""A causal language model's loss, gradients and logits, stock and with `lm-low-memory`."""

import dataclasses
from typing import NamedTuple

import torch
import transformers
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# Primes, and more tokens than any hidden size: no other tensor is as large as the logits.
VOCABULARY, ROWS, LENGTH = 1009, 2, 67
_SMALL = {
    32: "hidden_size d_model n_embd embedding_size embedding_dim emb_dim d_embed word_embed_proj_dim "
    "intermediate_size ffn_dim d_ff d_inner dff n_inner decoder_ffn_dim encoder_ffn_dim lru_width "
    "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size dim_ff "
    "ffn_hidden_size intermediate_size_mlp expert_ffn_hidden_size dense_intermediate_size "
    "attention_hidden_size input_embedding_size output_embedding_size mamba_d_ssm "
    "moe_shared_expert_intermediate_size prefix_dense_intermediate_size hidden_size_global",
    16: "head_dim d_head dim_head d_kv kv_channels v_head_dim global_head_dim swa_head_dim kv_lora_rank "
    "q_lora_rank linear_key_head_dim linear_value_head_dim mamba_d_state ssm_state_size state_size "
    "mamba_chunk_size chunk_size index_head_dim hidden_size_per_layer_input o_lora_rank",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    4: "num_experts num_local_experts n_routed_experts moe_num_experts",
    2: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers num_blocks "
    "num_decoder_layers num_encoder_layers num_attention_heads n_head n_heads num_heads "
    "decoder_attention_heads encoder_attention_heads num_key_value_heads num_experts_per_tok "
    "linear_num_key_heads linear_num_value_heads moe_topk moe_k index_n_heads "
    "num_decoder_attention_heads num_encoder_attention_heads",
    1: "n_group topk_group n_groups mamba_n_groups first_k_dense_replace",
    0: "num_kv_shared_layers",
}
_SIZES = {name: size for size, names in _SMALL.items() for name in names.split()}
_VOCABULARIES = "vocab_size", "vocab_size_per_layer_input", "unpadded_vocab_size"
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 16}
_VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
_KOSMOS = {"embed_dim": 32, "layers": 2, "attention_heads": 2}
# What these configurations need beyond that, or what the sweep should see at work.
SETTINGS = {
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


class Run(NamedTuple):
    loss: torch.Tensor
    gradients: dict
    logits: torch.Tensor
    tokens: int  # The most for which one tensor had a number for each word.


class Allocations(TorchDispatchMode):
    """Notes the most tokens for which a new tensor has had a number for each word."""

    def __init__(self, vocabulary=VOCABULARY):
        super().__init__()
        self.vocabulary, self.tokens = vocabulary, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for each in tree_leaves(result):
            if type(each) is torch.Tensor and each.shape[-1:] == (self.vocabulary,):
                is_weight = each.ndim == 2 and each.stride(0) == 1
                if not each.is_meta and not is_weight:
                    self.tokens = max(self.tokens, each.numel() // self.vocabulary)
        return result


def tiny_config(kind, **settings):
    """Its default sizes, made small wherever the name of a setting is known."""
    default = kind()
    given = default.to_dict()
    small = {n: size for n, size in _SIZES.items() if type(given.get(n)) is int and given[n] > size}
    small |= {name: VOCABULARY for name in _VOCABULARIES if type(given.get(name)) is int}
    if dataclasses.is_dataclass(kind):
        small = {n: size for n, size in small.items() if n in kind.__dataclass_fields__}
    for name in ("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"):
        if given.get(name) is not None:
            small[name] = 0
    if "is_decoder" in given:
        small["is_decoder"] = True
    for name in getattr(kind, "sub_configs", {}).keys() - settings.keys():
        if isinstance(inner := getattr(default, name, None), transformers.PretrainedConfig):
            small[name] = tiny_config(type(inner)).to_dict()
    return kind(**small | settings)


def tiny(name="LlamaForCausalLM", **settings):
    kind = getattr(transformers, name) if isinstance(name, str) else name
    torch.manual_seed(0)
    return kind(tiny_config(kind.config_class, **settings))


def batch(seed=0, rows=ROWS, length=LENGTH, vocabulary=VOCABULARY):
    """The start of each row is not counted, as a prompt is not."""
    tokens = torch.randint(
        5, vocabulary, (rows, length), generator=torch.Generator().manual_seed(seed)
    )
    labels = tokens.clone()
    labels[:, :3], labels[0, :9] = -100, -100
    return {"input_ids": tokens, "labels": labels}


def run(model, inputs, context=torch.enable_grad, scale=1.0):
    model.zero_grad()
    torch.manual_seed(1)
    with Allocations() as allocations:
        with context():
            outputs = model(**inputs)
        (outputs.loss * scale).backward()
    named = model.named_parameters()
    gradients = {name: p.grad.double() / scale for name, p in named if p.grad is not None}
    return Run(outputs.loss.detach(), gradients, outputs.logits.detach() + 0, allocations.tokens)


def distance(gradients, reference):
    """The relative norm of the difference, over all parameters."""
    assert gradients.keys() == reference.keys()
    return (
        _norm(gradients[n] - g for n, g in reference.items()) / _norm(reference.values())
    ).item()


def differences(ours, stock):
    """What is not as in stock, in fp32. A gradient that is only rounding noise has no relative error."""
    found = []
    if not abs(ours.loss - stock.loss) <= 1e-5:
        found.append(f"the loss is {ours.loss}, not {stock.loss}")
    if ours.gradients.keys() != stock.gradients.keys():
        return [*found, "other parameters have a gradient"]
    noise = 1e-7 * _norm(stock.gradients.values())
    for name, gradient in stock.gradients.items():
        if not (ours.gradients[name] - gradient).norm() <= 1e-4 * gradient.norm() + noise:
            found.append(f"the gradient of {name}")
    is_alike = (ours.logits.shape, ours.logits.dtype) == (stock.logits.shape, stock.logits.dtype)
    if not is_alike or not torch.allclose(ours.logits, stock.logits, atol=1e-5):
        found.append("the logits")
    return found


def _norm(tensors):
    return torch.stack([each.norm() for each in tensors]).norm()
