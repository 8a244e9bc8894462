"""Jobs: what is computed from each chunk of logits, which is one number for each token.

Every method takes the `logits` of a chunk, and the `span` that says where the chunk lies among all
the tokens of the pass. Logits, log-probabilities and the logits' gradient are `(chunk, words)`. The
values and their `incoming` gradient are `(chunk,)`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.logits import bf16_softmax
from rewriter_transforms.logits.tiles import at_least_fp32


@dataclass(frozen=True, eq=False)
class Job:
    """A function of each token's logits, and perhaps of its label. Autograd finds its gradient."""

    function: Callable[..., Tensor]  # Takes a chunk's logits, and its labels if there are any.
    labels: Tensor | None = None  # A word for each token of the pass.

    def values(self, span: slice, logits: Tensor) -> Tensor:
        if self.labels is None:
            return self.function(logits)
        return self.function(logits, self.labels[span])

    def gradient(self, span: slice, logits: Tensor, incoming: Tensor) -> Tensor:
        """The gradient of the logits, from `incoming`, that of the values."""
        _, gradient = self.values_and_gradient(span, logits, incoming)
        return gradient

    def values_and_gradient(
        self, span: slice, logits: Tensor, incoming: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            leaf = logits.detach().requires_grad_()
            values = self.values(span, leaf)
        (gradient,) = torch.autograd.grad(values, leaf, incoming.to(values))
        return values.detach(), gradient

    def for_tokens(self, places: Tensor) -> Self:
        """The same job, for a pass over the tokens at these places of the present pass."""
        if self.labels is None:
            return self
        return replace(self, labels=self.labels[places.to(self.labels.device)])


class CrossEntropy(Job):
    """Each token's loss. Its gradient needs no autograd: the softmax, minus 1 at the label."""

    labels: Tensor

    @classmethod
    def of(cls, labels: Tensor) -> Self:
        return cls(_losses, labels)

    def values_and_gradient(
        self, span: slice, logits: Tensor, incoming: Tensor
    ) -> tuple[Tensor, Tensor]:
        labels = self.labels[span, None]
        log_probs = log_probs_of(logits)
        losses = -log_probs.gather(-1, labels)[:, 0]
        factors = incoming[:, None].to(log_probs)
        scaled_softmax = log_probs.exp_().mul_(factors)
        return losses, scaled_softmax.scatter_add_(-1, labels, -factors)

    def overwrite_with_gradient(self, span: slice, logits: Tensor) -> Tensor:
        """Give the losses, and replace the logits by the gradient of their sum. Not for fp16."""
        labels = self.labels[span, None]
        if logits.dtype == torch.bfloat16:
            return bf16_softmax.overwrite_with_gradient(logits, labels)
        log_probs = torch.log_softmax(logits, -1, out=logits)
        label_log_probs = log_probs.gather(-1, labels)
        log_probs.exp_().scatter_(-1, labels, torch.expm1(label_log_probs))  # That is `p - 1`.
        return -label_log_probs[:, 0]


def log_probs_of(logits: Tensor) -> Tensor:
    """The log-probability of every word, in fp32 or wider."""
    return functional.log_softmax(logits, -1, dtype=at_least_fp32(logits.dtype))


def picked(values: Tensor, words: Tensor) -> Tensor:
    """Each token's value at one word."""
    return values.gather(-1, words[:, None])[:, 0]


def _losses(logits: Tensor, labels: Tensor) -> Tensor:
    return -picked(log_probs_of(logits), labels)
