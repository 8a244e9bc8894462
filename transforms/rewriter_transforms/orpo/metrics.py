"""Keeps `ORPOTrainer`'s metrics on an XLA device until they are logged, for `orpo-xla`."""

from typing import Any

_BACKLOG = 64  # In batches.


def item(metric: Any) -> Any:
    """`metric.item()`, except on XLA."""
    return metric.detach() if metric.device.type == "xla" else metric.item()


def cpu(metric: Any) -> Any:
    """`metric.cpu()`, except on XLA."""
    return metric if metric.device.type == "xla" else metric.cpu()


def gather(trainer: Any, metric: Any) -> Any:
    """`gather_for_metrics`, except in a lone process on XLA, where it would only cut the graph."""
    accelerator = trainer.accelerator
    if accelerator.device.type == "xla" and accelerator.num_processes == 1:
        return metric
    return accelerator.gather_for_metrics(metric)


def mark_step(trainer: Any) -> None:
    """Run what XLA has traced so far."""
    if trainer.accelerator.device.type == "xla":
        from torch_xla.core import xla_model

        xla_model.mark_step()


def fetch(trainer: Any, stored: dict[str, list[Any]]) -> None:
    """Turn the stored metrics into numbers, with one transfer for them all."""
    if trainer.accelerator.device.type != "xla":
        return
    from torch_xla.core import xla_model

    # torch_xla has no public call for this, and `torch.stack` would compile for each count.
    # transformers and accelerate save checkpoints with the same one.
    for key, values in xla_model._maybe_convert_to_cpu(dict(stored)).items():
        stored[key] = [float(value) for value in values]


def fetch_backlog(trainer: Any, stored: dict[str, list[Any]]) -> None:
    """Fetch now and then between distant logs: every live tensor slows each XLA step a little."""
    series = next(iter(stored.values()), [])
    if series and len(series) % _BACKLOG == 0:
        fetch(trainer, stored)
