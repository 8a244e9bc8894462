"""The call of a model that `dpo-low-memory` writes. It chooses its path or the stock one."""

from typing import Any

from rewriter_transforms.logits import heads


def call_model(trainer: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """The model's outputs, with logits that are not computed yet."""
    return call_deferring("dpo-low-memory", trainer, model, args, kwargs)


def call_deferring(
    transform: str, trainer: Any, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Call the model with its output layer deferred, unless the trainer asks for the stock path.

    If the layer cannot be deferred, a warning says so in the name of `transform`.
    """
    if has_opted_out(trainer):
        return model(*args, **kwargs)
    return heads.call_model_deferred(transform, model, args, kwargs)


def has_opted_out(trainer: Any) -> bool:
    """Whether the trainer's arguments ask for the stock path, by `disable_output_fp32=False`."""
    return getattr(trainer.args, "disable_output_fp32", None) is False
