"""`lm-low-memory` under transformers' `Trainer`."""

import copy
import pickle
import subprocess
import sys

import pytest
import torch
import transformers
from rewriter_transforms.lm_heads import with_deferred_head
from torch.nn import functional

import fsdp_launch
import lm_training
from lm_comparison import VOCABULARY, batch, distance, tiny
from lm_training import TOKENS, both, run


@pytest.mark.parametrize("steps", [1, 3])
def test_the_same_results_without_the_logits(steps, said):
    stock, ours = both(gradient_accumulation_steps=steps)
    assert {"loss", "grad_norm", "eval_loss"} <= stock.metrics.keys()
    assert ours.metrics == pytest.approx(stock.metrics, abs=1e-4)
    assert distance(ours.gradients, stock.gradients) <= 1e-5
    assert stock.tokens >= TOKENS and max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3
    assert said() == []


def test_accumulation_under_bf16_autocast(said):
    exact = run(gradient_accumulation_steps=3).gradients
    stock, ours = both(gradient_accumulation_steps=3, bf16=True)
    assert 0 < distance(ours.gradients, exact) <= 1.5 * distance(stock.gradients, exact)
    assert max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3 and said() == []


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("shrink", [None, lambda logits, labels: logits.argmax(-1)])
def test_compute_metrics_gets_stocks_logits(shrink, bf16):
    arguments = {
        "compute_metrics": lm_training.checksum,
        "preprocess_logits_for_metrics": shrink,
    }
    stock, ours = both(arguments=arguments, bf16=bf16)
    assert ours.metrics["eval_checksum"] == pytest.approx(stock.metrics["eval_checksum"], abs=1e-7)
    assert (ours.evaluated_tokens < TOKENS / 3) == bool(shrink)


def shifted_loss(outputs, labels, num_items_in_batch=None):
    return functional.cross_entropy(outputs.logits[:, :-1].transpose(1, 2), labels[:, 1:])


class OwnLoss(transformers.Trainer):
    """It takes the labels away, as the example in transformers' manual does."""

    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels = inputs.pop("labels")
        outputs = model(**inputs)
        loss = self.loss_of(outputs.logits.view(-1, VOCABULARY), labels.view(-1))
        return (loss, outputs) if return_outputs else loss

    def loss_of(self, logits, labels):
        return torch.nn.CrossEntropyLoss(weight=torch.linspace(1, 2, VOCABULARY))(logits, labels)


class WholeLoss(OwnLoss):
    def loss_of(self, logits, labels):
        return logits.var()


OUTSIDE_LOSSES = {
    "label smoothing": {"label_smoothing_factor": 0.1},
    "compute_loss_func": {"arguments": {"compute_loss_func": shifted_loss}},
    "compute_loss": {"kind": OwnLoss},
    "label smoothing for Bart": {
        "label_smoothing_factor": 0.1,
        "model": lambda: tiny("BartForConditionalGeneration", is_decoder=False),
        "arguments": {"data_collator": lm_training.with_decoder_inputs},
    },
}


@pytest.mark.parametrize("case", OUTSIDE_LOSSES.values(), ids=OUTSIDE_LOSSES)
def test_a_loss_outside_the_model_saves_too(case, said):
    stock, ours = both(max_steps=2, **case)
    assert ours.metrics == pytest.approx(stock.metrics, abs=1e-4)
    assert distance(ours.gradients, stock.gradients) <= 1e-5
    assert stock.tokens >= TOKENS and max(ours.tokens, ours.evaluated_tokens) < TOKENS / 3
    assert said() == []


def test_label_smoothing_under_bf16_autocast():
    exact = run(label_smoothing_factor=0.1).gradients
    stock, ours = both(label_smoothing_factor=0.1, bf16=True)
    assert 0 < distance(ours.gradients, exact) <= 1.1 * distance(stock.gradients, exact)
    assert ours.tokens < TOKENS / 3


def test_an_outside_loss_that_needs_all_logits_runs_stock_and_says_so_once(said):
    stock, ours = both(kind=WholeLoss, max_steps=2)
    assert ours.metrics == pytest.approx(stock.metrics, abs=1e-6)
    assert distance(ours.gradients, stock.gradients) <= 1e-5
    assert said() == [
        "lm-low-memory runs the stock path for LlamaForCausalLM: "
        "`var` needs all the logits at once, or their gradient"
    ]


def test_a_classifier_is_left_alone(said):
    def classes(rows):
        inputs = transformers.default_data_collator(rows)
        return inputs | {"labels": inputs["input_ids"][:, 0] % 2}

    case = {"model": lambda: tiny("BertForSequenceClassification"), "label_smoothing_factor": 0.1}
    stock, ours = both(arguments={"data_collator": classes}, **case)
    assert ours.metrics == stock.metrics and said() == []


def test_data_parallel_runs_stock_and_says_so(said):
    """Its copies of the layer would share a `forward` that is bound to the first device's."""

    def compute_loss(model, inputs):
        assert "forward" not in vars(model.module.lm_head)
        return model(inputs["input_ids"]).logits

    logits = with_deferred_head(compute_loss, torch.nn.DataParallel(tiny()), batch())
    assert type(logits) is torch.Tensor
    assert said() == ["lm-low-memory runs the stock path under DataParallel: use DDP"]


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_of_the_model_that_is_made_within_a_step_is_stock(copied):
    def inner(model, inputs):
        return copied(model)

    def outer(model, inputs):
        return with_deferred_head(inner, model, inputs)

    made = with_deferred_head(outer, tiny(), batch())
    assert vars(made.lm_head).keys() == vars(tiny().lm_head).keys()
    assert type(made(batch()["input_ids"]).logits) is torch.Tensor


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad])
def test_generation_within_a_step_gives_no_warning(mode, said):
    def generate(model, inputs):
        return model.generate(inputs["input_ids"], max_new_tokens=2, do_sample=True)

    with mode():
        assert len(with_deferred_head(generate, tiny(), batch())) == 2
    assert said() == []


def test_the_output_layer_is_as_it_was_after_a_step_that_raises():
    def fail(outputs, labels, num_items_in_batch=None):
        raise ZeroDivisionError

    model = tiny()
    with lm_training.rewritten(), pytest.raises(ZeroDivisionError):
        run(model=lambda: model, arguments={"compute_loss_func": fail})
    assert vars(model.lm_head).keys() == vars(tiny().lm_head).keys()


def test_scheduled_it_imports_no_model_and_rewrites_those_that_are():
    script = """if True:
        import sys, rewriter
        rewriter.schedule("lm-low-memory")
        assert "torch" not in sys.modules
        from transformers import LlamaForCausalLM
        models = [name for name in sys.modules if ".modeling_" in name and ".models." in name]
        assert len(models) < 5, models
        print([(each.target, str(each.outcome)) for each in rewriter.status() if "llama" in each.target][0])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "lm-low-memory" not in done.stderr and done.returncode == 0, done.stderr
    assert done.stdout.endswith("modeling_llama:LlamaForCausalLM.forward', 'applied')\n")


def test_another_patchers_forward_matters_only_if_it_calls_a_head():
    script = """if True:
        import rewriter
        from transformers.models.llama import modeling_llama as llama
        for name in ("LlamaMLP", "LlamaModel"):
            getattr(llama, name).forward = lambda self, hidden: hidden
        report = rewriter.schedule("lm-low-memory")
        print([each.target.partition(":")[2] for each in report.results if "llama" in each.target])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "['LlamaForCausalLM.forward']\n", done.stderr


def test_two_ranks_of_ddp_and_fsdp():
    script = fsdp_launch.SCRIPT.with_name("lm_ranks.py")
    command = [*fsdp_launch.torchrun(fsdp_launch.free_port()), script]
    status, output = fsdp_launch.finish(fsdp_launch.start(command))
    assert status == 0 and "rank 0 agrees" in output and "rank 1 agrees" in output, output
