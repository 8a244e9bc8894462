"""`exec` and `eval`. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

METHOD = "text = inspect.getsource(Runner.step).replace('a + b', 'a - b')\n"
FUNCTION = "text = inspect.getsource(lib.core.clip).replace('a + b', 'a - b')\n"
STEP = ["lib.core.Runner.step = EditedSource"]
CASES = {
    "text that is no code": ("exec('not code at all')", []),
    "source that is only run": (f"{FUNCTION}exec(text, {{}})", []),
    "a statement": ("exec('Runner.step = mine')  #!", ["lib.core.Runner.step = OwnFunction"]),
    "an expression": ("eval('Runner').step = mine  #!", ["lib.core.Runner.step = OwnFunction"]),
    "in the globals": (f"{METHOD}exec(text, globals())\nRunner.step = step  #!", STEP),
    "in a dict": (f"{METHOD}made = {{}}\nexec(text, made)\nRunner.step = made['step']  #!", STEP),
    "a method in its module": (
        f"{METHOD}exec(text, vars(lib.core))\nRunner.step = lib.core.step  #!",
        STEP,
    ),
    "a function in its module": (
        f"{FUNCTION}exec(text, lib.core.__dict__)  #!",
        ["lib.core.clip = EditedSource"],
    ),
    "a function in its globals": (
        f"{FUNCTION}exec(text, lib.core.clip.__globals__)  #!",
        ["lib.core.clip = EditedSource"],
    ),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in(text))) == expected
