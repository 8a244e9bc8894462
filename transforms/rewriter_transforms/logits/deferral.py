"""The torch function mode in which a head's last matrix product gives `Unread` logits.

A head may be more than a linear layer. Under this mode it still runs once and whole, as in stock,
with its hooks, its adapters and their dropout. Only a `linear` with a column for each word is left
for later.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.logits.formula import Formula, Product, TensorKey
from rewriter_transforms.logits.head_call import HeadCall
from rewriter_transforms.logits.unread import Args, Kwargs, Unread
from rewriter_transforms.logits.witness import Witness


class Deferral(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """A context for one call of a head, in which a `linear` that gives logits is not computed.

    Inside it, torch hands every call of one of its functions to `__torch_function__`.
    """

    def __init__(self, call: HeadCall, vocabulary_size: int, copies_weights: bool) -> None:
        """`copies_weights` says that FSDP may free them while the logits still need them."""
        super().__init__()
        self.call = call
        self.vocabulary_size = vocabulary_size
        self.copies_weights = copies_weights
        self.has_grad = torch.is_grad_enabled()  # At the start of the head's call.
        # The tokens' numbers 0, 1, 2, ..., laid out as `(batch, sequence)`. The first deferred
        # product sets them.
        self.rows: Tensor | None = None

    @property
    def has_deferred(self) -> bool:
        return self.rows is not None

    def __torch_function__(
        self, function: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None
    ) -> Any:
        """Defer a `linear` that gives logits, and make any other call as it is.

        torch calls this in place of `function(*args, **kwargs)`. `types` belongs to that protocol,
        and is not needed.
        """
        kwargs = kwargs or {}
        if function is functional.linear:
            named = dict(zip(("input", "weight", "bias"), args, strict=False)) | kwargs
            hidden, weight, bias = named["input"], named["weight"], named.get("bias")
            if self._can_defer(hidden, weight, bias):
                return self._defer(hidden, weight, bias)
        return function(*args, **kwargs)

    def _can_defer(self, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> bool:
        """Whether `linear(hidden, weight, bias)` gives logits, which a formula can stand for."""
        if torch.is_grad_enabled() != self.has_grad:
            # torch turns grad mode off inside an autograd function, whose code needs real values.
            return False
        operands = [tensor for tensor in (hidden, weight, bias) if tensor is not None]
        if not all(_is_plain_float(tensor) for tensor in operands):
            return False
        has_row_for_each_word = weight.ndim == 2 and len(weight) == self.vocabulary_size
        if hidden.ndim < 2 or not has_row_for_each_word:
            return False
        # The first such product gives logits. A later one, such as a LoRA adapter's, does only if
        # it is for the same tokens: DoRA, a kind of LoRA, also passes an identity matrix through
        # its adapter, to get the weights.
        return self.rows is None or self.rows.shape == hidden.shape[:-1]

    def _defer(self, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Unread:
        """What `linear(hidden, weight, bias)` would give, as logits that are not computed yet."""
        by_token = hidden.flatten(0, -2)  # (tokens, features)
        formula = self._formula(by_token, weight, bias)
        if not self.has_grad:
            formula = formula.detached()
        if self.rows is None:
            self.rows = torch.arange(len(by_token), device=by_token.device).view(hidden.shape[:-1])
        return Unread.of(formula, self.rows, width=len(weight), device=by_token.device)

    def _formula(self, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> Formula:
        """The formula for `linear(hidden, weight, bias)`, where `hidden` is `(tokens, features)`.

        Each tensor gets a `Witness`, which raises later if the tensor has changed in the meantime.
        """
        product = Product(
            dtype=_dtype_of_product(hidden, weight, bias),
            hidden=TensorKey(),
            weight=TensorKey(),
            bias=None if bias is None else TensorKey(),
        )
        parameters = {product.weight: self._kept(weight, product)}
        if product.bias is not None:
            parameters[product.bias] = self._kept(bias, product)
        witnesses = [
            Witness(tensor, "the head's weights", is_weight=True) for tensor in parameters.values()
        ]
        witnesses.append(Witness(hidden, "the hidden states", is_weight=False))
        tensors = {product.hidden: hidden, **parameters}
        return Formula(product, tensors, frozenset(witnesses), self.call)

    def _kept(self, parameter: Tensor, product: Product) -> Tensor:
        """What the formula holds in place of a parameter, so that it keeps its present values."""
        if self.copies_weights:
            return parameter.to(product.dtype, copy=True)
        # A view keeps this memory if the parameter is given other, as layerwise casting does when
        # the head's call ends.
        return parameter.view_as(parameter) if self.has_grad else parameter.detach()


def _dtype_of_product(hidden: Tensor, weight: Tensor, bias: Tensor | None) -> torch.dtype:
    """The dtype that `linear(hidden, weight, bias)` has, which autocast may decide.

    It is found by a trial on zero tokens and one word. That also raises torch's own error for
    operands that do not fit.
    """
    with torch.no_grad():
        first_bias = None if bias is None else bias[:1]
        return functional.linear(hidden[:0], weight[:1], first_bias).dtype


def _is_plain_float(tensor: Tensor) -> bool:
    """Whether this is an ordinary tensor of floats, and not a quantized or a distributed one."""
    is_wide_float = tensor.is_floating_point() and tensor.element_size() > 1  # Not fp8.
    return is_wide_float and type(tensor) in (Tensor, torch.nn.Parameter)
