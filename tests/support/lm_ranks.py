"""Under torchrun: compares `lm-low-memory` with stock on each rank, under DDP, FSDP and FSDP2."""

import contextlib
import itertools
import re
import sys

import torch
import transformers
from torch.distributed import fsdp
from torch.distributed.device_mesh import init_device_mesh

from lm_comparison import LENGTH, Allocations, batch, distance, tiny
from rewriter import RewriteError, rewrite
from rewriter_transforms.notices import say_once

CPU = torch.device("cpu")


def units(model, has_own_head):
    return [*model.model.layers, *[model.lm_head] * has_own_head]


def ddp(model, dtype, has_own_head):
    """With `find_unused_parameters`, as `Trainer` has it, DDP clones the outputs."""
    return torch.nn.parallel.DistributedDataParallel(model, find_unused_parameters=has_own_head)


def fsdp1(model, dtype, has_own_head):
    return fsdp.FullyShardedDataParallel(
        model,
        auto_wrap_policy=fsdp.wrap.CustomPolicy(units(model, has_own_head).__contains__),
        mixed_precision=fsdp.MixedPrecision(dtype, torch.float32),
        device_id=CPU,
        use_orig_params=True,
    )


def fsdp2(model, dtype, has_own_head):
    policy, mesh = fsdp.MixedPrecisionPolicy(dtype, torch.float32), init_device_mesh("cpu", (2,))
    for unit in (*units(model, has_own_head), model):
        fsdp.fully_shard(unit, mesh=mesh, mp_policy=policy, reshard_after_forward=True)
    return model


def gradients_of(model):
    named = ((n, p.grad) for n, p in model.named_parameters() if p.grad is not None)
    return {n: getattr(g, "to_local", g.detach)().double() for n, g in named}


def train(wrap, dtype, has_own_head):
    """Two steps of two batches each. Gives the last gradients, outputs, and evaluated logits."""
    model = wrap(tiny(tie_word_embeddings=not has_own_head), dtype, has_own_head)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    autocast = torch.autocast("cpu", enabled=dtype == torch.bfloat16)
    with Allocations() as allocations:
        for step in range(2):
            optimizer.zero_grad()
            for part in range(2):
                with autocast:
                    outputs = model(
                        **batch(seed=4 * step + 2 * part + torch.distributed.get_rank())
                    )
                outputs.loss.backward()
            optimizer.step()
    gradients = gradients_of(model)
    with torch.no_grad(), autocast:
        logits = model(**batch()).logits + 0
    return gradients, allocations.tokens, outputs, logits.data


def compare(wrap, has_own_head):
    runs = {}
    for name in ("stock", "ours"):
        forward = transformers.LlamaForCausalLM.forward
        with rewrite(forward, "lm-low-memory") if name == "ours" else contextlib.nullcontext():
            runs[name] = [train(wrap, d, has_own_head) for d in (torch.float32, torch.bfloat16)]
    (exact, stock), (full, half) = runs["stock"], runs["ours"]
    case = wrap.__name__, has_own_head
    assert distance(full[0], exact[0]) <= 1e-5, case
    assert 0 < distance(half[0], exact[0]) <= 1.5 * distance(stock[0], exact[0]), case
    assert max(full[1], half[1]) < LENGTH < exact[1], case
    torch.testing.assert_close(full[3], exact[3])
    try:  # After the step they are stock's, or there is an error. They are never others.
        torch.testing.assert_close(full[2].logits.data, exact[2].logits.data)
    except RewriteError as error:
        assert re.search("weights have (changed|been resharded)", str(error)), (case, error)


def own_loss(outputs, labels):
    return outputs.loss


def outside_loss(outputs, labels):
    """Only this gives a gradient, so no hook on the model's own loss is called."""
    log_probs = outputs.logits.float().log_softmax(-1)
    return -log_probs.gather(-1, labels[..., None].clamp(min=0)).mean() - log_probs.mean(-1).mean()


def use_logits(wrap, has_own_head, loss, are_read):
    """Two steps in which the logits are used between the forward and the backward pass."""
    model = wrap(tiny(tie_word_embeddings=not has_own_head), torch.float32, has_own_head)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with Allocations() as allocations:
        for step in range(2):
            optimizer.zero_grad()
            inputs = batch(seed=2 * step + torch.distributed.get_rank())
            outputs = model(**inputs)
            seen = outputs.logits.data if are_read else outputs.logits.argmax(-1)
            loss(outputs, inputs["labels"]).backward()
            optimizer.step()
    return gradients_of(model), seen, allocations.tokens


def compare_uses(wrap, has_own_head):
    for loss, are_read in [(own_loss, True), (own_loss, False), (outside_loss, False)]:
        case = wrap.__name__, has_own_head, loss.__name__, are_read
        stock_gradients, stock_seen, _ = use_logits(wrap, has_own_head, loss, are_read)
        with rewrite(transformers.LlamaForCausalLM.forward, "lm-low-memory"):
            gradients, seen, tokens = use_logits(wrap, has_own_head, loss, are_read)
        assert distance(gradients, stock_gradients) <= 1e-5, case
        torch.testing.assert_close(seen, stock_seen)
        assert are_read or tokens < LENGTH, case


if __name__ == "__main__":
    torch.distributed.init_process_group("gloo")
    for each in itertools.product((ddp, fsdp1, fsdp2), (False, True)):
        compare(*each)
        compare_uses(*each)
    assert say_once.cache_info().currsize == 0
    sys.stdout.write(f"rank {torch.distributed.get_rank()} agrees\n")
    torch.distributed.destroy_process_group()
