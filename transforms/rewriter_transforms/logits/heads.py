"""Calls a head so that it gives `Unread` logits, or says why it runs as in stock.

There are two ways in. Rewritten code that calls the head itself uses `call_deferred`. Code that
calls the whole model, as a trainer does, puts `deferring_output_layer` around that call.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits import operations, output_layers, sharding
from rewriter_transforms.logits.deferral import Deferral
from rewriter_transforms.logits.head_call import begin_call
from rewriter_transforms.logits.unread import Args, Kwargs, Unread
from rewriter_transforms.notices import say_once

# The rules make `Unread` tensors themselves, so that class's module cannot import them.
Unread.rules = operations.RULES
Unread.rules_if_turned = operations.RULES_IF_TURNED

_DETOUR = "_rewriter_detour"
_TEMPORARY_ATTRIBUTES = ("forward", "__getstate__", _DETOUR)  # Those of a deferred output layer.
# Whether a head's call is under way. Its output layer is then not deferred a second time.
_is_in_head: ContextVar[bool] = ContextVar("is_in_head", default=False)


@dataclass(eq=False)
class Request:
    """A transform's wish that a model's logits be deferred."""

    transform: str  # Its name, for messages.
    model: Any
    is_loss_outside: bool  # Whether the loss comes only after the call of `model` has ended.
    has_reached_head: bool = False


@dataclass(frozen=True)
class _Detour:
    """What an output layer holds, in the attribute `_DETOUR`, while its calls are deferred."""

    request: Request
    forward: Callable[..., Any]  # The layer's own.
    has_grad: bool  # Whether grad mode was on when the block began.


def must_run_stock(transform: str) -> bool:
    """Whether `torch.compile` is tracing a graph that must be whole. Warns if so.

    It cannot trace a deferred head, and has to break its graph there.
    """
    return bool(torch.compiler.is_compiling() and _must_be_one_graph(transform))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def call_deferred(
    request: Request, head: Any, call: Callable[..., Any], args: Args, kwargs: Kwargs
) -> Any:
    """Give `call(*args, **kwargs)`, with unread logits. `call` is the head, or its `forward`."""
    request.has_reached_head = True
    if _is_in_head.get():
        return call(*args, **kwargs)
    reset_token = _is_in_head.set(True)
    try:
        return _defer_or_warn(request, head, lambda: call(*args, **kwargs), _hidden(args, kwargs))
    finally:
        _is_in_head.reset(reset_token)


@contextmanager
def deferring_output_layer(request: Request) -> Iterator[None]:
    """Within the block, the output layer of `request.model` gives unread logits.

    A model's `forward` need not be rewritten for that, so the model may be anyone's. Nothing is
    deferred for a model without such a layer, and `request.has_reached_head` then stays False.
    """
    model = request.model
    if output_layers.is_replicated(model) and _has_output_layer(model.module):
        say_once(f"{request.transform} runs the stock path under DataParallel: use DDP")
        request.has_reached_head = True  # No other warning is due.
    layer = output_layers.output_layer_of(model)
    if layer is None:
        yield
        return
    attributes = vars(layer)
    # Hooks put a `forward` on the instance, and an outer block has put all of these there.
    before = {name: attributes[name] for name in _TEMPORARY_ATTRIBUTES if name in attributes}
    stock_forward = before[_DETOUR].forward if _DETOUR in before else layer.forward
    try:
        attributes[_DETOUR] = _Detour(request, stock_forward, torch.is_grad_enabled())
        # The function is the same at each step, or `torch.compile` would compile anew each time.
        attributes["forward"] = MethodType(_deferring_forward, layer)
        attributes.setdefault("__getstate__", partial(_state_as_before, layer, before))
        yield
    finally:
        _put_back(attributes, before)


def _put_back(attributes: dict[str, Any], before: dict[str, Any]) -> None:
    for name in _TEMPORARY_ATTRIBUTES:
        attributes.pop(name, None)
    attributes.update(before)


def _state_as_before(layer: torch.nn.Module, before: dict[str, Any]) -> dict[str, Any]:
    """What `pickle` and `deepcopy` take of a layer within the block, so that a copy is stock."""
    layer_class: Any = type(layer)
    state: dict[str, Any] = dict(layer_class.__getstate__(layer))
    _put_back(state, before)
    return state


def _has_output_layer(model: Any) -> bool:
    return output_layers.output_layer_of(output_layers.language_model_in(model)) is not None


# `torch.compile` leaves this function alone, but still compiles the model that it calls.
@torch.compiler.disable(recursive=False)  # type: ignore[untyped-decorator]
def call_model_deferred(transform: str, model: Any, args: Args, kwargs: Kwargs) -> Any:
    """Call a whole language model with its output layer deferred. Warns if that is never called."""
    request = Request(transform, output_layers.language_model_in(model), is_loss_outside=True)
    with deferring_output_layer(request):
        outputs = model(*args, **kwargs)
    if not request.has_reached_head:
        say_once(
            f"{transform} runs the stock path for {type(request.model).__name__}: "
            "its logits do not come from a call of `get_output_embeddings()`"
        )
    return outputs


def _deferring_forward(layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Stands in for the `forward` of an output layer, and defers its logits."""
    detour: _Detour = getattr(layer, _DETOUR)
    if torch.is_grad_enabled() != detour.has_grad:  # As when a training step also generates.
        return detour.forward(*args, **kwargs)
    is_generating = not detour.has_grad and _has_one_token_a_row(_hidden(args, kwargs))
    if is_generating or must_run_stock(detour.request.transform):
        detour.request.has_reached_head = True
        return detour.forward(*args, **kwargs)
    return call_deferred(detour.request, layer, detour.forward, args, kwargs)


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _must_be_one_graph(transform: str) -> bool:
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
    say_once(f"{transform} runs the stock path: its loss would break a graph that must be whole")
    return True


def _defer_or_warn(request: Request, head: Any, run_head: Callable[[], Any], hidden: Any) -> Any:
    """Run the head so that it gives `Unread` logits. If it cannot, warn, and give stock ones."""
    if isinstance(hidden, Unread):  # The first half of the head has given the logits already.
        return run_head()
    model_name = type(request.model).__name__
    reason = _why_not_deferrable(head, hidden)
    if reason is not None:
        say_once(f"{request.transform} runs the stock path for {model_name}: {reason}")
        return run_head()

    call = begin_call(request.transform, model_name, head)
    if call.habits.expected.needs_whole_gradient:
        return run_head()  # Deferring would only add work. The step that showed that has warned.
    words = output_layers.vocabulary_size(request.model, head)
    copies_weights = sharding.may_free_weights(request.model, head, request.is_loss_outside)
    with Deferral(call, words, copies_weights) as deferral:
        logits = run_head()
    if not deferral.has_deferred and not _is_half_a_head(logits, words):
        call.warn_of_stock_path(
            "its head is no `linear` on plain tensors, as with quantized or split weights"
        )
    return logits


def _hidden(args: Args, kwargs: Kwargs) -> Any:
    """The hidden states, which are a head's first argument."""
    return next(iter((*args, *kwargs.values())), None)


def _has_one_token_a_row(hidden: Any) -> bool:
    return bool(torch.is_tensor(hidden) and hidden.ndim == 3 and hidden.shape[1] == 1)


def _why_not_deferrable(head: Any, hidden: Any) -> str | None:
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
    if sharding.is_split_by_zero_3(head):
        return "DeepSpeed's ZeRO-3 gathers its head's weights only while that runs"
    return None


def _is_half_a_head(output: Any, vocabulary_size: int) -> bool:
    """Whether a head's `output` is hidden states again, and no logits.

    Then there was nothing to defer, and no warning is due. ModernBERT's `lm_head` is such a module:
    it is only the first half of the head, and `decoder` is the second.
    """
    if not torch.is_tensor(output) or vocabulary_size == 0:
        return False
    return bool(output.shape[-1] < vocabulary_size)
