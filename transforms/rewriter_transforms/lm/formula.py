"""How logits are computed from a head's inputs, for any of their tokens."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from rewriter_transforms.lm.witness import Witness


class Slot:
    """Stands for a tensor, so that autograd can hold that apart from the formula."""


@dataclass(eq=False)
class Node:
    dtype: Any
    # Each token's entropy and likeliest word, if the loss has worked them out on its way.
    statistics: tuple[Any, Any] | None = field(default=None, kw_only=True)


@dataclass(eq=False)
class Product(Node):
    """A linear layer's output. Its input has one row for each token."""

    hidden: Slot
    weight: Slot
    bias: Slot | None


@dataclass(eq=False)
class Step(Node):
    """A function that takes each token by itself."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    autocast: Callable[[], AbstractContextManager[Any]]
    is_exact: bool  # It gives the values of its first argument, perhaps in a wider type.


@dataclass(eq=False)
class Forward:
    """What all logits from one call of a head share."""

    model: str
    is_sharded: bool  # FSDP gathers the head's weights for the length of that call alone.
    wants_statistics: bool
    has_loss: bool = False


@dataclass(frozen=True)
class Formula:
    node: Node
    tensors: dict[Slot, Any]
    witnesses: frozenset[Witness]
    forward: Forward

    def detached(self) -> "Formula":
        tensors = self.tensors.items()
        return replace(self, tensors={s: t.detach() if t.requires_grad else t for s, t in tensors})

    def check(self, is_thorough: bool = True) -> None:
        for witness in self.witnesses:
            witness.check(self.forward.model, is_thorough)


def products(node: Node) -> list[Product]:
    return [each for each in _nodes(node) if isinstance(each, Product)]


def dtypes(node: Node) -> set[Any]:
    return {each.dtype for each in _nodes(node)}


def origin(node: Node) -> Node:
    """The first node that has these values."""
    return origin(node.args[0]) if isinstance(node, Step) and node.is_exact else node


def evaluate(node: Node, known: dict[Any, Any]) -> Any:
    """`known` has the value of each product and slot, and gains those of the steps."""

    def value(each: Any) -> Any:
        return evaluate(each, known) if isinstance(each, Node | Slot) else each  # type: ignore[arg-type]

    if node not in known and isinstance(node, Step):
        args, kwargs = list(map(value, node.args)), {k: value(v) for k, v in node.kwargs.items()}
        with node.autocast():
            known[node] = node.function(*args, **kwargs)
    return known[node]


def at_once(node: Node, tensors: Mapping[Slot, Any], rows: Any) -> Any:
    """The logits of these tokens as stock computes them, with autograd if that is on."""
    known: dict[Any, Any] = dict(tensors)
    with without_autocast(rows.device):
        for each in products(node):
            hidden = tensors[each.hidden].index_select(0, rows).to(each.dtype)
            known[each] = torch.nn.functional.linear(hidden, *operands(each, tensors))
        return evaluate(node, known)


def operands(product: Product, tensors: Mapping[Slot, Any]) -> tuple[Any, Any]:
    bias = product.bias and tensors[product.bias].to(product.dtype)
    return tensors[product.weight].to(product.dtype), bias


def autocast_now(device: Any) -> Callable[[], AbstractContextManager[Any]]:
    if not _is_autocast(device):
        return nullcontext
    dtype = torch.get_autocast_dtype(device.type)
    return lambda: torch.autocast(device.type, dtype)


def without_autocast(device: Any) -> Any:
    return torch.autocast(device.type, enabled=False) if _is_autocast(device) else nullcontext()


def _is_autocast(device: Any) -> bool:
    is_there = torch.amp.is_autocast_available(device.type)
    return bool(is_there and torch.is_autocast_enabled(device.type))


def _nodes(node: Node) -> list[Node]:
    found = [node]
    for each in found:
        given = (*each.args, *each.kwargs.values()) if isinstance(each, Step) else ()
        found += (inner for inner in given if isinstance(inner, Node) and inner not in found)
    return found
