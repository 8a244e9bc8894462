"""A wrapper is told by what it has a hold on, whatever that is called."""

import pytest

from found_sites import patches_in

CASES = {
    "something else that is named like an original": (
        "def original(): ...\ndef new(self):\n    return original()",
        False,
    ),
    "a global": ("kept = Runner.step\ndef new(self):\n    return kept(self)", True),
    "a default": ("def new(self, kept=Runner.step):\n    return kept(self)", True),
    "a partial": ("new = functools.partial(mine, Runner.step)", True),
    "an entry": ("T = {}\nT['a'] = Runner.step\ndef new(self):\n    return T['a'](self)", True),
    "a factory": (
        "def around(f):\n    return lambda self: f(self)\nnew = around(Runner.step)",
        True,
    ),
}


@pytest.mark.parametrize(("text", "is_wrapper"), CASES.values(), ids=CASES)
def test_wrappers(text, is_wrapper):
    (patch,) = patches_in(f"{text}\nRunner.step = new  #!")
    assert [each.replacement.is_wrapper for each in patch.alternatives] == [is_wrapper]
