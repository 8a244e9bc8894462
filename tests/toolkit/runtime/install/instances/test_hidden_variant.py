"""An instance's change of an inherited method, after its class has got another such method."""

import pytest

from rewriter import assign, define, replace, rewrite, status

LIBRARY = """
class Base:
    def forward(self):
        return "stock"
class Mixin: ...
class Middle(Base): ...
class Model(Mixin, Middle): ...
class Sibling(Base): ...
"""


def other(self):
    return "other"


def calls_super(self):
    return super().forward()


@pytest.mark.parametrize(
    ("target", "edit", "returned", "outcome"),
    [
        pytest.param("Sibling", assign(other), "mine", "applied", id="another subclass"),
        pytest.param("Model", assign(calls_super), "mine", "applied", id="it calls super"),
        pytest.param("Model", assign(code="lambda self: $MATCH(self)"), "mine", "applied", id="it calls the old value"),
        pytest.param("Model", assign(other), "other", "foreign", id="its class"),
        pytest.param("Middle", assign(other), "other", "foreign", id="a class in between"),
        pytest.param("Mixin", define(other), "other", "foreign", id="a mixin"),
    ],
)  # fmt: skip
def test_status_tells_whether_it_still_runs(toy, target, edit, returned, outcome):
    model = toy.load(LIBRARY).Model()
    rewrite(model.forward, replace("'stock'", "'mine'"), only_instance=True)
    with rewrite(f"lib:{target}.forward", edit):
        assert model.forward() == returned
        assert [result.outcome for result in status()] == [outcome, "applied"]
    assert (model.forward(), [result.outcome for result in status()]) == ("mine", ["applied"])


def test_another_patcher_hides_it(toy):
    lib = toy.load(LIBRARY)
    model = lib.Model()
    report = rewrite(model.forward, replace("'stock'", "'mine'"), only_instance=True)
    lib.Model.forward = other
    (result,) = status()
    assert result.outcome == "foreign"
    assert result.reason.startswith(f"lib:Model.forward has been rebound to {__name__}:other")
    report.undo()
    assert (vars(model), status()) == ({}, [])
