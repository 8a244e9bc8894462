"""The formula by which logits are computed from a head's inputs, for any of their tokens.

A formula is a small graph. For `lm_head(hidden).float() / 2` it is:

    Operation(div, 2) -> Operation(float) -> Product(hidden, weight)

No node mixes tokens, so the graph can be evaluated for a few tokens at a time. A *key* is a
`TensorKey`, which stands in the graph for a tensor such as `hidden` or `weight`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.logits.autocast import AutocastState, without_autocast
from rewriter_transforms.logits.head_call import HeadCall, Statistic
from rewriter_transforms.logits.witness import Witness


class TensorKey:
    """Stands for a tensor in a formula's graph, and is its key in `Formula.tensors`.

    The graph holds no tensors itself, so that it can be evaluated on those that autograd has saved,
    or on detached ones.
    """


@dataclass(frozen=True, eq=False)
class Column:
    """One statistic, with an entry for each token of the head's call."""

    values: Tensor
    is_known: Tensor  # A mask of the tokens for which it has been computed.

    @classmethod
    def empty(cls, tokens: int, like: Tensor) -> "Column":
        return cls(like.new_zeros(tokens), like.new_zeros(tokens, dtype=torch.bool))

    def with_values(self, rows: Tensor, values: Tensor) -> "Column":
        """A new column, since a tensor from inference mode cannot be changed outside that mode."""
        is_known = self.is_known.index_fill(0, rows, True)
        return Column(self.values.index_put((rows,), values), is_known)


@dataclass(eq=False)
class Node:
    """A value in a formula, of shape `(tokens, words)`."""

    dtype: torch.dtype
    # What `statistics.py` has collected.
    statistics: dict[Statistic, Column] = field(default_factory=dict, kw_only=True)


@dataclass(eq=False)
class Product(Node):
    """A linear layer's output, `hidden @ weight.T + bias`.

    `hidden` is `(tokens, features)`, `weight` is `(words, features)`, and `bias` is `(words,)`.
    """

    hidden: TensorKey
    weight: TensorKey
    bias: TensorKey | None


@dataclass(eq=False)
class Operation(Node):
    """A call that mixes no tokens. Its arguments are nodes, keys and constants."""

    function: Callable[..., Tensor]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    autocast: AutocastState
    # Whether it is a clone or a cast that changes nothing for code that computes in fp32 anyway,
    # such as `.float()` on bf16 logits.
    is_exact: bool = False


@dataclass(frozen=True, eq=False)
class Weights:
    """A product's parameters, in the dtype in which it is computed."""

    weight: Tensor
    bias: Tensor | None


@dataclass(frozen=True)
class Formula:
    """A graph that ends in `node`, with the tensors that its keys stand for."""

    node: Node
    tensors: dict[TensorKey, Tensor]
    witnesses: frozenset[Witness]
    call: HeadCall
    # Scalars on which every result must depend, so that its backward pass calls FSDP's and DDP's
    # hooks. See `Unread.formula_to_build_on`.
    tethers: tuple[Tensor, ...] = ()
    may_repeat_tokens: bool = False  # Whether an index of integers has picked the logits' rows.

    @property
    def tokens(self) -> int:
        return tokens_of(self.node, self.tensors)

    @property
    def tracked(self) -> dict[TensorKey, Tensor]:
        """Those of the tensors for which autograd wants a gradient."""
        return {key: tensor for key, tensor in self.tensors.items() if tensor.requires_grad}

    def detached(self) -> "Formula":
        """The same formula, through which no gradient flows."""
        tensors = {
            key: tensor.detach() if tensor.requires_grad else tensor
            for key, tensor in self.tensors.items()
        }
        return replace(self, tensors=tensors, tethers=())

    def begin_loss(self) -> None:
        """Note that labels are picked from these logits, and check that they are not stale.

        The first loss belongs to the forward pass. Only before a later one can an optimizer have
        changed the weights, so only that needs the thorough check.
        """
        self.check(is_thorough=self.call.has_loss)
        self.call.has_loss = True

    def check(self, is_thorough: bool = True) -> None:
        """Raise if any of the tensors has changed since the forward pass.

        A thorough check also compares checksums, which costs a pass over the weights' elements.
        Otherwise only shapes, dtypes and torch's count of changes in place are compared.
        """
        for witness in self.witnesses:
            witness.check(self.call, is_thorough)


def products(node: Node) -> list[Product]:
    """The products that a node is computed from. A head with a LoRA adapter has several."""
    return [member for member in _graph_of(node) if isinstance(member, Product)]


def tokens_of(node: Node, tensors: Mapping[TensorKey, Tensor]) -> int:
    """How many tokens the head's call had. Each product has them all."""
    return len(tensors[products(node)[0].hidden])


def dtypes(node: Node) -> set[torch.dtype]:
    """The dtypes of a node and of all the nodes that it is computed from."""
    return {member.dtype for member in _graph_of(node)}


def before_exact_casts(node: Node) -> Node:
    """The node before any final lossless casts and clones: `x`, for `x.float().clone()`."""
    while isinstance(node, Operation) and node.is_exact:
        node = node.args[0]
    return node


def weights_of(product: Product, tensors: Mapping[TensorKey, Tensor]) -> Weights:
    """Look up a product's weight and bias, and cast them to the product's dtype."""
    bias = None if product.bias is None else tensors[product.bias].to(product.dtype)
    return Weights(weight=tensors[product.weight].to(product.dtype), bias=bias)


def evaluate(node: Node, known: dict[Node | TensorKey, Tensor]) -> Tensor:
    """Compute the value of a node, after those of the nodes that it takes as arguments.

    The caller puts the value of each `Product` and `TensorKey` into `known`. This function adds the
    value of each `Operation`, so that none is computed twice. For `y = product / 2` and
    `z = y * y`, `known` starts with `product`, and evaluating `z` adds `y` and then `z`.
    """
    if isinstance(node, Operation) and node not in known:
        for input_node in _inputs_of(node):
            evaluate(input_node, known)
        args = [_look_up(argument, known) for argument in node.args]
        kwargs = {name: _look_up(argument, known) for name, argument in node.kwargs.items()}
        with node.autocast():
            known[node] = node.function(*args, **kwargs)
    return known[node]


def evaluate_at_once(node: Node, tensors: Mapping[TensorKey, Tensor], rows: Tensor) -> Tensor:
    """The logits of the tokens in `rows` as stock computes them, with autograd if that is on.

    `rows` has one dimension, and the result is `(len(rows), words)`.
    """
    known: dict[Node | TensorKey, Tensor] = dict(tensors.items())
    with without_autocast(rows.device):
        for product in products(node):
            known[product] = _evaluate_product(product, tensors, rows)
        return evaluate(node, known)


def _evaluate_product(
    product: Product, tensors: Mapping[TensorKey, Tensor], rows: Tensor
) -> Tensor:
    """A product's value for the tokens in `rows`, as `(len(rows), words)`."""
    hidden = tensors[product.hidden].index_select(0, rows).to(product.dtype)
    weights = weights_of(product, tensors)
    return torch.nn.functional.linear(hidden, weights.weight, weights.bias)


def _look_up(argument: object, known: Mapping[Node | TensorKey, Tensor]) -> object:
    """What to pass for an operation's argument: a tensor for a node or key, or the constant."""
    if isinstance(argument, Node | TensorKey):
        return known[argument]
    return argument


def _inputs_of(operation: Operation) -> list[Node]:
    """The nodes among an operation's arguments."""
    arguments = (*operation.args, *operation.kwargs.values())
    return [argument for argument in arguments if isinstance(argument, Node)]


def _graph_of(last: Node) -> list[Node]:
    """A node and all the nodes that it is computed from, each once, the nearest first."""
    nodes = [last]
    for node in nodes:  # The list grows as the loop goes through it.
        if not isinstance(node, Operation):
            continue
        for input_node in _inputs_of(node):
            if input_node not in nodes:
                nodes.append(input_node)
    return nodes
