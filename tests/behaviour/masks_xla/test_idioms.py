"""The idioms on torch_xla's CPU device."""

import logging

import pytest
import torch
import torch_xla
from torch_xla.debug import metrics

import mask_idioms
from mask_idioms import IDIOMS, operands, rewritten

STEPS = 10


def on_device(*tensors):
    return [each.to(torch_xla.device()) for each in tensors]


def samples(name):
    return (metrics.metric_data(name) or [0])[0]


def run(function):
    """Each step's result, then the compilations, fallbacks and host transfers of all steps."""
    torch_xla.sync()
    metrics.clear_all()
    results = []
    for step in range(STEPS):
        results.append(function(*on_device(*operands(step))))
        torch_xla.sync()
    compilations = samples("CompileTime")
    fallbacks = {name for name in metrics.counter_names() if name.startswith("aten::")}
    transfers = samples("TransferFromDeviceTime")
    return [each.cpu() for each in results], compilations, fallbacks, transfers


@pytest.mark.parametrize("idiom", IDIOMS)
def test_it_compiles_once_where_stock_compiles_at_every_step(idiom):
    _, compilations, fallbacks, transfers = run(idiom)
    assert compilations >= STEPS
    assert fallbacks & {"aten::nonzero", "aten::masked_select"}
    assert transfers >= STEPS

    results, compilations, fallbacks, transfers = run(rewritten(idiom))
    assert (compilations, fallbacks, transfers) == (1, set(), 0)
    torch.testing.assert_close(results, [idiom(*operands(step)) for step in range(STEPS)])


@pytest.mark.parametrize("idiom", IDIOMS)
def test_gradients_and_aliases_are_those_of_stock_on_the_cpu(idiom):
    def observe(function, x, y, m):
        leaves = x.requires_grad_(), y.requires_grad_()
        base = x.t().clone()
        result = function(base.t(), y, m)
        gradients = torch.autograd.grad(result.sum() + base.sum(), leaves, materialize_grads=True)
        torch_xla.sync()
        return [each.detach().cpu() for each in (result, base, *gradients)]

    found = observe(rewritten(idiom), *on_device(*operands(4)))
    torch.testing.assert_close(found, observe(idiom, *operands(4)))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.long, torch.bool])
@pytest.mark.parametrize("name", ["store", "store_by_variable", "copy", "total", "maximum"])
def test_other_dtypes(name, dtype):
    idiom = getattr(mask_idioms, name)
    x, y, m = operands(2)
    x, y = (3 * x).round().to(dtype), (3 * y).round().to(dtype)
    found = rewritten(idiom)(*on_device(x, y, m)).cpu()
    torch.testing.assert_close(found, idiom(x, y, m))


def test_a_mask_on_the_host():
    x, y, m = operands(2)
    found = rewritten(mask_idioms.add)(*on_device(x, y), m).cpu()
    torch.testing.assert_close(found, mask_idioms.add(x, y, m))


def test_a_mask_of_the_wrong_shape_raises():
    x, y, m = on_device(*operands(2))
    with pytest.raises(Exception, match="mask") as stock:
        mask_idioms.store(x, y, m[:, :1])
    with pytest.raises(stock.type, match="mask"):
        rewritten(mask_idioms.store)(x, y, m[:, :1])


def test_an_empty_extreme_is_nan_as_documented():
    x, y, m = on_device(*operands(2))
    assert rewritten(mask_idioms.maximum)(x, y, m & ~m).isnan()


def test_a_store_that_stays_dynamic_is_logged(caplog):
    def scatter(x, m, values):
        x[m] = values
        return x

    given = on_device(torch.zeros(3), torch.tensor([True, False, True]), torch.tensor([1.0, 2.0]))
    with caplog.at_level(logging.INFO, "rewriter"):
        assert rewritten(scatter)(*given).tolist() == [1, 0, 2]
    assert "keeps its dynamic shape" in caplog.text
    assert "in scatter" in caplog.text
