"""`outputs.logits` under `lm-low-memory`, and the calls that it leaves alone."""

import contextlib
import copy
import io
import pickle

import pytest
import torch
from rewriter_transforms.lm_heads import with_deferred_head

import lm_comparison
from lm_comparison import LENGTH, ROWS, VOCABULARY, batch, tiny
from rewriter import RewriteError, rewrite

TOKENS = batch()["input_ids"]


def test_without_labels_and_in_generation_it_runs_stock():
    model = tiny().eval()
    stock = model(TOKENS).logits, model.generate(TOKENS, max_new_tokens=3)
    with rewrite(type(model).forward, "lm-low-memory"):
        logits = model(TOKENS).logits
        assert type(logits) is torch.Tensor and torch.equal(logits, stock[0])
        assert torch.equal(model.generate(TOKENS, max_new_tokens=3), stock[1])


def saved(logits):
    torch.save(logits, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "read",
    [
        lambda x: x,
        lambda x: x[0, -1],
        lambda x: x[:, -1].argmax(-1),
        lambda x: x[TOKENS > 500],
        lambda x: x[..., 3],
        lambda x: x[None, :, 1:].float().contiguous().view(-1, VOCABULARY),
        lambda x: x.view(-1),
        lambda x: x[[1, 1, 0]].logsumexp(-1),
        lambda x: x.index_select(1, torch.tensor([4, 4, 2])).sum(-1, keepdim=True),
        lambda x: x.index_select(2, torch.tensor([4, 4, 2])),
        lambda x: x.chunk(2)[1].mean(-1),
        lambda x: x.split([60, 7], dim=1)[1],
        lambda x: x.split(500, dim=-1)[1],
        lambda x: torch.stack([row.logsumexp(-1) for row in x]),
        lambda x: x.log_softmax(2).gather(2, TOKENS[..., None]),
        lambda x: x.gather(-1, torch.stack([TOKENS, TOKENS // 2], -1)),
        lambda x: x.softmax(1),
        lambda x: x.sum(1),
        lambda x: x.max(-1)[1],
        lambda x: x.max(1).values,
        lambda x: torch.max(x, -x),
        lambda x: x.double().logsumexp(-1),
        lambda x: x[:0].argmax(-1),
        lambda x: x.transpose(1, 2),
        lambda x: x.transpose(0, 1).argmax(-1),
        lambda x: x.permute(2, 0, 1).float().argmax(-1),
        lambda x: x.transpose(1, 2).transpose(-1, -2)[:, 3],
        lambda x: x.argmax(),
        lambda x: x > 0,
        lambda x: torch.cat([x, x]),
        lambda x: torch.tensor(x.tolist()),
        lambda x: torch.from_numpy(x.detach().cpu().numpy()),
        lambda x: x.data,
        lambda x: copy.deepcopy(x.detach()),
        lambda x: pickle.loads(pickle.dumps(x.detach())),
        saved,
    ],
)
def test_reading_gives_stocks(llama, said, read, mode):
    with mode():
        stock, ours = read(llama(TOKENS).logits), read(llama(**batch()).logits)
    torch.testing.assert_close(ours, stock)
    assert ours.requires_grad == stock.requires_grad and said() == []


def test_their_form_and_the_other_outputs_read_nothing(llama):
    with lm_comparison.Allocations() as allocations:
        loss, logits, *_ = llama(**batch(), return_dict=False)
        assert (logits.shape, logits.dtype) == ((ROWS, LENGTH, VOCABULARY), torch.float32)
        assert (len(logits), logits.size(-1), logits.device.type) == (ROWS, VOCABULARY, "cpu")
        loss.backward()
    assert 0 < allocations.tokens < LENGTH


def test_they_are_read_under_the_autocast_of_the_forward_pass(llama):
    with torch.autocast("cpu"):
        stock, ours = llama(TOKENS).logits, llama(**batch()).logits
    later = llama(**batch()).logits
    assert stock.dtype == torch.bfloat16 and torch.equal(ours, stock)
    with torch.autocast("cpu"):
        later = later.data
    assert torch.equal(later, llama(TOKENS).logits)


def test_a_change_in_place_shows_in_their_views(llama):
    logits = llama(**batch()).logits
    last = logits[:, -1]
    logits.zero_()
    assert not last.any()


@pytest.mark.parametrize(
    "change",
    [
        lambda model: torch.optim.SGD(model.parameters(), 0.1).step(),
        lambda model: torch.optim.AdamW(model.parameters(), fused=True).step(),
        lambda model: model.lm_head.weight.data[77, 3].add_(1e-6),
    ],
    ids=["a step", "a fused step", "through data"],
)
def test_after_the_weights_have_changed_it_raises(llama, change):
    early, late = llama(**batch()), llama(**batch())
    late.loss.backward()
    before = early.logits.tolist()
    change(llama)
    assert early.logits.tolist() == before
    for read in (torch.sum, lambda logits: logits.argmax(-1)):
        with pytest.raises(RewriteError, match="the head's weights have changed"):
            read(late.logits)


def test_after_a_cast_of_the_model_they_are_still_those_of_the_forward_pass(llama):
    stock, outputs = llama(TOKENS).logits, llama(**batch())
    llama.bfloat16()
    assert torch.equal(outputs.logits, stock)


@pytest.mark.parametrize("is_read", [False, True])
@pytest.mark.parametrize("ask", [torch.Tensor.retain_grad, lambda x: x.register_hook(print)])
def test_asking_for_their_gradient_is_not_passed_over_in_silence(llama, said, ask, is_read):
    logits = llama(**batch()).logits
    assert not is_read or logits.sum()
    ask(logits)
    assert "holds no gradient of the logits" in said()[0]


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_clone_outlasts_the_step_and_computes_only_its_tokens(llama, mode):
    stock, outputs = llama(TOKENS).logits[:, -1], llama(**batch())
    with mode(), lm_comparison.Allocations() as allocations:
        kept = outputs.logits[:, -1].detach().clone()
    outputs.loss.backward()
    torch.optim.SGD(llama.parameters(), 1.0).step()
    assert allocations.tokens == ROWS and torch.allclose(kept, stock, atol=1e-6)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_mode_of_the_first_read_does_not_stick(llama, mode):
    logits = llama(**batch()).logits
    with mode():
        logits.softmax(-1)
    ours, stock = (
        torch.autograd.grad(each.sum(), llama.lm_head.weight)
        for each in (logits, llama(TOKENS).logits)
    )
    torch.testing.assert_close(ours, stock)


@pytest.mark.parametrize("whole", [False, True])
def test_under_torch_compile(both, said, whole):
    torch.compiler.reset()
    model = tiny("Gemma2ForCausalLM", final_logit_softcapping=0.5, attn_implementation="eager")
    compiled = torch.compile(model, backend="aot_eager", fullgraph=whole)
    inputs, kinds = batch() | {"use_cache": False}, []
    stock = lm_comparison.run(model, inputs)
    with rewrite(type(model).forward, "lm-low-memory"):
        for _ in range(2):
            model.zero_grad()
            outputs = compiled(**inputs)
            outputs.loss.backward()
            kinds.append(getattr(outputs.logits, "is_read", True))
    gradients = {name: each.grad for name, each in model.named_parameters()}
    ours = lm_comparison.Run(outputs.loss, gradients, outputs.logits, 0)
    assert lm_comparison.differences(ours, stock) == []
    assert kinds == [whole] * 2 and len(said()) == whole


@pytest.mark.parametrize("whole", [False, True])
def test_a_trainers_deferral_does_not_make_torch_compile_start_again(said, whole):
    torch.compiler.reset()
    graphs, counts = [], []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    def compute_loss(model, inputs):
        labels = inputs.pop("labels")
        logits = model(**inputs, use_cache=False).logits
        return torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels), logits

    model = tiny(attn_implementation="eager", num_hidden_layers=1)
    stock_loss, _ = compute_loss(model, batch())
    compiled = torch.compile(model, backend=backend, fullgraph=whole)
    for _ in range(3):
        loss, logits = with_deferred_head(compute_loss, compiled, batch())
        counts.append(len(graphs))
    torch.testing.assert_close(loss, stock_loss)
    assert 0 < counts[0] == counts[-1]
    assert getattr(logits, "is_read", True) == whole and len(said()) == whole


def test_compiled_under_bf16_autocast_it_is_as_near_to_fp32_as_stock():
    model, inputs = tiny(attn_implementation="eager"), batch() | {"use_cache": False}
    exact, distances = lm_comparison.run(model, inputs).gradients, []
    for change in (contextlib.nullcontext, lambda: rewrite(type(model).forward, "lm-low-memory")):
        model.zero_grad()
        with change(), torch.autocast("cpu"):
            outputs = torch.compile(model, backend="aot_eager")(**inputs)
        outputs.loss.backward()
        gradients = {name: each.grad for name, each in model.named_parameters()}
        distances.append(lm_comparison.distance(gradients, exact))
    assert 0 < distances[1] <= 1.5 * distances[0] and not outputs.logits.is_read


class _Holder(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, labels=tokens, use_cache=False).loss


def test_an_exported_model_runs_stock_and_says_so(llama, said):
    exported = torch.export.export(holder := _Holder(llama), (TOKENS,))
    assert exported.module()(TOKENS).item() == pytest.approx(holder(TOKENS).item(), abs=1e-5)
    assert len(said()) == 1
