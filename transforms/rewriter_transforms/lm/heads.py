"""The helpers that the code of `lm-low-memory` calls. They choose its path or the stock one.

To *defer* a head is to call it so that it gives `Unread` logits, which are not computed yet.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits import heads, per_token, statistics
from rewriter_transforms.logits.heads import Request
from rewriter_transforms.logits.output_layers import language_model_in
from rewriter_transforms.logits.unread import Unread

_TRANSFORM = "lm-low-memory"


def call_head(model: Any, head: Any, hidden: Tensor, labels: Tensor | None) -> Any:
    """Call `head(hidden)` for a model's rewritten `forward`.

    With labels, the logits are deferred where that is possible. Without labels there is no loss and
    the caller wants the logits, so they are computed as in stock.
    """
    return deferring(model, head, labels)(hidden)


def deferring(model: Any, module: Any, labels: Tensor | None) -> Any:
    """The same for any arguments: what to call in place of a head, or of a whole language model."""
    if labels is None or heads.must_run_stock(_TRANSFORM):
        return module
    return partial(_call_deferred, model, module)


def with_deferred_head(compute_loss: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a trainer's `compute_loss(model, inputs, ...)`, with the model's logits deferred.

    It may take the labels away and compute the loss itself, so that the model's own `forward`
    cannot know that a loss will follow. A batch without labels is no language model's usual one.
    """
    named = dict(zip(("model", "inputs"), args, strict=False)) | kwargs
    if "labels" not in named.get("inputs", ()):
        return compute_loss(*args, **kwargs)
    model = language_model_in(named.get("model"))
    with heads.deferring_output_layer(Request(_TRANSFORM, model, is_loss_outside=True)):
        return compute_loss(*args, **kwargs)


# In `SFTTrainer`, whose metrics then come from the loss's own pass. Users' golden files have it.
with_statistics = with_deferred_head


def entropy_of(logits: Tensor, stock: Callable[[Tensor], Tensor]) -> Tensor:
    """Each token's entropy, as `stock(logits)` gives it. `stock` is trl's `entropy_from_logits`.

    For `Unread` logits, the entropies are those that the loss has collected, or are computed in
    chunks. If neither is possible, `stock` gets the logits whole.
    """
    if isinstance(logits, Unread) and not logits.is_read:
        entropies = per_token.compute(logits, stock, statistics.entropy)
        if entropies is not None:
            return entropies
    return stock(logits)


# `torch.compile` leaves this function alone, but still compiles a language model that it calls.
@torch.compiler.disable(recursive=False)  # type: ignore[untyped-decorator]
def _call_deferred(model: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    if hasattr(language_model_in(module), "get_output_embeddings"):
        return heads.call_model_deferred(_TRANSFORM, module, args, kwargs)
    request = Request(_TRANSFORM, model, is_loss_outside=False)
    return heads.call_deferred(request, module, module, args, kwargs)
