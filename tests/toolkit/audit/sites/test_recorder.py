"""What a project expects of a library. The line that ends in `#!` has the use of `size`."""

import pytest

from found_sites import spelled, uses_in

OF_INSTANCE = ["Attribute lib.core.Runner.<instance>.size"]
OF_SELF = ["Attribute <lib.core.Runner>.<instance>.size"]
CASES = {
    "under TYPE_CHECKING": (
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from lib.core import size",
        [],
    ),
    "with a default": ("getattr(Runner, 'size', 0)", []),
    "an attribute that the subclass sets": (
        "class Mine(Runner):\n    def a(self):\n        self.size = 1\n"
        "    def b(self):\n        return self.size",
        [],
    ),
    "a union of classes": ("def f(one: Runner | lib.Other):\n    return one.size", []),
    "a silenced line": ("Runner.size  # rewriter: ignore", []),
    "another package": ("import other\nother.size", []),
    "an import in a function": ("def f():\n    from lib import size  #!", ["Import lib.size"]),
    "an import by a string": ("importlib.import_module('lib.size')  #!", ["Import lib.size"]),
    "a star import": ("from lib import *\nsize  #!", ["Attribute lib.size"]),
    "an annotation": ("def f(one: 'Runner | None'):\n    return one.size  #!", OF_INSTANCE),
    "isinstance": ("def f(x):\n    if isinstance(x, Runner):\n        x.size  #!", OF_INSTANCE),
    "a constructor": ("Runner(1).size  #!", ["Attribute lib.core.Runner.().size"]),
    "self in a subclass": ("class Mine(Runner):\n    def f(self):\n        self.size  #!", OF_SELF),
    "self in a replacement": ("def new(self):\n    self.size  #!\nRunner.step = new", OF_INSTANCE),
    "a field": (
        "class Mine:\n    def __init__(self):\n        self.one = Runner(1)\n"
        "    def f(self):\n        self.one.size  #!",
        ["Attribute lib.core.Runner.().size"],
    ),
    "a call": ("lib.size(1, unit='m')  #!", ["Attribute lib.size", "Call lib.size"]),
    "an override": (
        "class Mine(Runner):\n    @staticmethod\n    def size(): ...  #!",
        ["Override <lib.core.Runner>.size"],
    ),
    "a mixin's override": (
        "class Mixin:\n    def size(self): ...  #!\nclass Mine(Mixin, Runner): ...",
        ["Override <lib.core.Runner>.size"],
    ),
    "a mixin behind the base": (
        "class Mixin:\n    def size(self): ...\nclass Mine(Runner, Mixin): ...",
        [],
    ),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_uses(text, expected):
    found = uses_in(text, "size")
    assert [f"{type(use).__name__} {spelled(use.path)}" for use in found] == expected


def test_a_call_keeps_the_shape_of_its_arguments():
    _, call = uses_in("def f(**more):\n    lib.size(1, 2, unit='m', **more)  #!", "size")
    shape = call.arguments
    assert (shape.positional, shape.keywords, shape.has_more_keywords) == (2, ("unit",), True)


@pytest.mark.parametrize(
    ("handler", "is_caught"),
    [
        ("AttributeError:\n    pass", True),
        ("KeyError:\n    pass", False),
        ("Exception:\n    raise", False),
    ],
)
def test_whether_an_except_takes_the_error(handler, is_caught):
    (use,) = uses_in(f"try:\n    lib.size  #!\nexcept {handler}", "size")
    assert use.is_caught is is_caught


def test_a_version_is_an_attribute_too():
    (use,) = uses_in("lib.__version__  #!", "__version__")
    assert spelled(use.path) == "lib.__version__"
