"""Losses that a program computes from `outputs.logits` under `lm-low-memory`."""

import contextlib
import weakref

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from lm_comparison import LENGTH, ROWS, VOCABULARY, Allocations, batch, distance, tiny
from lm_traffic import Traffic
from rewriter import rewrite

LABELS = batch()["labels"]
ALL_COUNTED = {"input_ids": batch()["input_ids"], "labels": batch()["input_ids"]}
WEIGHTS = torch.linspace(1, 2, VOCABULARY)


def gradients_of(use):
    """Stock's and ours, after `use` has had the outputs."""
    model, found = tiny(tie_word_embeddings=True, attn_implementation="eager"), []
    for change in (contextlib.nullcontext, lambda: rewrite(type(model).forward, "lm-low-memory")):
        model.zero_grad()
        with change():
            use(model, model(**batch()))
        found.append({name: each.grad.clone() for name, each in model.named_parameters()})
    return found


def _twice(model, outputs):
    outputs.loss.backward(retain_graph=True)
    (3 * outputs.loss).backward()


def _second_order(model, outputs):
    first = torch.autograd.grad(outputs.loss, list(model.parameters()), create_graph=True)
    sum(each.square().sum() for each in first).backward()


class _Reversed(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        return logits.clone()

    @staticmethod
    def backward(ctx, gradient):
        return -gradient


@pytest.mark.parametrize(
    "use",
    [
        _twice,
        _second_order,
        lambda _, out: (out.loss + out.logits.square().mean()).backward(),
        lambda _, out: out.logits[:, 2:9, :100].logsumexp(-1).sum().backward(),
        lambda _, out: (out.loss + _Reversed.apply(out.logits).logsumexp(-1).mean()).backward(),
        lambda _, out: (out.loss + (out.logits.detach() * 2).logsumexp(-1).sum()).backward(),
        lambda _, out: (
            torch.nn.functional.cross_entropy(
                out.logits.flatten(0, 1), batch()["labels"].flatten(), reduction="none"
            )
            .square()
            .sum()
            .backward()
        ),
    ],
    ids=["twice", "second order", "another loss", "a slice", "a function", "detached", "per token"],
)
def test_other_uses_of_autograd(use):
    stock, ours = gradients_of(use)
    assert distance(ours, stock) <= 1e-5


def turned(logits, **options):
    return functional.cross_entropy(logits.transpose(1, 2), LABELS, **options)


def of_label(values):
    return values.gather(-1, LABELS.clamp(min=0)[..., None])


TILED_LOSSES = {
    "transposed": turned,
    "permuted and cast": lambda x: functional.cross_entropy(x.permute(0, 2, 1).float(), LABELS),
    "transposed, for each token": lambda x: turned(x, reduction="none")[:, 5:].square().mean(),
    "smoothed": lambda x: turned(x, label_smoothing=0.2),
    "weighted": lambda x: turned(x, weight=WEIGHTS),
    "weighted, smoothed and summed": lambda x: turned(
        x, weight=WEIGHTS, label_smoothing=0.2, reduction="sum"
    ),
    "nll_loss": lambda x: functional.nll_loss(x.log_softmax(-1).flatten(0, 1), LABELS.flatten()),
    "nll_loss, weighted and transposed": lambda x: functional.nll_loss(
        x.log_softmax(-1).transpose(1, 2), LABELS, WEIGHTS
    ),
    "the largest logit": lambda x: torch.max(x, dim=-1, keepdim=True).values.mean(),
    "picked log-probabilities": lambda x: of_label(x.log_softmax(-1)).mean(),
    "picked probabilities": lambda x: of_label(functional.softmax(x / 2, dim=2)).sum(),
    "two uses": lambda x: (of_label(x)[..., 0] - x.logsumexp(-1)).mean(),
    "two uses of other tokens": lambda x: turned(x) + x[1, 20:].logsumexp(-1).square().mean(),
    "a token twice": lambda x: x[[1, 1]].logsumexp(-1).sum() + x.mean(-1).sum(),
    "a use of no token": lambda x: turned(x) + x[:0].logsumexp(-1).sum(),
    "an entropy": lambda x: (x.softmax(-1) * x.log_softmax(-1)).sum(-1).mean(),
}


@pytest.mark.parametrize("loss", TILED_LOSSES.values(), ids=TILED_LOSSES)
def test_a_loss_that_takes_each_token_by_itself_saves(loss, said):
    losses, tokens = [], []

    def use(model, outputs):
        with Allocations() as allocations:
            losses.append(loss(outputs.logits))
            losses[-1].backward()
        tokens.append(allocations.tokens)

    stock, ours = gradients_of(use)
    torch.testing.assert_close(losses[1], losses[0])
    assert distance(ours, stock) <= 1e-5
    assert tokens[1] < ROWS * LENGTH / 3 <= tokens[0] and said() == []


def products_at_each_step(model, loss):
    """How many products with the whole vocabulary each of three steps makes, for each token."""
    counts = []
    for _ in range(3):
        with Traffic(VOCABULARY) as traffic:
            loss(model(**ALL_COUNTED)).backward()
        counts.append(round(traffic.products / (ROWS * LENGTH * model.config.hidden_size)))
    return counts


def test_the_models_own_loss_takes_stocks_three_products(llama):
    assert products_at_each_step(llama, lambda out: out.loss) == [3, 3, 3]


def test_a_second_loss_that_reads_the_logits_runs_stock_from_the_second_step(llama, said):
    counts = products_at_each_step(llama, lambda out: out.loss + out.logits.square().mean())
    assert counts == [7, 3, 3]
    assert said() == [
        "lm-low-memory runs the stock path for LlamaForCausalLM: "
        "`mean` needs all the logits at once, or their gradient"
    ]
    with torch.no_grad():  # Evaluation has no such loss, and still saves.
        assert not llama(**batch()).logits.is_read


def test_a_second_loss_for_each_token_shares_the_first_ones_passes_from_the_second_step(llama):
    counts = products_at_each_step(llama, lambda out: out.loss + out.logits.logsumexp(-1).mean())
    assert counts == [7, 4, 4]


def test_a_metric_comes_from_the_losss_pass_from_the_second_step(llama):
    def loss_after_metric(outputs):
        assert torch.equal(outputs.logits.argmax(-1), likeliest_words)
        return outputs.loss

    likeliest_words = llama(ALL_COUNTED["input_ids"]).logits.argmax(-1)
    assert products_at_each_step(llama, loss_after_metric) == [4, 3, 3]


@pytest.mark.parametrize("second", [lambda x: x.var(), lambda x: x.logsumexp(-1).mean()])
def test_a_checkpoint_around_the_whole_model_repeats_the_same_choices(second):
    def use(model, _):
        def losses():
            outputs = model(**batch(), use_cache=False)
            return outputs.loss + second(outputs.logits)

        for _ in range(2):
            checkpoint(losses, use_reentrant=False).backward()

    stock, ours = gradients_of(use)
    assert distance(ours, stock) <= 1e-5


@pytest.mark.parametrize("loss", [turned, lambda x: x.logsumexp(-1).sum(), lambda x: x.var()])
def test_a_loss_that_is_kept_after_its_backward_pass_holds_no_hidden_states(llama, loss):
    memory = []

    def watch(module, inputs):
        memory.append(weakref.ref(inputs[0].untyped_storage()))

    llama.model.requires_grad_(False)
    llama.lm_head.register_forward_pre_hook(watch)
    kept = loss(llama(**batch()).logits)
    assert memory[0]() is not None
    kept.backward()
    assert memory[0]() is None
