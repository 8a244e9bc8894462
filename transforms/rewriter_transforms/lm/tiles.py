"""One pass over logits that never holds them all.

A *tile* is the logits of enough tokens for the matrix products to run at full speed. It is worked
on in smaller *chunks*, since each chunk is copied to fp32. If gradients are wanted, each chunk is
then overwritten by its gradient, so that the backward products need no memory of their own for it.

A `Product` is a linear layer in the logits' formula. Most heads have one; LoRA adds another.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from rewriter_transforms.lm import formula
from rewriter_transforms.lm.autocast import without_autocast
from rewriter_transforms.lm.formula import Node, Product, TensorKey


@dataclass(frozen=True)
class _Elements:
    """How many logits a tile and a chunk may have."""

    per_tile: int
    per_chunk: int


# On a CPU a chunk should fit the cache. On an accelerator both are larger, since each chunk costs
# kernel launches, and each tile a pass over the weights' gradient.
_ON_CPU = _Elements(per_tile=2**24, per_chunk=2**19)
_ON_ACCELERATOR = _Elements(per_tile=2**27, per_chunk=2**24)
_LEAST_TILES = 4  # Even a small batch is cut into so many, or it would save no memory.
_WORD_BLOCKS = 4  # A half-precision gradient of the weight is made in so many pieces.
_ALIGNMENT = 64  # A GPU multiplies fastest if a tile's tokens are a multiple of this.

# Is called for each chunk as `visit(span, logits, into)`, and gives the gradient of those logits if
# any is wanted. `span` is where the chunk lies among the rows. `into` is None, or a tensor that the
# visit may write the gradient into. `logits`, `into` and the gradient are all `(chunk, words)`.
Visit = Callable[[slice, Tensor, Tensor | None], Tensor | None]


def sweep(
    node: Node,
    tensors: Mapping[TensorKey, Tensor],
    rows: Tensor,
    visit: Visit,
    wanted: Collection[TensorKey] = (),
) -> dict[TensorKey, Tensor]:
    """Compute the logits of the tokens in `rows` chunk by chunk, and call `visit` on each chunk.

    `node` and `tensors` are the logits' formula. If any tensors are `wanted`, `visit` must return
    the gradient of its chunk, and the result has the gradient of each wanted tensor, in fp32 or
    wider. Otherwise the result is empty.
    """
    # Gradient checkpointing and activation offloading hook every tensor that autograd saves. They
    # must not see the short-lived graphs of the chunks, so hooks that do nothing replace theirs.
    neutral_hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)
    with torch.no_grad(), without_autocast(rows.device), neutral_hooks:
        return _Sweep(node, tensors, rows, visit, wanted).run()


def at_least_fp32(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


class _Sweep:
    """The state of one pass: a buffer for each product's tile, and the gradients so far."""

    def __init__(
        self,
        node: Node,
        tensors: Mapping[TensorKey, Tensor],
        rows: Tensor,
        visit: Visit,
        wanted: Collection[TensorKey],
    ) -> None:
        """Choose the sizes of tiles and chunks, and allocate. `sweep` describes the arguments."""
        self.node = node
        self.rows = rows
        self.visit = visit
        self.tensors = {key: tensor.detach() for key, tensor in tensors.items()}
        self.products = formula.products(node)
        self.weights = {
            product: formula.weights_of(product, self.tensors) for product in self.products
        }
        self.gradients = {
            key: torch.zeros_like(tensors[key], dtype=at_least_fp32(tensors[key].dtype))
            for key in wanted
        }
        # Tensors that only a later operation uses, such as a learned scale. Autograd finds their
        # gradients. Those of a product's hidden states, weight and bias come from `_add_gradients`.
        self.wanted_outside_products = [key for key in wanted if not self._is_in_product(key)]

        limits = _ON_CPU if rows.device.type == "cpu" else _ON_ACCELERATOR
        width = max(len(weights.weight) for weights in self.weights.values())
        tokens = max(len(self.tensors[product.hidden]) for product in self.products)
        self.tokens_per_tile = _tokens_per_tile(limits.per_tile // width, tokens)
        self.tokens_per_chunk = max(1, limits.per_chunk // width)
        self.buffers = {product: self._new_buffer(product) for product in self.products}

    def run(self) -> dict[TensorKey, Tensor]:
        for span in _spans(0, len(self.rows), self.tokens_per_tile):
            self._visit_tile(span)
        return self.gradients

    def _wants_gradients(self) -> bool:
        return len(self.gradients) > 0

    def _is_in_product(self, key: TensorKey) -> bool:
        return any(
            key in (product.hidden, product.weight, product.bias) for product in self.products
        )

    def _new_buffer(self, product: Product) -> Tensor:
        """Memory for one tile of a product, `(tokens, words)`, which every tile uses in turn."""
        weight = self.weights[product].weight
        return weight.new_empty(min(self.tokens_per_tile, len(self.rows)), len(weight))

    def _visit_tile(self, span: slice) -> None:
        """Compute one tile of each product, visit its chunks, and add up the tile's gradients.

        `span` and each `chunk` count within `self.rows`.
        """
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

        if self._wants_gradients():  # The visits have overwritten each tile with its gradient.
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
        """Call `visit` on one chunk. `pieces` has the chunk's rows of each product's tile.

        `span` is the chunk's place in `self.rows`. If gradients are wanted, each piece is then
        overwritten with its own gradient.
        """
        uncast = formula.before_exact_casts(self.node)  # Without a final `.float()` or the like.
        if not self._wants_gradients():
            self.visit(span, self._evaluate(pieces), None)
        elif isinstance(uncast, Product):
            # The logits are the product's own values, so their gradient is the product's too.
            piece = pieces[uncast]
            gradient = self.visit(span, self._evaluate(pieces), piece)
            if gradient is not piece:  # The visit has made a new tensor instead of using `into`.
                piece.copy_(gradient)
        else:  # Operations such as scaling lie between the products and the logits.
            self._visit_with_autograd(span, pieces)

    def _visit_with_autograd(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Visit a chunk, and backpropagate through the operations that follow the products.

        Each of the `pieces`, the chunk's rows of a product's tile, is overwritten with its
        gradient. The gradients of tensors that the operations use are added to `self.gradients`.
        """
        leaves: dict[TensorKey | Product, Tensor] = {}
        for key in self.wanted_outside_products:
            leaves[key] = self.tensors[key].detach().requires_grad_()
        for product, piece in pieces.items():
            leaves[product] = piece.detach().requires_grad_()
        with torch.enable_grad():
            logits = self._evaluate(leaves)

        gradient = self.visit(span, logits.detach(), None)
        assert gradient is not None  # A visit gives one whenever gradients are wanted.
        gradient = gradient.to(logits.dtype)
        # With `materialize_grads`, a leaf that the logits do not use gets zeros, and not None.
        leaf_gradients = torch.autograd.grad(
            logits, list(leaves.values()), gradient, materialize_grads=True
        )
        for leaf, leaf_gradient in zip(leaves, leaf_gradients, strict=True):
            if isinstance(leaf, Product):
                pieces[leaf].copy_(leaf_gradient)
            else:
                self.gradients[leaf].add_(leaf_gradient)

    def _evaluate(self, values: Mapping[Any, Tensor]) -> Tensor:
        """A chunk's logits. `values` has each product's piece, and may override `self.tensors`."""
        return formula.evaluate(self.node, {**self.tensors, **values})

    def _add_gradients(
        self, product: Product, rows: Tensor, hidden: Tensor, gradient: Tensor
    ) -> None:
        """Add one tile's share to the gradients of a product's tensors, as autograd would.

        `hidden` is `(len(rows), features)`, and the tile's `gradient` is `(len(rows), words)`.
        """
        if product.hidden in self.gradients:
            total = self.gradients[product.hidden]
            weight = self.weights[product].weight
            total.index_add_(0, rows, (gradient @ weight).to(total.dtype))
        if product.bias is not None and product.bias in self.gradients:
            self.gradients[product.bias].add_(gradient.sum(0))
        if product.weight in self.gradients:
            _add_weight_gradient(self.gradients[product.weight], hidden, gradient)


def _add_weight_gradient(total: Tensor, hidden: Tensor, gradient: Tensor) -> None:
    """Add `gradient.T @ hidden` to `total`, without making a second tensor of that size.

    `total` is the weight's gradient so far, `(words, features)`. `gradient` is that of one tile.
    """
    if total.dtype == gradient.dtype:
        total.addmm_(gradient.T, hidden)
        return
    # `addmm_` cannot add a half-precision product to an fp32 total. So the product is made
    # separately, for a block of words at a time to keep it small.
    words_per_block = math.ceil(len(total) / _WORD_BLOCKS)
    for words in _spans(0, len(total), words_per_block):
        total[words].add_(gradient[:, words].T @ hidden)


def _tokens_per_tile(most: int, tokens: int) -> int:
    """How many of a batch's `tokens` go into one tile, if memory allows `most`.

    For 1000 tokens and enough memory, a quarter is 250, which is rounded down to 192 for alignment.
    """
    size = max(1, min(most, math.ceil(tokens / _LEAST_TILES)))
    if size > _ALIGNMENT:
        size -= size % _ALIGNMENT
    return size


def _spans(start: int, stop: int, size: int) -> Iterator[slice]:
    """Cut a range into slices of `size`. The last may be shorter."""
    for first in range(start, stop, size):
        yield slice(first, min(first + size, stop))
