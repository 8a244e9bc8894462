"""Finds the layer that gives a model's logits, and the size of its vocabulary."""

from typing import Any

import torch


def language_model_in(model: Any) -> Any:
    """The model itself, or the one that DDP, FSDP or `torch.compile` has wrapped."""
    if not isinstance(model, torch.nn.Module):
        return model
    for module in model.modules():  # The outermost comes first.
        if hasattr(type(module), "get_output_embeddings") or is_replicated(module):
            return module
    return model


def is_replicated(model: Any) -> bool:
    """Whether each call runs on copies of the model, whose outputs are then joined and so read."""
    return isinstance(model, torch.nn.DataParallel)


def output_layer_of(model: Any) -> torch.nn.Module | None:
    """The last layer of a model of transformers. None if it has no head with a vocabulary."""
    if not hasattr(model, "get_output_embeddings"):
        return None
    layer = model.get_output_embeddings()
    if isinstance(layer, torch.nn.Embedding):  # Some name the table that their layer is tied to.
        return _linear_tied_to(layer, model)
    return layer if isinstance(layer, torch.nn.Module) else None


def vocabulary_size(model: Any, head: torch.nn.Module) -> int:
    """The width of the logits that a head gives, or 0 if nothing tells it.

    The layers are asked first, since they may be wider than the configuration says.
    """
    layer = output_layer_of(model)
    # A model may have a second vocabulary, as for sounds. But a square layer gives hidden states.
    is_another_output_layer = (
        isinstance(head, torch.nn.Linear) and head.out_features != head.in_features
    )
    if is_another_output_layer or not hasattr(model, "config"):
        return _output_width(head)
    if layer is not None and _output_width(layer):
        return _output_width(layer)
    return int(getattr(model.config.get_text_config(), "vocab_size", 0))


def _linear_tied_to(table: torch.nn.Embedding, model: torch.nn.Module) -> torch.nn.Module | None:
    """The linear layer whose weight has the shape of this table of embeddings."""
    for module in model.modules():
        if isinstance(module, torch.nn.Linear) and module.weight.shape == table.weight.shape:
            return module
    return None


def _output_width(head: torch.nn.Module) -> int:
    """The width of the head if it is a linear layer, or else that of its last one, or else 0."""
    last_layer_first = reversed(list(head.modules()))
    for module in (head, *last_layer_first):
        width = getattr(module, "out_features", 0)
        if not width:
            continue
        # The weight knows best: PEFT gives a tied layer's two sizes the wrong way round. But a
        # quantized weight is packed, and one that DeepSpeed has split is flat.
        weight: Any = getattr(module, "weight", None)
        if type(weight) is torch.nn.Parameter and weight.is_floating_point() and weight.ndim == 2:
            return len(weight)
        return int(width)
    return 0
