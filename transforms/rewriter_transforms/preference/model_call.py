"""The call of a model that `preference-low-memory` writes."""

from typing import Any

from rewriter_transforms.dpo.calls import call_deferring


def call_model(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The model's outputs, with logits that are not computed yet."""
    return call_deferring("preference-low-memory", trainer, model, args, kwargs)
