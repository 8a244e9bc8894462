"""`lm-low-memory` against stock models, on whichever transformers is installed."""

import contextlib
import functools
import importlib.util

import pytest
import torch
import transformers

import lm_comparison
from lm_comparison import LENGTH, ROWS, VOCABULARY, batch, differences, distance, tiny

TOKENS = ROWS * LENGTH
IS_5 = not transformers.__version__.startswith("4.")
BF16, FP16 = (functools.partial(torch.autocast, "cpu", d) for d in (torch.bfloat16, torch.float16))


def assert_saves(stock, ours):
    assert differences(ours, stock) == []
    assert stock.tokens >= TOKENS and ours.tokens < TOKENS / 3


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("LlamaForCausalLM", {}),
        ("LlamaForCausalLM", {"tie_word_embeddings": True}),
        ("Gemma2ForCausalLM", {"final_logit_softcapping": 0.1}),
        ("CohereForCausalLM", {}),
        ("GraniteForCausalLM", {"logits_scaling": 3.0}),
        ("PhiForCausalLM", {}),  # A head with a bias.
        ("MixtralForCausalLM", {"output_router_logits": True, "router_aux_loss_coef": 0.5}),
        ("GPT2LMHeadModel", {}),
        ("RobertaForCausalLM", {}),
        ("BartForCausalLM", {}),
    ],
    ids=str,
)
def test_a_kind_of_head(both, said, name, settings):
    assert_saves(*both(tiny(name, **settings)))
    assert said() == []


SHIFTED = {"shift_labels": batch(seed=7)["labels"]}


@pytest.mark.parametrize(
    "more",
    [
        {"num_items_in_batch": 500},
        {"num_items_in_batch": torch.tensor(500)},
        {"ignore_index": 500, "labels": batch()["labels"].clamp(min=500)},
        *[SHIFTED] * IS_5,
    ],
    ids=lambda more: next(iter(more)),
)
def test_an_option_of_the_loss(both, more):
    stock, ours = both(tiny(), batch() | more)
    assert_saves(stock, ours)
    assert stock.loss != lm_comparison.run(tiny(), batch()).loss


def test_with_every_label_ignored(both):
    stock, ours = both(tiny(), batch() | {"labels": torch.full((ROWS, LENGTH), -100)})
    assert stock.loss.isnan() and ours.loss.isnan()
    torch.testing.assert_close(ours.gradients, stock.gradients)


def test_a_label_outside_the_vocabulary_raises(llama):
    with pytest.raises((IndexError, RuntimeError), match="out of bounds"):
        llama(**batch() | {"labels": torch.full((ROWS, LENGTH), VOCABULARY)})


OWN = """
import types, torch

class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lm_head = torch.nn.Embedding({0}, 8), {1}

    def forward(self, input_ids, labels):
        logits = self.lm_head(self.embed(input_ids))
        loss = torch.nn.functional.cross_entropy(logits.view(-1, {0}), labels.view(-1))
        return types.SimpleNamespace(loss=loss, logits=logits)
"""
LINEAR = f"torch.nn.Linear(8, {VOCABULARY})"


@pytest.mark.parametrize("head", [LINEAR, f"torch.nn.Sequential(torch.nn.Linear(8, 8), {LINEAR})"])
def test_a_plain_module_of_the_users(both, toy, said, head):
    assert_saves(*both(toy.load(OWN.format(VOCABULARY, head)).Own()))
    assert said() == []


@pytest.mark.parametrize("storage", [torch.bfloat16, torch.float8_e4m3fn], ids=str)
def test_a_head_whose_weights_are_cast_only_while_it_runs(both, said, storage):
    model = tiny()
    head = model.lm_head.requires_grad_(False).to(storage)

    def widen(module, inputs):
        module.float()

    def narrow(module, inputs, logits):
        module.to(storage)

    head.register_forward_pre_hook(widen)
    head.register_forward_hook(narrow)
    assert_saves(*both(model))
    assert said() == []


def test_a_frozen_head(both):
    model = tiny()
    model.lm_head.requires_grad_(False)
    assert_saves(*both(model))


@pytest.mark.parametrize(
    "hook",
    [
        lambda logits, shift: None,
        lambda logits, shift: 2 * logits + shift,
        lambda logits, shift: logits * torch.sigmoid(logits),
        lambda logits, shift: logits.masked_fill(torch.arange(VOCABULARY) < 3, -1e4).clamp(max=0.1),
    ],
    ids=["watching", "a parameter", "used twice", "masking"],
)
def test_a_hook_on_the_head_runs_once_on_the_whole(both, hook, request):
    model, seen = tiny(), []
    model.shift = torch.nn.Parameter(torch.randn(VOCABULARY))

    def watch(module, inputs, logits):
        seen.append(logits.shape)
        return hook(logits, model.shift)

    model.lm_head.register_forward_hook(watch)
    model.lm_head.register_forward_pre_hook(lambda module, inputs: inputs[0] * 3)
    stock, ours = both(model)
    assert differences(ours, stock) == [] and seen == [(ROWS, LENGTH, VOCABULARY)] * 2
    assert ours.tokens < TOKENS / 3


def _in_place(module, inputs, logits):
    logits[..., 5:50].mul_(3)


def _with_gradient_hook(module, inputs, logits):
    logits.register_hook(lambda gradient: gradient * 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda head: head.register_forward_hook(
            lambda _, __, logits: logits - logits.mean(1, True)
        ),
        lambda head: head.register_forward_hook(_in_place),
        lambda head: head.register_forward_hook(_with_gradient_hook),
        lambda head: head.register_forward_hook(lambda _, __, x: torch.nn.functional.dropout(x)),
        lambda head: head.register_full_backward_hook(lambda _, inner, outer: (inner[0] * 2,)),
        lambda head: setattr(head, "forward", lambda hidden: hidden @ head.weight.T),
    ],
    ids=["over tokens", "in place", "gradient", "dropout", "backward", "no linear"],
)
def test_what_it_cannot_serve_runs_stock_and_says_so_once(both, said, change):
    change((model := tiny()).lm_head)
    both(model)
    stock, ours = both(model)
    assert differences(ours, stock) == []
    assert [each.partition(":")[0] for each in said()] == [
        "lm-low-memory runs the stock path for LlamaForCausalLM"
    ]


def with_lora(**options):
    import peft

    config = peft.LoraConfig(
        target_modules=["q_proj", "lm_head"], init_lora_weights=False, **options
    )
    return peft.get_peft_model(tiny(), config).train()


MODELS = {"plain": tiny, "capped": lambda: tiny("Gemma2ForCausalLM", final_logit_softcapping=1.0)}
if importlib.util.find_spec("peft"):  # The oldest environment has none.
    MODELS["lora"] = with_lora

    @pytest.mark.parametrize("options", [{}, {"lora_dropout": 0.5}, {"use_dora": True}], ids=str)
    def test_an_adapter_on_the_head(both, said, options):
        assert_saves(*both(with_lora(**options), kind=transformers.LlamaForCausalLM))
        assert said() == []

    @pytest.mark.parametrize("options", [{}, {"ensure_weight_tying": True}], ids=str)
    def test_a_tied_head_that_peft_trains_whole(both, said, options):
        import peft

        config = peft.LoraConfig(
            target_modules=["q_proj"], modules_to_save=["embed_tokens", "lm_head"], **options
        )
        model = peft.get_peft_model(tiny(tie_word_embeddings=True), config)
        assert_saves(*both(model, kind=transformers.LlamaForCausalLM))
        assert said() == []


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
@pytest.mark.parametrize(
    ("dtype", "context", "scale"),
    [
        (torch.float32, BF16, 1.0),
        (torch.float32, FP16, 2.0**14),
        (torch.bfloat16, contextlib.nullcontext, 1.0),
    ],
    ids=["bf16 autocast", "fp16 with a loss scale", "bf16 weights"],
)
def test_in_half_precision_it_is_as_near_to_fp32_as_stock(both, make, dtype, context, scale):
    model, inputs = make().to(dtype).float(), batch() | {"num_items_in_batch": 50_000}
    exact = lm_comparison.run(model, inputs).gradients
    kind = type(getattr(model, "get_base_model", lambda: model)())
    stock, ours = both(model.to(dtype), inputs, kind, context=context, scale=scale)
    assert 0 < distance(ours.gradients, exact) <= 1.5 * distance(stock.gradients, exact)
    assert ours.tokens < TOKENS / 3 and ours.loss.item() == pytest.approx(
        stock.loss.item(), rel=1e-4
    )
    torch.testing.assert_close(ours.logits, stock.logits)


def test_a_loss_scale_that_is_too_large_still_overflows(both):
    for run in both(tiny(), context=FP16, scale=2.0**40):
        assert not run.gradients["lm_head.weight"].isfinite().all()


@pytest.mark.parametrize("reentrant", [True, False])
def test_gradient_checkpointing(both, reentrant):
    model = tiny()
    model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    assert_saves(*both(model))
