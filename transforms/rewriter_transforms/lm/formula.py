"""The formula by which logits are computed from a head's inputs, for any of their tokens.

A formula is a small graph. For `lm_head(hidden).float() / 2` it is:

    Operation(div, 2) -> Operation(float) -> Product(hidden, weight)

Each node works on every token by itself, so the graph can be evaluated for a few at a time.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm.autocast import AutocastState, without_autocast
from rewriter_transforms.lm.witness import Witness


class Slot:
    """Stands for a tensor in a formula, so that autograd can hold the tensor apart from it."""


class Statistic(Enum):
    """A number for each token that trainers log, and that the loss can work out on its way."""

    ENTROPY = auto()
    LIKELIEST_WORD = auto()


@dataclass(eq=False)
class Node:
    """A value in a formula, with a row for each token."""

    dtype: torch.dtype
    statistics: dict[Statistic, Tensor] = field(default_factory=dict, kw_only=True)


@dataclass(eq=False)
class Product(Node):
    """A linear layer's output. Its input, `hidden`, has one row for each token."""

    hidden: Slot
    weight: Slot
    bias: Slot | None


@dataclass(eq=False)
class Operation(Node):
    """A call that takes each token by itself. Its arguments are nodes, slots and constants."""

    function: Callable[..., Tensor]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    autocast: AutocastState
    is_exact: bool = False  # It gives the values of its first argument, perhaps in a wider type.


@dataclass(frozen=True, eq=False)
class Weights:
    """A product's parameters, in the dtype in which it is computed."""

    weight: Tensor
    bias: Tensor | None


@dataclass(eq=False)
class HeadCall:
    """What all logits from one call of a head share."""

    model_name: str
    is_sharded: bool  # FSDP gathers the head's weights for the length of that call alone.
    wants_statistics: bool
    has_loss: bool = False  # Whether a cross entropy has been computed from these logits yet.


@dataclass(frozen=True)
class Formula:
    """A graph that ends in `node`, with the tensors that its slots stand for."""

    node: Node
    tensors: dict[Slot, Tensor]
    witnesses: frozenset[Witness]
    call: HeadCall

    def detached(self) -> "Formula":
        """The same formula, through which no gradient flows."""
        tensors = {
            slot: tensor.detach() if tensor.requires_grad else tensor
            for slot, tensor in self.tensors.items()
        }
        return replace(self, tensors=tensors)

    def check(self, is_thorough: bool = True) -> None:
        """Raise if any of the tensors has changed since the forward pass."""
        for witness in self.witnesses:
            witness.check(self.call.model_name, is_thorough)


def products(node: Node) -> list[Product]:
    """The products that a node is computed from. A head with a LoRA adapter has several."""
    return [found for found in _graph_of(node) if isinstance(found, Product)]


def dtypes(node: Node) -> set[torch.dtype]:
    """Every dtype on the way to a node."""
    return {found.dtype for found in _graph_of(node)}


def origin(node: Node) -> Node:
    """The earliest node that has the same values, before any exact casts and clones."""
    while isinstance(node, Operation) and node.is_exact:
        node = node.args[0]
    return node


def weights_of(product: Product, tensors: Mapping[Slot, Tensor]) -> Weights:
    bias = None if product.bias is None else tensors[product.bias].to(product.dtype)
    return Weights(weight=tensors[product.weight].to(product.dtype), bias=bias)


def evaluate(node: Node, known: dict[Any, Tensor]) -> Tensor:
    """The value of a node.

    `known` has the value of each product and slot. It gains those of the operations, so that none
    is computed twice.
    """
    if node not in known and isinstance(node, Operation):
        args = [_value_of(argument, known) for argument in node.args]
        kwargs = {name: _value_of(argument, known) for name, argument in node.kwargs.items()}
        with node.autocast():
            known[node] = node.function(*args, **kwargs)
    return known[node]


def evaluate_at_once(node: Node, tensors: Mapping[Slot, Tensor], rows: Tensor) -> Tensor:
    """The logits of the tokens in `rows` as stock computes them, with autograd if that is on."""
    known: dict[Any, Tensor] = dict(tensors)
    with without_autocast(rows.device):
        for product in products(node):
            known[product] = _evaluate_product(product, tensors, rows)
        return evaluate(node, known)


def _evaluate_product(product: Product, tensors: Mapping[Slot, Tensor], rows: Tensor) -> Tensor:
    hidden = tensors[product.hidden].index_select(0, rows).to(product.dtype)
    weights = weights_of(product, tensors)
    return torch.nn.functional.linear(hidden, weights.weight, weights.bias)


def _value_of(argument: object, known: dict[Any, Tensor]) -> Any:
    if isinstance(argument, Node):
        return evaluate(argument, known)
    if isinstance(argument, Slot):
        return known[argument]
    return argument


def _graph_of(last: Node) -> list[Node]:
    """A node and all that it is computed from, each once, the nearest first."""
    found = [last]
    for node in found:  # The list grows as the loop goes through it.
        if not isinstance(node, Operation):
            continue
        for argument in (*node.args, *node.kwargs.values()):
            if isinstance(argument, Node) and argument not in found:
                found.append(argument)
    return found
