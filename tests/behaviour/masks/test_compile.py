import pytest
import torch
from torch._dynamo.utils import counters

import mask_idioms
from mask_idioms import IDIOMS, operands, rewritten


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def run(function, step):
    x, y, m = operands(step)
    leaves = x.requires_grad_(), y.requires_grad_()
    target = x.clone()
    result = function(target, y, m)
    return result, target, torch.autograd.grad(result.sum(), leaves, materialize_grads=True)


def trace(function, steps):
    """The graphs that some steps make, and the reasons for breaks between them."""
    graphs = []
    counters.clear()
    compiled = torch.compile(function, backend=lambda graph, _: graphs.append(graph) or graph)
    for step in range(steps):
        compiled(*operands(step))
    return graphs, list(counters["graph_break"])


@pytest.mark.parametrize("name", ["copy", "add", "multiply", "total", "mean", "maximum"])
def test_stock_code_breaks_the_graph(name):
    _, breaks = trace(getattr(mask_idioms, name), steps=1)
    assert "Dynamic shape operator" in breaks[0]


@pytest.mark.parametrize("idiom", IDIOMS)
def test_no_idiom_breaks_the_graph(idiom):
    # Not `fullgraph=True` alone, under which torch accepts shapes that depend on the data.
    graphs, breaks = trace(rewritten(idiom), steps=3)
    assert (len(graphs), breaks) == (1, [])
    assert "torch.where" in graphs[0].code


@pytest.mark.parametrize("idiom", IDIOMS)
def test_compiled_values_and_gradients_are_those_of_stock(idiom):
    compiled = torch.compile(rewritten(idiom), backend="aot_eager", fullgraph=True)
    for step in (0, 7):
        torch.testing.assert_close(run(compiled, step), run(idiom, step))


def everything(x, y, m):
    x[m] = 0.25
    x[1:, m[0]] *= y[1:, m[0]]
    x[m[:, 0]] = y[0]
    return x[m].mean() + x[~m].max()


def test_with_dynamic_sizes():
    compiled = torch.compile(rewritten(everything), backend="eager", fullgraph=True, dynamic=True)
    for rows in (12, 9):
        found, expected = ([each[:rows] for each in operands(3)] for _ in range(2))
        torch.testing.assert_close(compiled(*found), everything(*expected))


def test_a_functionalized_graph_computes_and_raises_as_stock_does():
    # As far as the default back end goes before it needs a C++ compiler.
    compiled = torch.compile(rewritten(everything), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(*operands(3)), everything(*operands(3)))
    x, y, m = operands(3)
    with pytest.raises(RuntimeError, match="selects nothing"):
        compiled(x, y, torch.ones_like(m))


def test_an_update_by_a_tensor_at_an_index_that_is_no_mask():
    def update(x, y, i):
        x[i] += y[i]
        x[i] *= y.sum()
        return x

    compiled = torch.compile(rewritten(update), backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(*operands(1)[:2], 2), update(*operands(1)[:2], 2))


def test_other_objects_and_indexes_are_traced_too():
    def mixed(x, i, key):
        found = {key: 1}
        found[key] += 1
        other = {key: 0}
        other[key] = found[key]
        x[i] += other[key]
        return x[i].sum()

    compiled = torch.compile(rewritten(mixed), backend="eager", fullgraph=True)
    for index in (1, torch.tensor([0, 2])):
        assert compiled(torch.ones(3), index, "a") == mixed(torch.ones(3), index, "a")


def test_a_graph_break_in_the_middle_of_a_site():
    def broken(x, m):
        x[m] += torch._dynamo.graph_break() or 2
        return x

    compiled = torch.compile(rewritten(broken), backend="eager")
    assert compiled(torch.ones(2), torch.tensor([True, False])).tolist() == [3, 1]
