"""One pass over logits that never holds them all.

A *tile* is the logits of enough tokens for the matrix products to run at full speed. It is worked
on in smaller *chunks*, since each chunk is copied to fp32. If gradients are wanted, each chunk is
then overwritten by its gradient, so that the backward products need no memory of their own for it.

A `Product` is a linear layer in the logits' formula. Most heads have one; LoRA adds another. Each
product has a tile of its own, and a *piece* is the rows of that tile which belong to one chunk.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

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

        # The limits count logits, and each token has one for every word. On a CPU with 32768 words,
        # that allows 2**24 / 2**15 = 512 tokens in a tile, and 2**19 / 2**15 = 16 in a chunk.
        limits = _ON_CPU if rows.device.type == "cpu" else _ON_ACCELERATOR
        words = max(len(weights.weight) for weights in self.weights.values())
        tokens_in_batch = max(len(self.tensors[product.hidden]) for product in self.products)
        self.tokens_per_tile = _tokens_per_tile(limits.per_tile // words, tokens_in_batch)
        self.tokens_per_chunk = max(1, limits.per_chunk // words)
        self.buffers = {product: self._new_buffer(product) for product in self.products}

    def run(self) -> dict[TensorKey, Tensor]:
        for span in _spans(len(self.rows), self.tokens_per_tile):
            self._process_tile(span)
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

    def _process_tile(self, span: slice) -> None:
        """Compute each product's tile for `self.rows[span]`, and visit it chunk by chunk.

        If gradients are wanted, the tile's share is then added to `self.gradients`.
        """
        rows = self.rows[span]
        hidden = {}
        tiles = {}
        for product in self.products:
            hidden[product] = self.tensors[product.hidden].index_select(0, rows).to(product.dtype)
            tiles[product] = self._multiply(product, hidden[product])

        # If `span` is 80:120 and a chunk has 16 tokens, the second chunk is 16:32 in the tile,
        # and 96:112 in `self.rows`.
        for chunk_in_tile in _spans(len(rows), self.tokens_per_chunk):
            chunk_in_rows = _shifted(chunk_in_tile, by=span.start)
            pieces = {product: tile[chunk_in_tile] for product, tile in tiles.items()}
            if self._wants_gradients():
                self._overwrite_with_gradients(chunk_in_rows, pieces)
            else:
                self.visit(chunk_in_rows, self._logits_from(pieces), None)

        if self._wants_gradients():  # Each tile has been overwritten with its gradient.
            for product in self.products:
                self._add_gradients(product, rows, hidden[product], tiles[product])

    def _multiply(self, product: Product, hidden: Tensor) -> Tensor:
        """Compute a product's tile, in its buffer."""
        weights = self.weights[product]
        out = self.buffers[product][: len(hidden)]
        if weights.bias is None:
            return torch.mm(hidden, weights.weight.T, out=out)
        return torch.addmm(weights.bias, hidden, weights.weight.T, out=out)

    def _overwrite_with_gradients(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Get one chunk's gradient from `visit`, and replace each piece by its own gradient.

        `span` is the chunk's place in `self.rows`. There are two cases:

        - The logits are `product` or `product.float()`. Their gradient is the product's too, so
          `visit` may write it straight into the piece.
        - The logits are more, such as `product / 2`. Autograd takes their gradient back from there.
        """
        uncast = formula.before_exact_casts(self.node)
        if isinstance(uncast, Product):
            piece = pieces[uncast]
            gradient = self.visit(span, self._logits_from(pieces), piece)
            if gradient is not piece:  # The visit has made a new tensor instead of using `into`.
                piece.copy_(gradient)
        else:
            self._backpropagate_operations(span, pieces)

    def _backpropagate_operations(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Get a chunk's gradient from `visit`, and take it back through the formula's operations.

        For the logits `product * scale` with a learned `scale`, autograd gives two gradients. That
        of `product` overwrites its piece, and that of `scale` is added to `self.gradients`.
        """
        leaves: dict[TensorKey | Product, Tensor] = {}
        for key in self.wanted_outside_products:
            leaves[key] = self.tensors[key].detach().requires_grad_()
        for product, piece in pieces.items():
            leaves[product] = piece.detach().requires_grad_()
        with torch.enable_grad():
            logits = self._logits_from(leaves)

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

    def _logits_from(
        self, inputs: Mapping[Product, Tensor] | Mapping[TensorKey | Product, Tensor]
    ) -> Tensor:
        """A chunk's logits. `inputs` has each product's piece, and may override `self.tensors`."""
        return formula.evaluate(self.node, dict([*self.tensors.items(), *inputs.items()]))

    def _add_gradients(
        self, product: Product, rows: Tensor, hidden: Tensor, gradient: Tensor
    ) -> None:
        """Add one tile's share to the gradients of a product's tensors, as autograd would.

        `hidden` is `(len(rows), features)`, and the tile's `gradient` is `(len(rows), words)`.
        Since the tile is `hidden @ weight.T + bias`, the shares are:

            hidden states   gradient @ weight     (len(rows), features), added at `rows`
            bias            gradient.sum(0)       (words,)
            weight          gradient.T @ hidden   (words, features)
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
    for words in _spans(len(total), words_per_block):
        total[words].add_(gradient[:, words].T @ hidden)


def _tokens_per_tile(most: int, tokens: int) -> int:
    """How many of a batch's `tokens` go into one tile, if memory allows `most`.

    For 1000 tokens and enough memory, a quarter is 250, which is rounded down to 192 for alignment.
    """
    size = max(1, min(most, math.ceil(tokens / _LEAST_TILES)))
    if size > _ALIGNMENT:
        size -= size % _ALIGNMENT
    return size


def _spans(length: int, size: int) -> Iterator[slice]:
    """Cut `range(length)` into slices of `size`: a length of 5 and a size of 3 give 0:3 and 3:5."""
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def _shifted(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)
