"""Language models with random weights, small enough to build in a moment."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

TOKENS = torch.arange(12).view(2, 6)


def tiny(kind):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "vocab_size": 32}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **sizes, **heads)).eval()
