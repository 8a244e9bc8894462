"""One pass over logits that never holds them all.

A tile has enough tokens for the matrix products to run at full speed. It is worked on in smaller
chunks, since those are copied to fp32. Each chunk is then overwritten by its gradient, so that the
tile's memory serves for the products of the backward pass too.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula
from rewriter_transforms.lm.autocast import without_autocast
from rewriter_transforms.lm.formula import Node, Product, Slot


@dataclass(frozen=True)
class _Elements:
    """How many logits a tile and a chunk may have."""

    per_tile: int
    per_chunk: int


# On a CPU a chunk should fit the cache. Elsewhere each one costs kernel launches, and each tile a
# pass over the weights' gradient.
_ON_CPU = _Elements(per_tile=2**24, per_chunk=2**19)
_ON_ACCELERATOR = _Elements(per_tile=2**27, per_chunk=2**24)
_LEAST_TILES = 4
_ALIGNMENT = 64  # Tokens: tensor cores work on multiples.

# Is called for each chunk as `visit(span, logits, into)`, and gives the gradient of those logits if
# any is wanted. `span` is where the chunk lies among the rows. `into` is None, or a tensor that it
# may write the gradient into.
Visit = Callable[[slice, Tensor, Tensor | None], Tensor | None]


def sweep(
    node: Node,
    tensors: Mapping[Slot, Tensor],
    rows: Tensor,
    visit: Visit,
    wanted: Collection[Slot] = (),
) -> dict[Slot, Tensor]:
    """Visit the logits of the tokens in `rows`, chunk by chunk.

    Gives the gradients of the `wanted` tensors, in fp32 or wider.
    """
    # The small graphs of the chunks are no business of a checkpoint or of activation offloading,
    # so these hooks take the place of theirs.
    own_hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)
    with torch.no_grad(), without_autocast(rows.device), own_hooks:
        return _Sweep(node, tensors, rows, visit, wanted).run()


def at_least_fp32(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


class _Sweep:
    """The state of one pass: a buffer for each product's tile, and the gradients so far."""

    def __init__(
        self,
        node: Node,
        tensors: Mapping[Slot, Tensor],
        rows: Tensor,
        visit: Visit,
        wanted: Collection[Slot],
    ) -> None:
        self.node = node
        self.rows = rows
        self.visit = visit
        self.tensors = {slot: tensor.detach() for slot, tensor in tensors.items()}
        self.products = formula.products(node)
        self.weights = {
            product: formula.weights_of(product, self.tensors) for product in self.products
        }
        self.gradients = {
            slot: torch.zeros_like(tensors[slot], dtype=at_least_fp32(tensors[slot].dtype))
            for slot in wanted
        }
        # Such as a learned scale. Autograd finds their gradients, and `_add_gradients` the others.
        self.wanted_outside_products = [slot for slot in wanted if not self._is_in_product(slot)]

        elements = _ON_CPU if rows.device.type == "cpu" else _ON_ACCELERATOR
        width = max(len(weights.weight) for weights in self.weights.values())
        tokens = max(len(self.tensors[product.hidden]) for product in self.products)
        self.tokens_per_tile = _tokens_per_tile(elements.per_tile // width, tokens)
        self.tokens_per_chunk = max(1, elements.per_chunk // width)
        self.buffers = {product: self._new_buffer(product) for product in self.products}

    def run(self) -> dict[Slot, Tensor]:
        for span in _spans(0, len(self.rows), self.tokens_per_tile):
            self._visit_tile(span)
        return self.gradients

    def _is_in_product(self, slot: Slot) -> bool:
        return any(
            slot in (product.hidden, product.weight, product.bias) for product in self.products
        )

    def _new_buffer(self, product: Product) -> Tensor:
        weight = self.weights[product].weight
        return weight.new_empty(min(self.tokens_per_tile, len(self.rows)), len(weight))

    def _visit_tile(self, span: slice) -> None:
        rows = self.rows[span]
        hidden = {}
        tiles = {}
        for product in self.products:
            hidden[product] = self.tensors[product.hidden].index_select(0, rows).to(product.dtype)
            tiles[product] = self._multiply(product, hidden[product])

        for chunk in _spans(span.start, span.stop, self.tokens_per_chunk):
            within_tile = slice(chunk.start - span.start, chunk.stop - span.start)
            pieces = {product: tile[within_tile] for product, tile in tiles.items()}
            self._visit_chunk(chunk, pieces)

        if self.gradients:  # Each tile holds its own gradient by now.
            for product in self.products:
                self._add_gradients(product, rows, hidden[product], tiles[product])

    def _multiply(self, product: Product, hidden: Tensor) -> Tensor:
        """Compute a product's tile, in its buffer."""
        weights = self.weights[product]
        out = self.buffers[product][: len(hidden)]
        if weights.bias is None:
            return torch.mm(hidden, weights.weight.T, out=out)
        return torch.addmm(weights.bias, hidden, weights.weight.T, out=out)

    def _visit_chunk(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Visit a chunk, given each product's piece of it, and leave their gradients in those."""
        origin = formula.origin(self.node)
        if not self.gradients:
            self.visit(span, self._evaluate(pieces), None)
        elif isinstance(origin, Product):
            # The logits are the product's own values, so their gradient is the product's too.
            piece = pieces[origin]
            gradient = self.visit(span, self._evaluate(pieces), piece)
            if gradient is not piece:
                piece.copy_(gradient)
        else:
            self._visit_with_autograd(span, pieces)

    def _visit_with_autograd(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Visit a chunk, and take its gradient back through the operations after the products."""
        leaves: dict[Slot | Product, Tensor] = {}
        for slot in self.wanted_outside_products:
            leaves[slot] = self.tensors[slot].detach().requires_grad_()
        for product, piece in pieces.items():
            leaves[product] = piece.detach().requires_grad_()
        with torch.enable_grad():
            logits = self._evaluate(leaves)

        gradient = self.visit(span, logits.detach(), None)
        assert gradient is not None
        gradient = gradient.to(logits.dtype)
        found = torch.autograd.grad(logits, list(leaves.values()), gradient, materialize_grads=True)
        for leaf, leaf_gradient in zip(leaves, found, strict=True):
            if isinstance(leaf, Product):
                pieces[leaf].copy_(leaf_gradient)
            else:
                self.gradients[leaf].add_(leaf_gradient)

    def _evaluate(self, values: Mapping[Any, Tensor]) -> Tensor:
        """The logits of a chunk, from its `values` for the products and for any of the slots."""
        return formula.evaluate(self.node, {**self.tensors, **values})

    def _add_gradients(
        self, product: Product, rows: Tensor, hidden: Tensor, gradient: Tensor
    ) -> None:
        """The backward pass of a product, for one tile that has this `gradient`."""
        if product.hidden in self.gradients:
            total = self.gradients[product.hidden]
            weight = self.weights[product].weight
            total.index_add_(0, rows, (gradient @ weight).to(total.dtype))
        if product.bias is not None and product.bias in self.gradients:
            self.gradients[product.bias].add_(gradient.sum(0))
        if product.weight in self.gradients:
            _add_weight_gradient(self.gradients[product.weight], hidden, gradient)


def _add_weight_gradient(total: Tensor, hidden: Tensor, gradient: Tensor) -> None:
    """Add `gradient.T @ hidden` to `total`, without a second tensor of that size."""
    if total.dtype == gradient.dtype:
        total.addmm_(gradient.T, hidden)
        return
    # In blocks of words, so that the half-precision product is small too.
    words_per_block = math.ceil(len(total) / _LEAST_TILES)
    for words in _spans(0, len(total), words_per_block):
        total[words].add_(gradient[:, words].T @ hidden)


def _tokens_per_tile(most: int, tokens: int) -> int:
    """The size of a tile: at `most` so many tokens, and only a part of even a small batch."""
    size = max(1, min(most, math.ceil(tokens / _LEAST_TILES)))
    if size > _ALIGNMENT:
        size -= size % _ALIGNMENT
    return size


def _spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """Cut a range into slices of `size`. The last may be shorter."""
    for first in range(start, stop, size):
        yield slice(first, min(first + size, stop))
