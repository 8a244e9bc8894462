"""A head and its cross entropy by themselves in bf16, forward and backward, for benchmark_lm.py."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import step_meter


@dataclass(frozen=True)
class Shape:
    tokens: int
    features: int
    words: int


SHAPES = {
    "tiny-head": Shape(tokens=2048, features=32, words=65_536),
    "real-head": Shape(tokens=4096, features=2048, words=49_152),  # That of SmolLM2-1.7B.
}
VARIANTS = ("stock", "torch", "ours")
_TIMED_STEPS = 3  # The first only warms up.


def measure(what: str, variant: str, shape_name: str, device: str) -> dict[str, float]:
    """The loss and the time, or else the peak memory and the bytes that are moved for a logit."""
    from lm_traffic import Traffic

    shape = SHAPES[shape_name]
    step = _step(variant, shape, device)
    steps = step_meter.Steps(device, what)
    for _ in range(_TIMED_STEPS if what == "time" else 1):
        steps.begin()
        loss = step()
        steps.end()
    if what == "time":
        return {"loss": loss, "seconds": steps.figures()["seconds"]}
    figures = {"MiB": steps.figures()["MiB"]}
    if variant == "torch":  # It is one operation, whose traffic cannot be watched.
        return figures
    with Traffic(shape.words, shape.features) as traffic:
        step()
    logits = shape.tokens * shape.words
    return figures | {
        "other_bytes": traffic.other_bytes / logits,
        "product_bytes": traffic.product_bytes / logits,
        "weight_bytes": traffic.weight_bytes / logits,
    }


def _step(variant: str, shape: Shape, device: str) -> Callable[[], float]:
    """A function that computes the loss and both gradients, and gives the loss."""
    import torch
    from rewriter_transforms.lm_heads import call_head
    from torch.nn import functional

    torch.manual_seed(0)
    placed = {"dtype": torch.bfloat16, "device": device}
    head = torch.nn.Linear(shape.features, shape.words, bias=False, **placed)
    hidden = torch.randn(shape.tokens, shape.features, requires_grad=True, **placed)
    labels = torch.randint(shape.words, (shape.tokens,), device=device)

    def loss() -> Any:
        if variant == "torch":
            options = torch.nn.LinearCrossEntropyOptions()  # Without them it holds all the logits.
            return functional.linear_cross_entropy(hidden, head.weight, labels, options=options)
        logits = call_head(head, head, hidden, labels) if variant == "ours" else head(hidden)
        return functional.cross_entropy(logits.float(), labels)

    def step() -> float:
        value = loss()
        torch.autograd.grad(value, [hidden, head.weight])
        return float(value.item())

    return step
