"""How the parameters and the code of `f` differ between two releases."""

import pytest

from text_library import pair_of, target

F = target("lib.core:f")
DATACLASS = "from dataclasses import dataclass\n@dataclass\nclass f:\n    "

PARAMETERS = {
    "only types and defaults": ("def f(a, b=1): ...", "def f(a: int, b=2): ...", None),
    "another name for the rest": ("def f(**kwargs): ...", "def f(**options): ...", None),
    "position is no evidence": ("def f(timeout):\n    wait(timeout)", "def f(ms):\n    wait(ms / 1000)", "gained `ms` and lost `timeout`"),
    "another default is no renaming": ("def f(a=1):\n    g(a)", "def f(b=2):\n    g(b)", "gained `b` and lost `a`"),
    "used alike": ("def f(a=1):\n    g(a, a=a)", "def f(b=1):\n    g(b, b=b)", "renamed `a` to `b`"),
    "announced": ("@renamed('a', new_name='b')\ndef f(a): ...", "def f(b): ...", "renamed `a` to `b`"),
    "added": ("def f(a): ...", "def f(a, b=1): ...", "gained `b`"),
    "required": ("def f(a=1): ...", "def f(a): ...", "now requires `a`"),
    "keyword-only": ("def f(a): ...", "def f(*, a): ...", "takes `a` only by keyword"),
    "reordered": ("def f(a, b): ...", "def f(b, a): ...", "has its parameters in another order"),
    "a field": (DATACLASS + "a: int", DATACLASS + "b: int", "gained `b` and lost `a`"),
}  # fmt: skip
CODE = {
    "layout, comments and types": ("def f(a):\n    return a", "def f(a: int):\n    'Doc.'\n    return (a)  # Why.", False),
    "moved": ("def f(): ...", {"lib.core": "from .b import f", "lib.b": "def f(): ..."}, False),
    "gone": ("def f(): ...", "", None),
    "the body": ("def f(a):\n    return a", "def f(a):\n    return -a", True),
    "a value behind an alias": ("N = 1\nf = N", "N = 2\nf = N", True),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "words"), PARAMETERS.values(), ids=PARAMETERS)
def test_parameters(old, new, words):
    change = pair_of(old, new).parameters(F)
    assert (change and change.cause) == (words and f"lib.core:f {words}")


@pytest.mark.parametrize(("old", "new", "differs"), CODE.values(), ids=CODE)
def test_code(old, new, differs):
    assert pair_of(old, new).code_differs(F) is differs
