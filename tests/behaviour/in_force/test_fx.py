import pytest
import torch

from rewriter import add_parameter, rewrite, wrap

MODEL = """
import torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 2)

    def forward(self, {}):
        return self.layer(x) * {}
"""
FORMS = {"x": "2", "x, y=3": "y", "x, *, y=3": "y", "x, y=3, **kwargs": "y", "x, *args": "2"}


def plus_one(original, self, x, *args, **kwargs):
    return original(self, x + 1, *args, **kwargs) + 1


@pytest.mark.parametrize(
    "more", [[], [wrap(lambda f, *a, **k: -f(*a, **k)), add_parameter("z=0")]], ids=["one", "two"]
)
@pytest.mark.parametrize("parameters", FORMS)
def test_a_wrapped_forward_traces_and_compiles(toy, parameters, more):
    model, x = toy.load(MODEL.format(parameters, FORMS[parameters])).Model(), torch.ones(2)
    stock = model(x)
    rewrite(type(model).forward, wrap(plus_one), *more)
    assert not torch.equal(model(x), stock)
    assert torch.equal(torch.fx.symbolic_trace(model)(x), model(x))
    assert torch.equal(torch.compile(model, fullgraph=True, backend="eager")(x), model(x))


def test_the_owner_of_a_modules_call_is_named(toy):
    toy.load(MODEL.format("x", "2"))
    with pytest.raises(Exception, match=r"its owner, torch\.nn\.modules\.module:Module\.__call__"):
        rewrite("lib:Model.__call__", wrap(plus_one))
