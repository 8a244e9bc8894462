"""What the pass over the tiles reads, writes, holds and waits for, on a head by itself."""

import contextlib
import functools

import pytest
import torch
from rewriter_transforms.lm_heads import call_head
from torch.nn import functional

from lm_traffic import Traffic
from rewriter_transforms.logits import bf16_softmax, devices

WORDS = 32_003
BF16 = functools.partial(torch.autocast, "cpu", torch.bfloat16)


def step(tokens, features, dtype, context=contextlib.nullcontext, is_stock=False, words=WORDS):
    """The loss, the two gradients, and the traffic of one forward and backward pass."""
    torch.manual_seed(0)
    head = torch.nn.Linear(features, words, bias=False).bfloat16().to(dtype)
    hidden = torch.randn(tokens, features).bfloat16().to(dtype).requires_grad_()
    labels = torch.randint(words, (tokens,))
    labels[1] = -100
    with Traffic(words, features) as traffic:
        with context():
            logits = head(hidden) if is_stock else call_head(head, head, hidden, labels)
            loss = functional.cross_entropy(logits.float(), labels)
        loss.backward()
    return loss, [hidden.grad, head.weight.grad], traffic


def error(gradients, exact):
    pairs = zip(gradients, exact, strict=True)
    return torch.stack([(each - right).norm() / right.norm() for each, right in pairs])


def test_a_bf16_logit_costs_at_most_ten_bytes_beside_the_products():
    stock, ours = (step(100, 8, torch.bfloat16, is_stock=each)[2] for each in (True, False))
    assert ours.other_bytes / (99 * WORDS) <= 10 < stock.other_bytes / (100 * WORDS)
    assert ours.product_bytes / (99 * WORDS) == 6


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_the_host_waits_once_and_before_the_first_tile(dtype):
    wait, *others = step(100, 8, dtype)[2].events
    assert wait == "wait" and set(others) == {"product"} and len(others) >= 8


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_while_a_cuda_graph_is_captured_the_host_never_waits(dtype, monkeypatch):
    stock_loss, stock_gradients, _ = step(100, 8, dtype, is_stock=True)
    monkeypatch.setattr(devices, "_is_capturing", lambda: True)  # This machine has no CUDA.
    loss, gradients, traffic = step(100, 8, dtype)
    assert set(traffic.events) == {"product"}
    torch.testing.assert_close(loss, stock_loss)
    assert error(gradients, stock_gradients).max() <= (1e-5 if dtype == torch.float32 else 2**-7)


@pytest.mark.parametrize("tokens", [4, 60, 127, 130, 250])
@pytest.mark.parametrize(
    ("dtype", "context"),
    [
        (torch.float32, contextlib.nullcontext),
        (torch.float32, BF16),
        (torch.bfloat16, contextlib.nullcontext),
    ],
    ids=["fp32", "bf16 autocast", "bf16 weights"],
)
def test_with_few_tokens_it_holds_no_more_than_stock_and_is_as_exact(tokens, dtype, context):
    run = functools.partial(step, tokens, 128, words=8009)
    _, exact, _ = run(torch.float32, is_stock=True)
    _, stock_gradients, stock = run(dtype, context, is_stock=True)
    _, gradients, ours = run(dtype, context)
    assert 0 < ours.peak_bytes <= stock.peak_bytes
    assert (error(gradients, exact) <= 1.5 * error(stock_gradients, exact) + 1e-5).all()


def rows_of_logits(kind, labels):
    logits = torch.randn(len(labels), WORDS, generator=torch.Generator().manual_seed(0))
    at_labels = torch.arange(len(labels)), labels
    if kind == "peaked":
        logits *= 4
    elif kind == "far below 0":
        logits = 4 * logits - 110
    elif kind == "nearly certain":
        logits[at_labels] = torch.linspace(12, 40, len(labels))
    elif kind == "masked words":
        logits[:, 100:] = -torch.inf
        logits[at_labels] = 0
    elif kind == "one word far ahead":
        logits[:, 7] = 500
    elif kind == "all equal":
        logits.zero_()
    return logits.bfloat16()


@pytest.mark.parametrize(
    ("kind", "most_error"),
    [
        ("flat", 3e-4),
        ("peaked", 3e-4),
        ("far below 0", 1e-3),  # bf16 has few numbers there, so many of the sample are equal.
        ("nearly certain", 3e-4),
        ("one word far ahead", 3e-4),
        ("masked words", 2**-8),  # A sample of three words, or of equal ones, cancels nothing.
        ("all equal", 2**-8),
    ],
)
def test_the_loss_and_gradient_of_bf16_logits_are_those_of_their_fp64_copy(kind, most_error):
    labels = torch.arange(64) * 499 + 11
    logits = rows_of_logits(kind, labels)
    copy = logits.double().requires_grad_()
    exact = functional.cross_entropy(copy, labels, reduction="none")
    exact.sum().backward()
    losses = bf16_softmax.overwrite_with_gradient(logits, labels[:, None])
    assert (losses - exact).abs().max() <= most_error
    # Also a tiny loss has its 8 bits, and so has each token's gradient.
    assert ((losses - exact).abs() <= 2**-6 * exact + 1e-14).all()
    assert ((logits - copy.grad).norm(dim=-1) <= 2**-7 * copy.grad.norm(dim=-1) + 1e-14).all()


def test_a_bf16_logit_that_is_not_a_number_shows_in_the_loss():
    logits = rows_of_logits("flat", torch.arange(2))
    logits[1, 12_345] = torch.nan
    losses = bf16_softmax.overwrite_with_gradient(logits, torch.arange(2)[:, None])
    assert losses.isnan().tolist() == [False, True]
