"""Keeps `ORPOTrainer`'s metrics on an XLA device until they are logged.

Reading a value makes XLA compile and run all that it has traced so far. The code that `orpo-xla`
writes calls these functions in place of such reads. On other devices they do what trl does.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

# The trainer's values of each metric, one for each batch since the last log.
_StoredMetrics = dict[str, list[Any]]

_BATCHES_BETWEEN_FETCHES = 64


def item(metric: "Tensor") -> "Tensor | float":
    """`metric.item()`, except on XLA, where the metric stays a tensor."""
    if metric.device.type == "xla":
        return metric.detach()
    return metric.item()


def cpu(metric: "Tensor") -> "Tensor":
    """`metric.cpu()`, except on XLA, where the metric stays on the device."""
    if metric.device.type == "xla":
        return metric
    return metric.cpu()


def gather(trainer: Any, metric: "Tensor") -> "Tensor":
    """`gather_for_metrics`, skipped in a single process on XLA, where it only cuts the graph."""
    if _is_on_xla(trainer) and trainer.accelerator.num_processes == 1:
        return metric
    return trainer.accelerator.gather_for_metrics(metric)


def mark_step(trainer: Any) -> None:
    """Run what XLA has traced so far."""
    if not _is_on_xla(trainer):
        return
    from torch_xla.core import xla_model

    xla_model.mark_step()


def fetch(trainer: Any, stored: _StoredMetrics) -> None:
    """On XLA, replace the tensors in `stored` by Python floats, with one transfer for them all."""
    if not _is_on_xla(trainer):
        return
    from torch_xla.core import xla_model

    # torch_xla has no public call for this, and `torch.stack` would compile for each number of
    # tensors. transformers and accelerate use the same private function to save checkpoints.
    on_host = xla_model._maybe_convert_to_cpu(dict(stored))
    for name, values in on_host.items():
        stored[name] = [float(value) for value in values]


def fetch_backlog(trainer: Any, stored: _StoredMetrics) -> None:
    """Move the stored metrics off the XLA device every so many batches, even if no log is due.

    Each tensor that stays on the device slows a training step a little, and logs may be far apart.
    """
    first_metric = next(iter(stored.values()), [])  # Every metric has one value for each batch.
    batches = len(first_metric)
    if batches > 0 and batches % _BATCHES_BETWEEN_FETCHES == 0:
        fetch(trainer, stored)


def _is_on_xla(trainer: Any) -> bool:
    return bool(trainer.accelerator.device.type == "xla")
