"""Code that the transform did not edit must never compute on half-precision logits."""

import pytest
import torch

from rewriter import RewriteError
from rewriter_transforms.dpo import chunks, deferred


@pytest.fixture(params=[torch.bfloat16, torch.float16], ids=str)
def logits(request):
    deferred.say_once.cache_clear()
    values = torch.randn(2, 7, 33, generator=torch.Generator().manual_seed(0))
    return (8 * values).to(request.param).requires_grad_()


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x.softmax(-1),
        lambda x: x[:, :-1].contiguous() / 0.7,
        lambda x: torch.cat([x.chunk(2)[1], x.detach()]),
        lambda x: torch.logsumexp(input=x, dim=-1),
    ],
    ids=["method", "operator", "list", "keyword"],
)
def test_an_unknown_use_gets_the_fp32_copy_and_says_so_once(logits, use, caplog):
    for _ in range(2):
        result = use(deferred.defer(logits))
    assert type(result) is torch.Tensor
    torch.testing.assert_close(result, use(logits.float()), atol=0, rtol=0)
    assert len(caplog.messages) == 1
    assert "runs the stock path" in caplog.text


@pytest.mark.parametrize("change", [lambda x: x.div_(2), lambda x: x.__setitem__(0, 1.0)])
def test_a_change_in_place_is_refused_since_it_would_be_lost(logits, change):
    with pytest.raises(RewriteError, match="in place"):
        change(deferred.defer(logits.detach()))


@pytest.mark.parametrize("rows", [1, 4, 100])
def test_log_probs_and_their_gradient_are_those_of_the_fp32_copy(logits, rows, monkeypatch):
    monkeypatch.setattr(chunks, "_CPU_CHUNK_ELEMENTS", rows * 33)
    with torch.no_grad():
        logits[..., -1] = -torch.inf  # A word that the model rules out.
    labels, incoming = torch.arange(12).view(2, 6), torch.linspace(-2, 2, 12).view(2, 6)
    copy = logits.float()[:, :-1]
    stock = copy.gather(-1, labels[..., None])[..., 0] - copy.logsumexp(-1)
    lean = chunks.log_probs(deferred.defer(logits)[:, :-1], labels)
    assert torch.equal(lean, stock)
    assert torch.equal(*(torch.autograd.grad(each, logits, incoming)[0] for each in (lean, stock)))


@pytest.mark.parametrize(("tokens", "rows"), [(1, 1), (512, 128), (513, 129)])
def test_off_the_cpu_a_chunk_is_a_sixteenth_of_the_tokens(tokens, rows):
    logits = torch.empty(4, tokens, 128_000, dtype=torch.float16, device="meta", requires_grad=True)
    labels = torch.empty(4, tokens, dtype=torch.long, device="meta")
    assert chunks.rows_per_chunk(logits) == rows
    chunks.log_probs(deferred.defer(logits), labels).sum().backward()
    assert (logits.grad.shape, logits.grad.dtype) == (logits.shape, torch.float16)
