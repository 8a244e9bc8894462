"""Keeps `ORPOTrainer`'s metrics on an XLA device until they are logged, for `orpo-xla`."""

from typing import Any


def item(metric: Any) -> Any:
    """`metric.item()`, except on XLA."""
    return metric.detach() if metric.device.type == "xla" else metric.item()


def cpu(metric: Any) -> Any:
    """`metric.cpu()`, except on XLA."""
    return metric if metric.device.type == "xla" else metric.cpu()


def fetch(trainer: Any, stored: dict[str, list[Any]]) -> None:
    """Turn the stored metrics into numbers, with one transfer for them all."""
    if trainer.accelerator.device.type != "xla":
        return
    from torch_xla.core import xla_model

    # torch_xla has no public call for this, and `torch.stack` would compile for each count.
    # transformers and accelerate save checkpoints with the same one.
    for key, values in xla_model._maybe_convert_to_cpu(dict(stored)).items():
        stored[key] = [float(value) for value in values]
