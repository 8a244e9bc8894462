"""A language model's loss, gradients and logits, stock and with `lm-low-memory`."""

from typing import NamedTuple

import numpy
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from lm_inputs import LENGTH, ROWS, batch
from lm_tiny import VOCABULARY, tiny

__all__ = [
    "LENGTH", "ROWS", "VOCABULARY", "Allocations", "Run", "batch", "differences", "distance", "run",
    "tiny",
]  # fmt: skip


class Run(NamedTuple):
    loss: torch.Tensor
    gradients: dict
    logits: torch.Tensor
    tokens: int  # The most for which one tensor had a number for each word.


class Allocations(TorchDispatchMode):
    """Notes the most tokens for which a new tensor has had a number for each word."""

    def __init__(self, vocabulary=VOCABULARY):
        super().__init__()
        self.vocabulary, self.tokens = vocabulary, 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for each in tree_leaves(result):
            if type(each) is torch.Tensor and each.shape[-1:] == (self.vocabulary,):
                is_weight = each.ndim == 2 and each.stride(0) == 1
                if not each.is_meta and not is_weight:
                    self.tokens = max(self.tokens, each.numel() // self.vocabulary)
        return result


def run(model, inputs, context=torch.enable_grad, scale=1.0):
    model.zero_grad()
    torch.manual_seed(1)
    numpy.random.seed(1)  # Speech models draw from it which stretches of a sound they mask.
    with Allocations() as allocations:
        with context():
            outputs = model(**inputs)
        (outputs.loss * scale).backward()
    named = model.named_parameters()
    gradients = {name: p.grad.double() / scale for name, p in named if p.grad is not None}
    logits = _logits_in(outputs).detach() + 0
    return Run(outputs.loss.detach(), gradients, logits, allocations.tokens)


def _logits_in(outputs):
    if hasattr(outputs, "prediction_logits"):  # The model has logits for a second task too.
        return outputs.prediction_logits
    if type(outputs).__name__ == "SeamlessM4Tv2TextToUnitOutput":
        return outputs.last_hidden_state
    return outputs.logits


def distance(gradients, reference):
    """The relative norm of the difference, over all parameters."""
    assert gradients.keys() == reference.keys()
    return (
        _norm(gradients[n] - g for n, g in reference.items()) / _norm(reference.values())
    ).item()


def differences(ours, stock):
    """What is not as in stock, in fp32. A gradient that is only rounding noise has no relative error."""
    found = []
    if not abs(ours.loss - stock.loss) <= 1e-5:
        found.append(f"the loss is {ours.loss}, not {stock.loss}")
    if ours.gradients.keys() != stock.gradients.keys():
        return [*found, "other parameters have a gradient"]
    noise = 1e-7 * _norm(stock.gradients.values())
    for name, gradient in stock.gradients.items():
        if not (ours.gradients[name] - gradient).norm() <= 1e-4 * gradient.norm() + noise:
            found.append(f"the gradient of {name}")
    is_alike = (ours.logits.shape, ours.logits.dtype) == (stock.logits.shape, stock.logits.dtype)
    if not is_alike or not torch.allclose(ours.logits, stock.logits, atol=1e-5):
        found.append("the logits")
    return found


def _norm(tensors):
    return torch.stack([each.norm() for each in tensors]).norm()
