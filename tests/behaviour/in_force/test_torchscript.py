"""`torch.jit.script` gives the rewritten code, or says that it cannot."""

import pytest
import torch

from rewriter import Transform, override, replace, rewrite, wrap

SOURCE = """
import torch

def helper(x):
    return x + 1

def outer(x):
    return helper(x) * 1

class Inner(torch.nn.Module):
    def forward(self, x):
        return x + 1

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = Inner()

    def forward(self, x):
        return outer(self.inner(x))

class Twice(torch.nn.Module):
    def step(self, x):
        return x + 1

    def forward(self, x):
        return self.step(self.step(x))

class Plain:
    def run(self, x: int):
        return x + 1
"""
EDIT, ZERO = replace("x + 1", "x + 10"), torch.zeros(())


@pytest.mark.parametrize("target", ["lib:helper", "lib:Inner.forward"])
def test_scripting_again_gives_the_new_code(toy, target):
    lib = toy.load(SOURCE)
    earlier = torch.jit.script(lib.Model())
    with rewrite(target, EDIT) as report:
        assert torch.jit.script(lib.Model())(ZERO) == 11 and earlier(ZERO) == 2
    assert "keeps the old code until it is scripted again" in report.results[0].notes[0]
    assert torch.jit.script(lib.Model())(ZERO) == 2


def test_a_script_class_cannot_be_compiled_again_and_a_note_says_so(toy):
    lib = toy.load(SOURCE)
    assert rewrite("lib:helper", EDIT).results[0].notes == ()
    torch.jit.script(lib.Plain)
    (note,) = rewrite("lib:Plain.run", EDIT).results[0].notes
    assert note.startswith("TorchScript has compiled Plain.run with its class")


def doubled(original, *args):
    return 2 * original(*args)


def seven(x):
    return x + 7


def seven_method(self, x):
    return x + 7


@pytest.mark.parametrize(
    ("target", "edit", "scripted"),
    [
        pytest.param("helper", wrap(doubled), lambda lib: lib.helper, id="wrapped function"),
        pytest.param("helper", override(seven), lambda lib: lib.helper, id="overridden function"),
        pytest.param("helper", wrap(doubled), lambda lib: lib.outer, id="called by a function"),
        pytest.param("helper", override(seven), lambda lib: lib.Model(), id="called by a module"),
        pytest.param("Inner.forward", wrap(doubled), lambda lib: lib.Inner(), id="forward"),
        pytest.param("Inner.forward", override(seven_method), lambda lib: lib.Model(), id="submodule"),
        pytest.param("Twice.step", wrap(doubled), lambda lib: lib.Twice(), id="another method"),
    ],
)  # fmt: skip
def test_a_redirect_is_refused_by_name(toy, target, edit, scripted):
    lib = toy.load(SOURCE)
    stock = torch.jit.script(scripted(lib))(ZERO)
    with (
        rewrite(Transform("my-fix", target=f"lib:{target}", edits=edit)),
        pytest.raises(RuntimeError, match=f"my-fix sends calls of {target} to "),
    ):
        torch.jit.script(scripted(lib))
    assert torch.jit.script(scripted(lib))(ZERO) == stock


def test_a_wrapped_method_of_a_plain_class_is_refused(toy):
    lib = toy.load(SOURCE)
    rewrite("lib:Plain.run", wrap(doubled))
    with pytest.raises(RuntimeError, match=r"sends calls of Plain\.run to doubled"):
        torch.jit.script(lib.Plain)


@pytest.mark.parametrize(
    ("kind", "method_of", "target"),
    [
        pytest.param("Inner", lambda model: model.forward, "Inner.forward", id="forward"),
        pytest.param("Model", lambda model: model.inner.forward, "Inner.forward", id="submodule"),
        pytest.param("Twice", lambda model: model.step, "Twice.step", id="another method"),
    ],
)
@pytest.mark.parametrize("edit", [EDIT, wrap(doubled)], ids=["text", "wrap"])
def test_only_the_instance_with_a_change_is_refused(toy, kind, method_of, target, edit):
    model_class = getattr(toy.load(SOURCE), kind)
    changed, other = model_class(), model_class()
    with rewrite(method_of(changed), edit, only_instance=True):
        assert torch.jit.script(other)(ZERO) == other(ZERO) != changed(ZERO)
        with pytest.raises(RuntimeError, match=f"has a change of its own to {target}"):
            torch.jit.script(changed)
    assert torch.jit.script(changed)(ZERO) == other(ZERO)


def test_an_ignored_function_runs_its_wrapper(toy):
    lib = toy.load(SOURCE.replace("def helper", "@torch.jit.ignore\ndef helper"))
    rewrite("lib:helper", wrap(doubled))
    assert torch.jit.script(lib.outer)(ZERO) == 2


def test_a_note_says_that_an_operator_stands_in_for_the_function(toy):
    edit = wrap(lambda original, *args, **kwargs: 2 * original(*args, **kwargs))
    (note,) = rewrite(torch.einsum, edit).results[0].notes
    assert note == "TorchScript has its own operator for einsum, so scripted code runs stock"
