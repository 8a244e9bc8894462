"""The helpers that the code of `lm-low-memory` calls. They choose its path or the stock one.

To *defer* a head is to call it so that it gives `Unread` logits, which are not computed yet.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import operations
from rewriter_transforms.lm.deferral import Deferral
from rewriter_transforms.lm.formula import HeadCall, Statistic
from rewriter_transforms.lm.unread import Unread
from rewriter_transforms.notices import say_once

# A module that FSDP wraps derives from one of these: the first in FSDP2, the second in FSDP1.
_FSDP_CLASSES = {"FSDPModule", "FullyShardedDataParallel"}

# The rules make `Unread` tensors themselves, so that class's module cannot import them.
Unread.rules = operations.RULES


@dataclass
class _StatisticsRequest:
    """A call of `with_statistics` that is still under way."""

    has_reached_head: bool = False  # `_call_head_with_labels` sets it.


_statistics_request: ContextVar[_StatisticsRequest | None] = ContextVar(
    "statistics_request", default=None
)


def call_head(model: Any, head: Any, hidden: Tensor, labels: Tensor | None) -> Any:
    """Call `head(hidden)` for a model's rewritten `forward`.

    With labels, the logits are deferred where that is possible. Without labels there is no loss and
    the caller wants the logits, so they are computed as in stock.
    """
    if labels is None:
        return head(hidden)
    # `torch.compile` cannot trace a deferred head, and would have to break its graph there.
    if torch.compiler.is_compiling() and _must_be_one_graph():
        return head(hidden)
    return _call_head_with_labels(model, head, hidden)


def with_statistics(compute_loss: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `compute_loss`, and have the loss collect each token's entropy and likeliest word.

    `SFTTrainer` logs both, and would otherwise need two more passes over the logits. The request
    reaches the head through a context variable. Warns if the model gave logits although no
    rewritten head was called with labels, since no memory was saved then.
    """
    request = _StatisticsRequest()
    reset_token = _statistics_request.set(request)
    try:
        result = compute_loss(*args, **kwargs)
    finally:
        _statistics_request.reset(reset_token)
    if not request.has_reached_head and _has_logits(result):
        say_once(
            "lm-low-memory runs the stock path for SFTTrainer: it computes the loss outside the "
            "model, or the model's `forward` is not rewritten"
        )
    return result


def entropy_of(logits: Tensor, stock: Callable[[Tensor], Tensor]) -> Tensor:
    """Each token's entropy, as `stock(logits)` gives it. `stock` is trl's `entropy_from_logits`.

    For `Unread` logits, the entropies are those that the loss has collected, or are computed in
    chunks. If neither is possible, `stock` gets the logits whole.
    """
    if isinstance(logits, Unread) and not logits.is_read:
        # The entropies that the loss has collected have no gradient, so they serve only when grad
        # mode is off. None has them computed again.
        statistic = None if torch.is_grad_enabled() else Statistic.ENTROPY
        entropies = operations.per_token(logits, stock, statistic)
        if entropies is not None:
            return entropies
    return stock(logits)


def _has_logits(result: object) -> bool:
    """Whether `compute_loss` has returned `(loss, outputs)`, with logits among the outputs."""
    if not isinstance(result, tuple):
        return False
    outputs = result[1]
    return bool(torch.is_tensor(getattr(outputs, "logits", None)))


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _must_be_one_graph() -> bool:
    """Whether the caller is compiled with `fullgraph=True`, or exported. Warns if so.

    torch has no public way to ask, so this reads the state of its tracer. The decorator makes the
    compiler run this function while it traces, instead of tracing it.
    """
    from torch._dynamo import symbolic_convert

    tracer = getattr(symbolic_convert.tls, "current_tx", None)
    # If this torch does not tell, assume one graph: the stock path is always right.
    is_one_graph = getattr(tracer, "one_graph", True)
    if not is_one_graph:
        return False
    say_once("lm-low-memory runs the stock path: its loss would break a graph that must be whole")
    return True


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _call_head_with_labels(model: Any, head: Any, hidden: Tensor) -> Any:
    """Call the head so that it gives `Unread` logits. If it cannot, warn, and give stock ones."""
    model_name = type(model).__name__
    request = _statistics_request.get()
    if request is not None:
        request.has_reached_head = True  # `with_statistics` warns if this is never set.
    reason = _why_not_deferrable(head, hidden)
    if reason is not None:
        say_once(f"lm-low-memory runs the stock path for {model_name}: {reason}")
        return head(hidden)

    call = HeadCall(model_name, is_sharded=_is_sharded(head), wants_statistics=request is not None)
    vocabulary_size = _vocabulary_size(model, head)
    with Deferral(call, vocabulary_size) as deferral:
        logits = head(hidden)
    if not deferral.has_deferred and not _is_half_a_head(logits, hidden, vocabulary_size):
        say_once(
            f"lm-low-memory runs the stock path for {model_name}: its head is no `linear` on plain "
            "tensors, as with quantized or split weights"
        )
    return logits


def _why_not_deferrable(head: Any, hidden: Tensor) -> str | None:
    """Why this call of a head cannot be deferred, or None if it can."""
    if not hasattr(torch, "get_autocast_dtype"):  # `current_autocast` calls it.
        return "it needs torch 2.4 or later"
    if not isinstance(head, torch.nn.Module):
        return "its head is no module"
    # functorch's transforms are `vmap`, `grad` and the like.
    is_traced = torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()
    is_plain = type(hidden) is Tensor and not hidden.is_meta and not hidden.is_nested
    if is_traced or not is_plain:
        return "it is being traced, or its hidden states are no plain tensor"
    # DeepSpeed puts a `ds_id` on each parameter that it has split among processes.
    if any(hasattr(parameter, "ds_id") for parameter in head.parameters()):
        return "DeepSpeed's ZeRO-3 gathers its head's weights only while that runs"
    return None


def _is_sharded(head: torch.nn.Module) -> bool:
    """Whether FSDP wraps the head, or a submodule of it, separately from the rest of the model."""
    for module in head.modules():
        if any(base.__name__ in _FSDP_CLASSES for base in type(module).__mro__):
            return True
    return False


def _is_half_a_head(output: Any, hidden: Tensor, vocabulary_size: int) -> bool:
    """Whether a head's `output` is hidden states again, and no logits.

    Then there was nothing to defer, and no warning is due. ModernBERT's `lm_head` is such a module:
    it is only the first half of the head, and `decoder` is the second.
    """
    if not torch.is_tensor(output):
        return False
    width = output.shape[-1]
    return bool(width == hidden.shape[-1] and width != vocabulary_size)


def _vocabulary_size(model: Any, head: torch.nn.Module) -> int:
    """The width of the logits, or 0 if nothing tells it."""
    if not hasattr(model, "get_output_embeddings"):  # A plain module, without a configuration.
        return _output_width(head)
    # The output layer is asked first, since it may be wider than the configuration says.
    width = getattr(model.get_output_embeddings(), "out_features", None)
    return int(width or getattr(model.config.get_text_config(), "vocab_size", 0))


def _output_width(head: torch.nn.Module) -> int:
    """The head's own `out_features`, or else that of its last layer that has one, or else 0."""
    last_layer_first = reversed(list(head.modules()))
    for module in (head, *last_layer_first):
        width = getattr(module, "out_features", 0)
        if width:
            return int(width)
    return 0
