"""One pass over logits that never holds them all.

A *tile* is the logits of enough tokens for the matrix products to run at full speed. It is worked
on in smaller *chunks*, since each chunk is copied to fp32. If gradients are wanted, each chunk is
then overwritten by its gradient, so that the backward products need no memory of their own for it.

A `Product` is a linear layer in the logits' formula. Most heads have one; LoRA adds another. Each
product has a tile of its own, and a *piece* is the rows of that tile which belong to one chunk.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rewriter_transforms.logits import formula, tile_sizes
from rewriter_transforms.logits.autocast import without_autocast
from rewriter_transforms.logits.formula import Node, Product, TensorKey

_WORD_BLOCKS = 4  # A half-precision gradient of the weight is made in so many pieces.

# Is called for each chunk as `visit(span, logits)`, and gives the gradient of those logits if any
# is wanted. `span` is where the chunk lies among the rows. Both tensors are `(chunk, words)`.
Visit = Callable[[slice, Tensor], Tensor | None]


@dataclass(frozen=True)
class Visitor:
    """A function that is shown each chunk of the logits whose formula ends in `node`."""

    node: Node
    visit: Visit
    takes_whole_tiles: bool = False  # It makes no copy of the logits, so a chunk may be as large.


def sweep(
    visitors: Sequence[Visitor],
    tensors: Mapping[TensorKey, Tensor],
    rows: Tensor,
    wanted: Collection[TensorKey] = (),
) -> dict[TensorKey, Tensor]:
    """Compute the logits of the tokens in `rows` chunk by chunk, and show each to the visitors.

    `tensors` are those of the visitors' formulas. If any are `wanted`, each visitor must return the
    gradient of its chunk, and the result has the gradient of each wanted tensor. Otherwise the
    result is empty. Nothing in the pass waits for the device.
    """
    # Gradient checkpointing and activation offloading hook every tensor that autograd saves. They
    # must not see the short-lived graphs of the chunks, so hooks that do nothing replace theirs.
    neutral_hooks = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, lambda saved: saved)
    with torch.no_grad(), without_autocast(rows.device), neutral_hooks:
        return _Sweep(visitors, tensors, rows, wanted).run()


def at_least_fp32(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32)


class _Sweep:
    """The state of one pass: a buffer for each product's tile, and the gradients so far."""

    def __init__(
        self,
        visitors: Sequence[Visitor],
        tensors: Mapping[TensorKey, Tensor],
        rows: Tensor,
        wanted: Collection[TensorKey],
    ) -> None:
        """Choose the sizes of tiles and chunks, and allocate. `sweep` describes the arguments."""
        self.visitors = visitors
        self.rows = rows
        self.tensors = {key: tensor.detach() for key, tensor in tensors.items()}
        self.weights = {
            product: formula.weights_of(product, self.tensors)
            for visitor in visitors
            for product in formula.products(visitor.node)
        }
        self.products = list(self.weights)
        # Tensors that only a later operation uses, such as a learned scale. Autograd finds their
        # gradients. Those of a product's hidden states, weight and bias come from `_add_gradients`.
        self.wanted_outside_products = [key for key in wanted if not self._is_in_product(key)]

        tokens = formula.tokens_of(visitors[0].node, tensors)
        dtypes = {key: at_least_fp32(tensors[key].dtype) for key in wanted}
        largest = max(self.products, key=lambda product: tensors[product.weight].numel())
        words, features = tensors[largest.weight].shape
        self.tokens_per_tile = tile_sizes.tokens_per_tile(rows.device, tokens, words, features)
        if tokens <= features and dtypes.get(largest.weight, largest.dtype) != largest.dtype:
            # Adding up the tiles' shares in fp32 would take more memory than all the logits do.
            self.tokens_per_tile = max(1, len(rows))
            dtypes[largest.weight] = largest.dtype
        self.tokens_per_chunk = tile_sizes.tokens_per_chunk(rows.device, tokens, words)
        if all(visitor.takes_whole_tiles for visitor in visitors):
            self.tokens_per_chunk = self.tokens_per_tile

        self.gradients = {key: torch.zeros_like(tensors[key], dtype=dtypes[key]) for key in wanted}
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
                self._visit(chunk_in_rows, self._logits_from(pieces))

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
        """Get one chunk's gradients from the visitors, and replace each piece by its own gradient.

        `span` is the chunk's place in `self.rows`. There are two cases:

        - All visitors take `product` or `product.float()`. Their gradients are the product's too.
        - The logits are more, such as `product / 2`. Autograd takes their gradient back from there.
        """
        uncast, *others = {formula.before_exact_casts(visitor.node) for visitor in self.visitors}
        if others or not isinstance(uncast, Product):
            self._backpropagate_operations(span, pieces)
            return
        piece = pieces[uncast]
        gradient, *more = self._visit(span, self._logits_from(pieces))
        for addend in more:
            gradient = gradient + addend
        if gradient is not piece:  # Else the visitor has overwritten it.
            piece.copy_(gradient)

    def _backpropagate_operations(self, span: slice, pieces: dict[Product, Tensor]) -> None:
        """Get a chunk's gradients from the visitors, and take them back through the operations.

        For the logits `product * scale` with a learned `scale`, autograd gives two gradients. That
        of `product` overwrites its piece, and that of `scale` is added to `self.gradients`.
        """
        leaves: dict[TensorKey | Product, Tensor] = {}
        for key in self.wanted_outside_products:
            leaves[key] = self.tensors[key].detach().requires_grad_()
        for product, piece in pieces.items():
            leaves[product] = piece.detach().requires_grad_()
        with torch.enable_grad():
            all_logits = self._logits_from(leaves)

        gradients = self._visit(span, [logits.detach() for logits in all_logits])
        gradients = [each.to(logits) for each, logits in zip(gradients, all_logits, strict=True)]
        # With `materialize_grads`, a leaf that the logits do not use gets zeros, and not None.
        leaf_gradients = torch.autograd.grad(
            all_logits, list(leaves.values()), gradients, materialize_grads=True
        )
        for leaf, leaf_gradient in zip(leaves, leaf_gradients, strict=True):
            if isinstance(leaf, Product):
                pieces[leaf].copy_(leaf_gradient)
            else:
                self.gradients[leaf].add_(leaf_gradient)

    def _logits_from(
        self, inputs: Mapping[Product, Tensor] | Mapping[TensorKey | Product, Tensor]
    ) -> list[Tensor]:
        """A chunk's logits for each visitor. What their formulas share is computed once.

        `inputs` has each product's piece, and may override `self.tensors`.
        """
        known: dict[Node | TensorKey, Tensor] = dict([*self.tensors.items(), *inputs.items()])
        return [formula.evaluate(visitor.node, known) for visitor in self.visitors]

    def _visit(self, span: slice, all_logits: list[Tensor]) -> list[Tensor]:
        """Show each visitor its logits, and give the gradients, if they make any."""
        pairs = zip(self.visitors, all_logits, strict=True)
        gradients = [visitor.visit(span, logits) for visitor, logits in pairs]
        return [gradient for gradient in gradients if gradient is not None]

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


def _spans(length: int, size: int) -> Iterator[slice]:
    """Cut `range(length)` into slices of `size`: a length of 5 and a size of 3 give 0:3 and 3:5."""
    for start in range(0, length, size):
        yield slice(start, min(start + size, length))


def _shifted(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)
