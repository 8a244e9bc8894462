"""Methods that add entries. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

ENTRY = ["lib.core.table.['a'] = OwnFunction"]
CASES = {
    "a package's own function": ("lib.register('a', mine)", []),
    "an instance": ("Runner(1).hooks.update(a=mine)", []),
    "a list": ("Runner.hooks.append(mine)", []),
    "register": ("lib.core.table.register('a', mine)  #!", ENTRY),
    "setdefault": ("lib.core.table.setdefault('a', mine)  #!", ENTRY),
    "update with keywords": ("lib.core.table.update(a=mine)  #!", ENTRY),
    "update with a dict": ("lib.core.table.update({'a': mine})  #!", ENTRY),
    "a namespace": ("vars(lib.core).update(clip=mine)  #!", ["lib.core.clip = OwnFunction"]),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in(text))) == expected
