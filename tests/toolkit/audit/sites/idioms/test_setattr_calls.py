"""`setattr` and its relatives. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

STEP = ["lib.core.Runner.step = OwnFunction"]
CASES = {
    "another function of that name": ("def setattr(*a): ...\nsetattr(Runner, 'step', mine)", []),
    "data on any object": ("def f(x):\n    object.__setattr__(x, 'size', 1)", []),
    "setattr": ("setattr(Runner, 'step', mine)  #!", STEP),
    "under another name": ("put = setattr\nput(Runner, 'step', mine)  #!", STEP),
    "the special method": ("type.__setattr__(Runner, 'step', mine)  #!", STEP),
    "a computed name": (
        "def f(n):\n    setattr(Runner, f'on_{n}', mine)  #!",
        ["lib.core.Runner.on_* = OwnFunction"],
    ),
    "delattr": ("delattr(Runner, 'step')  #!", ["lib.core.Runner.step deleted"]),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in(text))) == expected
