"""Gives `ORPOTrainer`'s batches one shape on XLA. The code that `orpo-xla` writes calls this."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

_Batch = Mapping[str, Any]
_IGNORED = -100  # The label that torch's cross-entropy leaves out.


@dataclass(frozen=True)
class _Padding:
    """For each column that the model reads, its fixed length and the value that fills it."""

    columns: dict[str, tuple[int, int]]
    # Rotary embeddings may change beyond some length, which padding must then not cross. Beyond
    # it LongRoPE is the same at any length, and dynamic RoPE is not.
    bound: int | None = None
    is_dynamic: bool = False

    def __call__(self, batch: _Batch) -> _Batch:
        result = dict(batch)
        is_within = self.bound and all(batch[key].shape[1] <= self.bound for key in self.columns)
        if self.is_dynamic and not is_within:
            return result
        for key, (length, filler) in self.columns.items():
            rows, length = batch[key], min(length, self.bound or 0) if is_within else length
            if rows.shape[1] < length:
                # On the host: padding on the device would compile once for each length.
                wider = torch.nn.functional.pad(
                    rows.cpu(), (0, length - rows.shape[1]), value=filler
                )
                result[key] = wider.to(rows.device)
        return result


@dataclass(frozen=True)
class _Collator:
    """Holds no trainer, since a data loader may pickle it for its workers."""

    collate: Callable[[Any], _Batch]
    pad: _Padding

    def __call__(self, features: Any) -> _Batch:
        return self.pad(self.collate(features))


def collator(trainer: Any) -> Any:
    """The trainer's collator, followed on XLA by the padding."""
    pad = _padding(trainer)
    return _Collator(trainer.data_collator, pad) if pad else trainer.data_collator


def padded(trainer: Any, batch: _Batch) -> _Batch:
    """Pad a batch that missed `collator`, as those of a trainer older than the rewrite do."""
    pad = _padding(trainer)
    return pad(batch) if pad else batch


def mean_without_padding(trainer: Any, batch: _Batch, logits: Any) -> Any:
    """The mean that the logits would have had in a batch as long as its longest row."""
    if not _padding(trainer):
        return logits.mean()
    column, filler = ("labels", _IGNORED) if trainer.is_encoder_decoder else ("attention_mask", 0)
    positions = torch.arange(logits.shape[1], device=logits.device)
    chosen, rejected = (
        torch.where(rows != filler, positions[: rows.shape[1]], 0).max()
        for rows in (batch[f"chosen_{column}"], batch[f"rejected_{column}"])
    )
    kept = positions <= torch.maximum(chosen, rejected)
    means = logits.float().mean((0, 2))
    return (torch.where(kept, means, 0).sum() / kept.sum()).to(logits.dtype)


def _padding(trainer: Any) -> _Padding | None:
    if trainer.accelerator.device.type != "xla":
        return None
    # trl 0.28 dropped the options `label_pad_token_id` and `max_prompt_length`.
    if getattr(trainer, "label_pad_token_id", _IGNORED) != _IGNORED:
        warnings.warn(
            f"orpo-xla adds no padding: with label_pad_token_id={trainer.label_pad_token_id}, ORPO"
            f" counts padding in its loss. Set it to {_IGNORED}, or XLA compiles for each length.",
            stacklevel=1,
        )
        return None
    inputs = {"input_ids": trainer.padding_value, "attention_mask": 0}
    if trainer.is_encoder_decoder:
        length = getattr(trainer, "max_prompt_length", trainer.max_length)
        labels = (trainer.max_completion_length, _IGNORED)
        prompt = {f"prompt_{name}": (length, filler) for name, filler in inputs.items()}
        return _Padding(prompt | {"chosen_labels": labels, "rejected_labels": labels})
    return _Padding(
        {
            f"{side}_{name}": (trainer.max_length, filler)
            for side in ("chosen", "rejected")
            for name, filler in (inputs | {"labels": _IGNORED}).items()
        },
        *_rotary_bound(trainer),
    )


def _rotary_bound(trainer: Any) -> tuple[int | None, bool]:
    config = trainer.accelerator.unwrap_model(trainer.model).config
    config = getattr(config, "text_config", None) or config
    given = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None) or {}
    for rope in (given, *(each for each in given.values() if isinstance(each, dict))):
        if "dynamic" in (rope.get("rope_type"), rope.get("type")):
            # Only a batch that is shorter than that undoes what a longer one has changed.
            bound = config.max_position_embeddings - 1
            if trainer.max_length > bound:
                warnings.warn(
                    f"orpo-xla adds no padding to a batch of more than {bound} tokens: dynamic "
                    "RoPE would give another loss. XLA compiles for each such length.",
                    stacklevel=1,
                )
            return bound, True
        if "long_factor" in rope:
            name = "original_max_position_embeddings"
            bound = getattr(config, name, None) or rope.get(name)
            return bound or config.max_position_embeddings, False
    return None, False
