"""How `lm-low-memory` calls a head: where it decides between its own path and the stock one."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch.nn import functional

from rewriter_transforms.lm import operations
from rewriter_transforms.lm.formula import Formula, Forward, Product, Slot
from rewriter_transforms.lm.unread import Unread
from rewriter_transforms.lm.witness import Witness
from rewriter_transforms.notices import say_once

_SHARDERS = {"FSDPModule", "FullyShardedDataParallel"}
# While a trainer wants statistics, a list in which each call of a head with labels is noted.
_calls: ContextVar[list[str] | None] = ContextVar("calls", default=None)

Unread.rules = operations.RULES


def call_head(model: Any, head: Any, hidden: Any, labels: Any) -> Any:
    """`head(hidden)`, with the product that has a column for each word left for later."""
    if labels is None or (torch.compiler.is_compiling() and _must_be_one_graph()):
        return head(hidden)
    return _call_head(model, head, hidden)


def with_statistics(compute_loss: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Within the call, a loss also notes each token's entropy and likeliest word."""
    calls: list[str] = []
    token = _calls.set(calls)
    try:
        result = compute_loss(*args, **kwargs)
    finally:
        _calls.reset(token)
    outputs = result[1] if isinstance(result, tuple) else None
    if not calls and torch.is_tensor(getattr(outputs, "logits", None)):
        say_once(
            "lm-low-memory runs the stock path for SFTTrainer: it computes the loss outside the "
            "model, or the model's `forward` is not rewritten"
        )
    return result


def entropy_of(logits: Any, stock: Callable[[Any], Any]) -> Any:
    is_unread = isinstance(logits, Unread) and not logits.is_read
    statistic = None if torch.is_grad_enabled() else 0
    found = operations.per_token(logits, stock, statistic) if is_unread else None
    return stock(logits) if found is None else found


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _must_be_one_graph() -> bool:
    """Runs while the compiler traces, which has no public way to ask this."""
    from torch._dynamo import symbolic_convert

    tracer = getattr(symbolic_convert.tls, "current_tx", None)
    if is_so := getattr(tracer, "one_graph", True):
        say_once(
            "lm-low-memory runs the stock path: its loss would break a graph that must be whole"
        )
    return bool(is_so)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _call_head(model: Any, head: Any, hidden: Any) -> Any:
    name, calls = type(model).__name__, _calls.get()
    if calls is not None:
        calls.append(name)
    if obstacle := _obstacle(head, hidden):
        say_once(f"lm-low-memory runs the stock path for {name}: {obstacle}")
        return head(hidden)
    kinds = {kind.__name__ for module in head.modules() for kind in type(module).__mro__}
    forward = Forward(name, bool(kinds & _SHARDERS), calls is not None)
    with _Deferring(forward, _vocabulary(model, head)) as mode:
        logits = head(hidden)
    # ModernBERT's `lm_head` is only the first half of its head, and `decoder` the second.
    is_half = torch.is_tensor(logits) and logits.shape[-1] == hidden.shape[-1] != mode.width
    if mode.tokens is None and not is_half:
        why = "its head is no `linear` on plain tensors, as with quantized or split weights"
        say_once(f"lm-low-memory runs the stock path for {name}: {why}")
    return logits


def _obstacle(head: Any, hidden: Any) -> str | None:
    if not hasattr(torch, "get_autocast_dtype"):
        return "it needs torch 2.4 or later"
    if not isinstance(head, torch.nn.Module):
        return "its head is no module"
    is_traced = torch.jit.is_tracing() or torch._C._are_functorch_transforms_active()
    if is_traced or type(hidden) is not torch.Tensor or hidden.is_meta or hidden.is_nested:
        return "it is being traced, or its hidden states are no plain tensor"
    if any(hasattr(each, "ds_id") for each in head.parameters()):
        return "DeepSpeed's ZeRO-3 gathers its head's weights only while that runs"
    return None


def _vocabulary(model: Any, head: Any) -> int:
    """A head may be wider than its configuration says, and a plain module has none."""
    if not hasattr(model, "get_output_embeddings"):
        widths = [getattr(each, "out_features", 0) for each in head.modules()]
        return int(next(filter(None, [widths[0], *reversed(widths)]), 0))
    width = getattr(model.get_output_embeddings(), "out_features", None)
    return int(width or getattr(model.config.get_text_config(), "vocab_size", 0))


class _Deferring(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """The head runs once and whole, as in stock, with its hooks, its adapters and their dropout."""

    def __init__(self, forward: Forward, width: int) -> None:
        super().__init__()
        self.forward, self.width = forward, width
        self.has_grad = torch.is_grad_enabled()
        self.tokens: Any = None  # The shape of those in the first product.

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # Grad mode changes inside an autograd function, which needs values.
        if function is functional.linear and torch.is_grad_enabled() == self.has_grad:
            given = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
            hidden, weight, bias = given["input"], given["weight"], given.get("bias")
            is_plain = all(_is_plain(each) for each in given.values() if each is not None)
            if is_plain and hidden.ndim > 1 and weight.ndim == 2 and len(weight) == self.width:
                self.tokens = self.tokens or hidden.shape[:-1]
                # DoRA also passes an identity matrix through its adapter, to get the weights.
                if self.tokens == hidden.shape[:-1]:
                    return self._unread(hidden, weight, bias)
        return function(*args, **kwargs)

    def _unread(self, hidden: Any, weight: Any, bias: Any) -> Unread:
        flat, weights = hidden.flatten(0, -2), [each for each in (weight, bias) if each is not None]
        with torch.no_grad():  # The type under autocast, or stock's error for types that differ.
            dtype = functional.linear(
                flat[:0], weight[:1], None if bias is None else bias[:1]
            ).dtype
        # FSDP may free the weights before the loss, or in evaluation before the logits are read.
        is_spread = torch.distributed.is_available() and torch.distributed.is_initialized()
        if self.forward.is_sharded or (is_spread and not self.has_grad):
            weights = [each.to(dtype, copy=True) for each in weights]
        witnesses = [Witness(each, "the head's weights", is_weight=True) for each in weights]
        witnesses.append(Witness(flat, "the hidden states", is_weight=False))
        tensors = {Slot(): each for each in (flat, *weights)}
        product = Product(dtype, *[*tensors, None][:3])  # type: ignore[arg-type]
        made = Formula(product, tensors, frozenset(witnesses), self.forward)
        rows = torch.arange(len(flat), device=flat.device).view(hidden.shape[:-1])
        return Unread.of(made if self.has_grad else made.detached(), rows, len(weight), flat.device)


def _is_plain(tensor: Any) -> bool:
    is_wide = tensor.is_floating_point() and tensor.element_size() > 1
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_wide
