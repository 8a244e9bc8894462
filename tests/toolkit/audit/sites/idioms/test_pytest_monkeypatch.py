"""pytest's fixture. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

STEP = ["lib.core.Runner.step = OwnFunction"]
CASES = {
    "the environment": ("import os; m.setitem(os.environ, 'A', '1')", []),
    "an object and a name": ("m.setattr(Runner, 'step', mine)  #!", STEP),
    "a dotted name": ("m.setattr('lib.core.Runner.step', mine)  #!", STEP),
    "delattr": ("m.delattr('lib.core.clip')  #!", ["lib.core.clip deleted"]),
    "setitem": ("m.setitem(lib.TABLE, 'a', mine)  #!", ["lib.TABLE.['a'] = OwnFunction"]),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in("def test(m):\n    " + text))) == expected
