"""Gives `ORPOTrainer`'s batches one shape on XLA, so that one compiled graph serves them all.

The code that `orpo-xla` writes calls the public functions. On other devices they change nothing.

A batch is a dict. Each of its *columns*, such as `chosen_labels`, is a tensor `(examples, length)`.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

_Batch = Mapping[str, Any]
# For each column that the model reads: its fixed length, and the value that fills it.
_Columns = dict[str, tuple[int, int]]

_IGNORED = -100  # The label that torch's cross-entropy leaves out.


@dataclass(frozen=True)
class _Padding:
    """A function that pads the columns of a batch to their fixed lengths.

    Rotary position embeddings (RoPE) may change beyond some length, the `bound`. Padding must not
    take a batch across it, or the loss would change. A batch that is beyond the bound already can
    be padded under LongRoPE, which is the same at any length there, but not under dynamic RoPE.
    """

    columns: _Columns
    bound: int | None = None  # None if the model's RoPE is the same at every length.
    is_dynamic: bool = False  # Whether the model has dynamic RoPE. If so, it has a bound.

    def __call__(self, batch: _Batch) -> _Batch:
        """A copy of the batch, with each of `columns` padded as far as the model's RoPE allows.

        With a fixed length of 512 and a bound of 256, a batch of length 100 is padded to 256. A
        batch of length 300 is padded to 512 under LongRoPE, and stays at 300 under dynamic RoPE.
        """
        if self.bound is None:
            return self._pad_columns(batch)
        longest = max(batch[key].shape[1] for key in self.columns)
        if longest <= self.bound:
            return self._pad_columns(batch, at_most=self.bound)
        if self.is_dynamic:
            return dict(batch)
        return self._pad_columns(batch)  # LongRoPE, beyond its bound.

    def _pad_columns(self, batch: _Batch, at_most: int | None = None) -> _Batch:
        """A copy of the batch, with each column padded to its fixed length, or to `at_most`."""
        result = dict(batch)
        for key, (fixed_length, filler) in self.columns.items():
            length = fixed_length if at_most is None else min(fixed_length, at_most)
            result[key] = _pad_rows(batch[key], length, filler)
        return result


@dataclass(frozen=True)
class _Collator:
    """A trainer's own collator, followed by the padding.

    It holds no trainer, since a data loader may pickle it for its workers.
    """

    collate: Callable[[Any], _Batch]
    pad: _Padding

    def __call__(self, features: Any) -> _Batch:
        return self.pad(self.collate(features))


def collator(trainer: Any) -> Any:
    """The trainer's collator, followed on XLA by the padding."""
    pad = _padding_for(trainer)
    if pad is None:
        return trainer.data_collator
    return _Collator(trainer.data_collator, pad)


def padded(trainer: Any, batch: _Batch) -> _Batch:
    """Pad a batch that missed `collator`, as happens if the trainer was made before the rewrite."""
    pad = _padding_for(trainer)
    if pad is None:
        return batch
    return pad(batch)


def mean_without_padding(trainer: Any, batch: _Batch, logits: torch.Tensor) -> torch.Tensor:
    """The mean that the logits would have had in a batch as long as its longest row.

    `logits` is `(examples, length, vocabulary)`. trl logs its mean, which the padding that
    `orpo-xla` adds would change. The added positions are masked out, since cutting them off would
    give a shape that depends on data.

    If the longest chosen row has 5 tokens and the longest rejected row has 7, trl alone would have
    padded to 7. So positions 0 to 6 count, in every row.
    """
    if _padding_for(trainer) is None:
        return logits.mean()
    # The column that is as long as the logits, and the value that marks padding in it.
    if trainer.is_encoder_decoder:
        column, filler = "labels", _IGNORED
    else:
        column, filler = "attention_mask", 0
    positions = torch.arange(logits.shape[1], device=logits.device)
    last_chosen = _last_used_position(batch[f"chosen_{column}"], filler, positions)
    last_rejected = _last_used_position(batch[f"rejected_{column}"], filler, positions)
    is_kept = positions <= torch.maximum(last_chosen, last_rejected)
    position_means = logits.float().mean((0, 2))  # Over examples and vocabulary: (length,)
    mean = torch.where(is_kept, position_means, 0).sum() / is_kept.sum()
    return mean.to(logits.dtype)


def _last_used_position(rows: torch.Tensor, filler: int, positions: torch.Tensor) -> torch.Tensor:
    """The last position at which any row has something other than `filler`.

    `positions` is 0, 1, 2, ..., and may be longer than the rows. With the filler 0, the rows
    `[[1, 1, 0, 0], [1, 1, 1, 0]]` become `[[0, 1, 0, 0], [0, 1, 2, 0]]`, whose maximum is 2.
    """
    return torch.where(rows != filler, positions[: rows.shape[1]], 0).max()


def _pad_rows(rows: torch.Tensor, length: int, filler: int) -> torch.Tensor:
    """Fill each row on the right up to `length`. Longer rows are not cut."""
    missing = length - rows.shape[1]
    if missing <= 0:
        return rows
    # Pad on the CPU: on the XLA device, the padding itself would compile once for each length.
    wider = torch.nn.functional.pad(rows.cpu(), (0, missing), value=filler)
    return wider.to(rows.device)


def _padding_for(trainer: Any) -> _Padding | None:
    """The function that pads this trainer's batches, or None if they must not be padded.

    That is so on any device but XLA. It is also so, with a warning, if the loss would count the
    padded labels.
    """
    if trainer.accelerator.device.type != "xla":
        return None
    label_filler = getattr(trainer, "label_pad_token_id", _IGNORED)  # trl 0.28 dropped the option.
    if label_filler != _IGNORED:
        warnings.warn(
            f"orpo-xla adds no padding: with label_pad_token_id={label_filler}, ORPO"
            f" counts padding in its loss. Set it to {_IGNORED}, or XLA compiles for each length.",
            stacklevel=1,
        )
        return None
    if trainer.is_encoder_decoder:
        return _Padding(_encoder_decoder_columns(trainer))
    return _decoder_padding(trainer)


def _encoder_decoder_columns(trainer: Any) -> _Columns:
    """The length and filler of each column, for a model such as T5 with a separate prompt."""
    # trl 0.28 dropped the option `max_prompt_length`.
    prompt_length = getattr(trainer, "max_prompt_length", trainer.max_length)
    return {
        "prompt_input_ids": (prompt_length, trainer.padding_value),
        "prompt_attention_mask": (prompt_length, 0),
        "chosen_labels": (trainer.max_completion_length, _IGNORED),
        "rejected_labels": (trainer.max_completion_length, _IGNORED),
    }


def _decoder_columns(trainer: Any) -> _Columns:
    """The length and filler of each column, where prompt and completion are one sequence."""
    columns: _Columns = {}
    for side in ("chosen", "rejected"):
        columns[f"{side}_input_ids"] = (trainer.max_length, trainer.padding_value)
        columns[f"{side}_attention_mask"] = (trainer.max_length, 0)
        columns[f"{side}_labels"] = (trainer.max_length, _IGNORED)
    return columns


def _decoder_padding(trainer: Any) -> _Padding:
    """The padding for a decoder-only model.

    Under dynamic RoPE or LongRoPE, position embeddings change beyond some length, so the padding
    gets that length as its bound.
    """
    columns = _decoder_columns(trainer)
    config = _text_config(trainer)
    for rope in _rope_settings(config):
        # Older configurations call the key `type`.
        if "dynamic" in (rope.get("rope_type"), rope.get("type")):
            return _Padding(columns, bound=_dynamic_rope_bound(trainer, config), is_dynamic=True)
        if "long_factor" in rope:  # Only LongRoPE has it.
            return _Padding(columns, bound=_long_rope_bound(config, rope))
    return _Padding(columns)


def _text_config(trainer: Any) -> Any:
    """The model's configuration, or for a multimodal model that of its language model."""
    config = trainer.accelerator.unwrap_model(trainer.model).config
    return getattr(config, "text_config", None) or config


def _rope_settings(config: Any) -> list[dict[str, Any]]:
    """Each dict of RoPE settings in a model's configuration.

    The first is the top-level dict. Some models nest a dict in it for each type of layer, such as
    `{"sliding_attention": {...}}`, and those follow.
    """
    # Older releases of transformers call the attribute `rope_scaling`.
    settings = getattr(config, "rope_parameters", None) or getattr(config, "rope_scaling", None)
    if not settings:
        return []
    per_layer_type = [value for value in settings.values() if isinstance(value, dict)]
    return [settings, *per_layer_type]


def _dynamic_rope_bound(trainer: Any, config: Any) -> int:
    """The longest batch that may be padded under dynamic RoPE. Warns if batches can be longer."""
    # A batch longer than `max_position_embeddings` rescales the model's frequencies, and only a
    # strictly shorter batch resets them. Padding to exactly that length would prevent the reset.
    bound: int = config.max_position_embeddings - 1
    if trainer.max_length > bound:
        warnings.warn(
            f"orpo-xla adds no padding to a batch of more than {bound} tokens: dynamic "
            "RoPE would give another loss. XLA compiles for each such length.",
            stacklevel=1,
        )
    return bound


def _long_rope_bound(config: Any, rope: dict[str, Any]) -> int:
    """The length beyond which LongRoPE takes its long factors in place of its short ones."""
    name = "original_max_position_embeddings"
    bound: int = getattr(config, name, None) or rope.get(name) or config.max_position_embeddings
    return bound
