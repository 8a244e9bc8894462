"""`lm-low-memory` on torch_xla, where no shape may depend on the labels."""

import torch
import torch_xla
from torch_xla.debug import metrics

import lm_comparison
from rewriter import rewrite


def test_it_gives_stocks_results_and_other_labels_compile_nothing(said):
    model, device, compilations = lm_comparison.tiny(), torch_xla.device(), []
    stock = lm_comparison.run(model, lm_comparison.batch())
    rewrite(type(model.to(device)).forward, "lm-low-memory")
    for ignored in (9, 7, 5, 0):
        (inputs := lm_comparison.batch())["labels"][1, :ignored] = -100
        model.zero_grad()
        outputs = model(use_cache=False, **{key: each.to(device) for key, each in inputs.items()})
        outputs.loss.backward()
        torch_xla.sync(wait=True)
        compilations.append(metrics.metric_data("CompileTime")[0])
    assert compilations[1] == compilations[-1] and not outputs.logits.is_read and said() == []
    gradients = {name: each.grad.cpu().double() for name, each in model.named_parameters()}
    with torch.no_grad():
        ours = lm_comparison.Run(outputs.loss.cpu(), gradients, outputs.logits.cpu() + 0, 0)
    assert lm_comparison.differences(ours, stock) == []
