"""`torch.jit.script` of what was scripted before it was rewritten."""

import pytest
import torch

from rewriter import replace, rewrite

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
