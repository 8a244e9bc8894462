"""One pass over logits that never holds them all.

A tile has enough tokens for the matrix products to run at full speed. It is worked on in smaller
chunks, since those are copied to fp32, and each chunk is then overwritten by its gradient.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import torch

from rewriter_transforms.lm import formula
from rewriter_transforms.lm.formula import Node, Product, Slot

# Elements of a tile and of a chunk. On a CPU a chunk should fit the cache. Elsewhere each one costs
# kernel launches, and each tile a pass over the weights' gradient.
_CPU_SIZES = 2**24, 2**19
_ACCELERATOR_SIZES = 2**27, 2**24
_LEAST_TILES = 4
_ALIGNMENT = 64  # Tokens: tensor cores work on multiples.

# Takes where a chunk lies among the tokens, its logits, and a tensor that it may write the gradient
# into. Gives that gradient, if any is wanted.
Visit = Callable[[slice, Any, Any], Any]


def sweep(
    node: Node, tensors: Mapping[Slot, Any], rows: Any, visit: Visit, wanted: Collection[Slot] = ()
) -> dict[Slot, Any]:
    """Visit the logits of `rows`. Gives the gradients of the `wanted` tensors, in fp32 or wider."""
    # The small graphs of the chunks are no business of a checkpoint or of activation offloading.
    apart = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda saved: saved)
    with torch.no_grad(), formula.without_autocast(rows.device), apart:
        return _Sweep(node, tensors, visit, wanted).over(rows)


def wide(dtype: Any) -> Any:
    return torch.promote_types(dtype, torch.float32)


class _Sweep:
    def __init__(
        self, node: Node, tensors: Mapping[Slot, Any], visit: Visit, wanted: Collection[Slot]
    ) -> None:
        self.node, self.visit = node, visit
        self.tensors = {slot: tensor.detach() for slot, tensor in tensors.items()}
        self.products = {p: formula.operands(p, self.tensors) for p in formula.products(node)}
        self.sums = {s: torch.zeros_like(tensors[s], dtype=wide(tensors[s].dtype)) for s in wanted}
        linear = {slot for p in self.products for slot in (p.hidden, p.weight, p.bias)}
        self.constants = [slot for slot in wanted if slot not in linear]

    def over(self, rows: Any) -> dict[Slot, Any]:
        width = max(len(weight) for weight, _ in self.products.values())
        tokens = max(len(self.tensors[each.hidden]) for each in self.products)
        tile, chunk = (
            max(1, size // width)
            for size in (_CPU_SIZES if rows.device.type == "cpu" else _ACCELERATOR_SIZES)
        )
        tile = min(tile, -(-tokens // _LEAST_TILES) or 1)
        tile -= tile % _ALIGNMENT * (tile > _ALIGNMENT)
        room = {p: w.new_empty(min(tile, len(rows)), len(w)) for p, (w, _) in self.products.items()}
        for span in _spans(0, len(rows), tile):
            index = rows[span]
            inputs = {p: self.tensors[p.hidden].index_select(0, index).to(p.dtype) for p in room}
            tiles = {p: self._multiplied(p, inputs[p], room[p][: len(index)]) for p in room}
            for part in _spans(span.start, span.stop, chunk):
                local = slice(part.start - span.start, part.stop - span.start)
                self._chunk(part, {p: each[local] for p, each in tiles.items()})
            for product in tiles if self.sums else ():
                self._add_up(product, index, inputs[product], tiles[product])
        return self.sums

    def _multiplied(self, product: Product, hidden: Any, out: Any) -> Any:
        weight, bias = self.products[product]
        if bias is None:
            return torch.mm(hidden, weight.T, out=out)
        return torch.addmm(bias, hidden, weight.T, out=out)

    def _chunk(self, span: slice, pieces: dict[Product, Any]) -> None:
        own = pieces.get(formula.origin(self.node))  # type: ignore[call-overload]
        if not self.sums or own is not None:
            gradient = self.visit(span, formula.evaluate(self.node, self.tensors | pieces), own)
            if self.sums and gradient is not own:
                own.copy_(gradient)
            return
        given: dict[Any, Any] = {slot: self.tensors[slot] for slot in self.constants} | pieces
        leaves = {key: each.detach().requires_grad_() for key, each in given.items()}
        with torch.enable_grad():
            logits = formula.evaluate(self.node, self.tensors | leaves)
        gradient = self.visit(span, logits.detach(), None).to(logits.dtype)
        found = torch.autograd.grad(logits, [*leaves.values()], gradient, materialize_grads=True)
        for key, each in zip(leaves, found, strict=True):
            (pieces[key].copy_ if key in pieces else self.sums[key].add_)(each)

    def _add_up(self, product: Product, index: Any, hidden: Any, gradient: Any) -> None:
        if (total := self.sums.get(product.hidden)) is not None:
            total.index_add_(0, index, (gradient @ self.products[product][0]).to(total.dtype))
        if product.bias and (total := self.sums.get(product.bias)) is not None:
            total.add_(gradient.sum(0))
        if (total := self.sums.get(product.weight)) is not None:
            if total.dtype == gradient.dtype:
                total.addmm_(gradient.T, hidden)
            else:  # In blocks of words, so that the half-precision product is small too.
                for words in _spans(0, len(total), -(-len(total) // _LEAST_TILES)):
                    total[words].add_(gradient[:, words].T @ hidden)


def _spans(start: int, stop: int, step: int) -> Iterator[slice]:
    return (slice(at, min(at + step, stop)) for at in range(start, stop, step))
