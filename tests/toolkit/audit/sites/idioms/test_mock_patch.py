"""`unittest.mock` and `mocker`. The line that ends in `#!` is the site."""

import pytest

from found_sites import described, patches_in

STEP = ["lib.core.Runner.step = OwnFunction"]
CASES = {
    "an HTTP client": ("def f(client):\n    client.patch('/items/1.json', mine)", []),
    "the project's own": ("mock.patch('app.patches.mine', len)", []),
    "by name": ("mock.patch('lib.core.Runner.step', new=mine)  #!", STEP),
    "as a decorator": (
        "@mock.patch('lib.core.clip')  #!\ndef test(clip): ...",
        ["lib.core.clip = Opaque"],
    ),
    "object": ("mock.patch.object(Runner, 'step', mine)  #!", STEP),
    "multiple": ("mock.patch.multiple('lib.core.Runner', autospec=True, step=mine)  #!", STEP),
    "dict": ("mock.patch.dict(lib.TABLE, {'a': mine})  #!", ["lib.TABLE.['a'] = OwnFunction"]),
    "mocker": ("def test(mocker):\n    mocker.patch('lib.core.Runner.step', mine)  #!", STEP),
    "mocker's object": ("def test(m):\n    m.patch.object(Runner, 'step', mine)  #!", STEP),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_patches(text, expected):
    assert list(map(described, patches_in("from unittest import mock\n" + text))) == expected


@pytest.mark.parametrize(("option", "must_exist"), [("", True), (", create=True", False)])
def test_the_name_must_exist_unless_it_is_created(option, must_exist):
    (patch,) = patches_in(f"import mock\nmock.patch.object(Runner, 'step', mine{option})  #!")
    assert (patch.is_read, patch.may_create) == (must_exist, not must_exist)
