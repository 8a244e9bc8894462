"""Jobs: what is computed from each chunk of logits, which is one number for each token.

Every method takes the `logits` of a chunk, and the `span` that says where the chunk lies among all
the tokens of the pass. Logits, log-probabilities and the logits' gradient are `(chunk, words)`. The
values and their `incoming` gradient are `(chunk,)`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from rewriter_transforms.lm.tiles import at_least_fp32

# Is called as `observe(span, logits, log_probs)` for each chunk of a loss's forward pass.
Observer = Callable[[slice, Tensor, Tensor], None]


class Job(ABC):
    """A function of each token's logits, with its gradient."""

    is_summed = False  # Whether the result is the sum over the tokens.

    @abstractmethod
    def differentiable_values(self, span: slice, logits: Tensor) -> Tensor:
        """The values, computed so that autograd can differentiate them."""

    def values(self, span: slice, logits: Tensor) -> Tensor:
        """The same values in the forward pass, where a job may also note what it sees."""
        return self.differentiable_values(span, logits)

    def gradient(self, span: slice, logits: Tensor, incoming: Tensor) -> Tensor:
        """The gradient of the logits, found by autograd from `incoming`, the values' gradient."""
        with torch.enable_grad():
            leaf = logits.detach().requires_grad_()
            values = self.differentiable_values(span, leaf)
        (gradient,) = torch.autograd.grad(values, leaf, incoming)
        return gradient


class FunctionJob(Job):
    """A job that is any function of the logits alone, such as an `argmax` over the words."""

    def __init__(self, of_logits: Callable[[Tensor], Tensor]) -> None:
        self.of_logits = of_logits

    def differentiable_values(self, span: slice, logits: Tensor) -> Tensor:
        return self.of_logits(logits)


class CrossEntropy(Job):
    """Each token's loss. Its gradient needs no autograd: it is the softmax, minus 1 at the label.

    `labels` has the right word for each token of the pass. `counted` is a mask of the tokens that
    have a loss, or None if all have. `observe`, if given, is shown each chunk of the forward pass.
    """

    def __init__(
        self, labels: Tensor, counted: Tensor | None, is_summed: bool, observe: Observer | None
    ) -> None:
        self.labels = labels[:, None]  # (tokens, 1), as `gather` and `scatter_` take them.
        self.counted = counted
        self.is_summed = is_summed
        self.observe = observe

    def differentiable_values(self, span: slice, logits: Tensor) -> Tensor:
        return self._losses(span, log_probs_of(logits))

    def values(self, span: slice, logits: Tensor) -> Tensor:
        return self._losses(span, self._observed_log_probs(span, logits))

    def gradient(self, span: slice, logits: Tensor, incoming: Tensor) -> Tensor:
        return self._scaled_gradient(span, log_probs_of(logits), incoming)

    def values_and_gradient(
        self, span: slice, logits: Tensor, into: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The chunk's losses, and the gradient of their sum with respect to its logits.

        `into` is None, or a tensor of the logits' shape that the gradient may be written into, to
        spare memory. The caller must use the returned gradient, which is not always `into`.
        """
        log_probs = self._observed_log_probs(span, logits)
        losses = self._losses(span, log_probs)
        if self.counted is None:
            out = log_probs if into is None else into  # Either way, no new tensor is made.
            return losses, self._unscaled_gradient(span, log_probs, losses, out)
        # `_scaled_gradient` gives the tokens that are not counted a gradient of 0.
        return losses, self._scaled_gradient(span, log_probs, torch.ones_like(losses))

    def _unscaled_gradient(
        self, span: slice, log_probs: Tensor, losses: Tensor, out: Tensor
    ) -> Tensor:
        """Write `softmax - one_hot(label)` for each token into `out`, and give `out`.

        The probabilities `[0.0001, 0.9999]` and the label 1 give `[0.0001, -0.0001]`. If `out` is
        in half precision, it holds 0.9999 as 1, and subtracting 1 there would give 0. So the
        label's entry is computed from the fp32 loss, which is `-log(p)`: `p - 1` is `expm1(-loss)`.
        """
        softmax = torch.exp(log_probs, out=out)
        at_label = torch.expm1(-losses[:, None]).to(softmax.dtype)
        return softmax.scatter_(-1, self.labels[span], at_label)

    def _scaled_gradient(self, span: slice, log_probs: Tensor, incoming: Tensor) -> Tensor:
        """`(softmax - one_hot(label)) * incoming` for each token. It overwrites `log_probs`."""
        factors = self._zero_unless_counted(span, incoming)[:, None]
        scaled_softmax = log_probs.exp_().mul_(factors)
        return scaled_softmax.scatter_add_(-1, self.labels[span], -factors)

    def _observed_log_probs(self, span: slice, logits: Tensor) -> Tensor:
        """The chunk's log-probabilities, which are also passed to `observe`."""
        log_probs = log_probs_of(logits)
        if self.observe is not None:
            self.observe(span, logits, log_probs)
        return log_probs

    def _losses(self, span: slice, log_probs: Tensor) -> Tensor:
        label_log_probs = log_probs.gather(-1, self.labels[span])[:, 0]
        return self._zero_unless_counted(span, -label_log_probs)

    def _zero_unless_counted(self, span: slice, values: Tensor) -> Tensor:
        if self.counted is None:
            return values
        return values.where(self.counted[span], 0)


def log_probs_of(logits: Tensor) -> Tensor:
    """The log-probability of every word, in fp32 or wider."""
    return functional.log_softmax(logits, -1, dtype=at_least_fp32(logits.dtype))
