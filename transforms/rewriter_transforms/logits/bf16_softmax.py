"""The cross entropy of bf16 logits and its gradient, without a copy in fp32.

The gradient is the softmax, minus 1 at the label. torch's kernel computes a softmax in fp32 and
rounds it once, so it can overwrite the logits as they are. But the loss, `-log(p)`, cannot be taken
from the label's rounded probability, which has only 8 bits. Two facts give it more exactly:

- `logit - log(p)` is the same for every word of a token: its *normaliser*. Each word's rounding
  error is its own, so the mean over some hundred words is within about 1e-4.
- For a nearly certain label even that is too coarse. There the other words' probabilities add up
  to `1 - p`, and that sum has 8 bits however small it is.

Each logit is read three times and written once, which makes 8 bytes.
"""

import torch
from torch import Tensor

_SAMPLED_WORDS = 512
_NEARLY_CERTAIN = 2**-6  # For `1 - p` below this, the sum is the more exact of the two.
_SMALLEST_PROBABILITY = 1e-30  # Safely above those that bf16 rounds to fewer bits, or to 0.


def overwrite_with_gradient(logits: Tensor, labels: Tensor) -> Tensor:
    """Give each token's loss in fp32, and replace its logits by the gradient of that loss.

    `logits` is contiguous, `(tokens, words)`, and `labels` is `(tokens, 1)`.
    """
    label_logits = logits.gather(-1, labels).float()
    # If one word is far ahead, all the others' probabilities are 0. So it is always sampled.
    top_logits, top_words = logits.max(-1, keepdim=True)
    sampled_logits = _sample(logits, top_logits)

    probabilities = torch.softmax(logits, -1, out=logits)

    sampled_probabilities = _sample(probabilities, probabilities.gather(-1, top_words))
    losses = _normaliser(sampled_logits, sampled_probabilities) - label_logits
    # On a CPU, `scatter_` would copy the whole tile to fp32.
    at_labels = torch.arange(len(labels), device=labels.device)[:, None], labels
    probabilities[at_labels] = torch.zeros_like(top_logits)
    of_other_words = probabilities.sum(-1, keepdim=True).float()
    losses = torch.where(of_other_words < _NEARLY_CERTAIN, -torch.log1p(-of_other_words), losses)
    probabilities[at_labels] = torch.expm1(-losses).to(logits.dtype)  # That is `p - 1`.
    return losses[:, 0]


def _sample(values: Tensor, of_top_word: Tensor) -> Tensor:
    """The values of evenly spaced words and of the top word, in fp32."""
    step = max(1, values.shape[-1] // _SAMPLED_WORDS)
    return torch.cat([values[:, ::step], of_top_word], -1).float()


def _normaliser(logits: Tensor, probabilities: Tensor) -> Tensor:
    """Each token's `logsumexp`, as `(tokens, 1)`, from a sample of its words."""
    is_usable = probabilities > _SMALLEST_PROBABILITY
    estimates = (logits - probabilities.log()).where(is_usable, 0)
    return estimates.sum(-1, keepdim=True) / is_usable.sum(-1, keepdim=True)
