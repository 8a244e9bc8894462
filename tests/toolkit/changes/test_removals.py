"""Whether a name is gone, and which removal is its cause."""

import pytest

from rewriter.locate.objects.things import AnInstance
from rewriter.model import Target
from text_library import pair_of, target

F = "def f(): ..."
HOOK = "def __getattr__(name):\n    if len(name) > 9:\n        return 1\n    raise AttributeError(name)\n"
LENDING = "from lib import other\ndef __getattr__(name):\n    return getattr(other, name)\n"
BASE = "class B:\n    def m(self): ...\n"
COMPUTED = "class B(make()):\n    def m(self): ...\n"
MAPPING = "import typing\nclass B(typing.MutableMapping[str, str]):"
SETTER = """
class A:
    def __init_subclass__(cls):
        for name in names():
            setattr(cls, f"get_{name}", made(name))
class B(A): ...
"""

NAMES = {
    "never there": ("", "", "lib.core:f", None),
    "a module that was never there": ("", "", "lib.other", None),
    "now imported": (F, {"lib.core": "from lib.other import f", "lib.other": F}, "lib.core:f", None),
    "now from an unread star": (F, "from elsewhere import *", "lib.core:f", None),
    "now from a shim": (F, "def __getattr__(name):\n    if name == 'f':\n        return 1", "lib.core:f", None),
    "now lent": (F, {"lib.core": LENDING, "lib.other": F}, "lib.core:f", None),
    "a new hook may make it": (F, HOOK, "lib.core:f", None),
    "now set by another module": (F, {"lib.core": "", "lib.other": "from lib import core\ncore.f = 1"}, "lib.core:f", None),
    "a module that is now an alias": ({"lib.old": ""}, {"lib": "import sys\nsys.modules['lib.old'] = sys"}, "lib.old", None),
    "moved to a base": (BASE, "class A:\n    def m(self): ...\nclass B(A): ...", "lib.core:B.m", None),
    "a new unread base may have it": (BASE, "from elsewhere import A\nclass B(A): ...", "lib.core:B.m", None),
    "it overrode an unread base's": ("from e import A\nclass B(A):\n    def m(self):\n        super().m()", "from e import A\nclass B(A): ...", "lib.core:B.m", None),
    "it overrode a standard base's": (MAPPING + "\n    def pop(self): ...", MAPPING + " ...", "lib.core:B.pop", None),
    "a computed base may have it": (COMPUTED, "class A:\n    def m(self): ...\nclass B(make()): ...", "lib.core:B.m", None),
    "a computed base may make it by name": (COMPUTED, "NAMES = ['m']\nclass B(make()): ...", "lib.core:B.m", None),
    "it overrode a computed base's": (COMPUTED.replace("...", "super().m()"), "class B(make()): ...", "lib.core:B.m", None),
    "a new computed base may have it": (BASE, "class B(make()): ...", "lib.core:B.m", None),
    "a new decorator is given its name": (BASE, "import e\n@e.delegate('m')\nclass B: ...", "lib.core:B.m", None),
    "a new decorator may set data": ("class B:\n    m = 1", "import e\n@e.mark\nclass B: ...", "lib.core:B.m", None),
    "a new helper writes to the globals": (F, "def fix(names):\n    names[key()] = 1\nfix(globals())", "lib.core:f", None),
    "a new helper hands the globals on": (F, "def fix(names):\n    other(names)\nfix(globals())", "lib.core:f", None),
    "a new helper only reads the globals": (F, "def fix(a, names):\n    a[0] = names[a]\nfix(1, globals())", "lib.core:f", "lib.core:f is gone"),
    "only a function of that name is exported": (BASE, {"lib.core": "import e\n@e.mark\nclass B: ...", "lib.other": "__all__ = ['m']"}, "lib.core:B.m", "lib.core:B.m is gone"),
    "beside a computed base that was there": (COMPUTED, "class B(make()): ...", "lib.core:B.m", "lib.core:B.m is gone"),
    "beside another package's new decorator": (BASE, "import e\n@e.mark\nclass B: ...", "lib.core:B.m", "lib.core:B.m is gone"),
    "beside a standard base": (MAPPING + "\n    def m(self): ...", MAPPING + " ...", "lib.core:B.m", "lib.core:B.m is gone"),
    "its placeholder is gone": ({"lib.core": "f = None", "lib.b": "core.f = 1"}, {"lib.core": "", "lib.b": "core.f = 1"}, "lib.core:f", None),
    "now put together": ("class B:\n    def get_m(self): ...", SETTER, "lib.core:B.get_m", None),
    "now copied": (BASE, SETTER.replace("names()", "vars(Other)") + "class Other:\n    def m(self): ...", "lib.core:B.m", None),
    "beside a new setter of other names": (BASE, SETTER, "lib.core:B.m", "lib.core:B.m is gone"),
    "a function": (F, "", "lib.core:f", "lib.core:f is gone"),
    "beside a hook that was there": (HOOK + F, HOOK, "lib.core:f", "lib.core:f is gone"),
    "a submodule beside a hook": ({"lib": HOOK, "lib.old": ""}, {"lib": HOOK}, "lib:old", "lib.old is gone"),
    "with its module": ({"lib.old": F}, "", "lib.old:f", "lib.old is gone"),
    "with its package": ({"lib.old.inner": F}, "", "lib.old.inner:f", "lib.old is gone"),
    "re-exported from a module that is gone": ({"lib": "from .old import f", "lib.old": F}, "", "lib:f", "lib.old is gone"),
    "re-exported, and removed": ({"lib": "from .core import f", "lib.core": F}, "", "lib:f", "lib.core:f is gone"),
    "only the re-export": ({"lib": "from .core import f", "lib.core": F}, F, "lib:f", "lib:f is gone"),
    "with its class": (BASE, "", "lib.core:B.m", "lib.core:B is gone"),
    "inherited": (BASE + "class C(B): ...", "class B: ...\nclass C(B): ...", "lib.core:C.m", "lib.core:B.m is gone"),
    "only the base": (BASE + "class C(B): ...", BASE + "class C: ...", "lib.core:C.m", "lib.core:C.m is gone"),
    "beside an unread base that was there": ("from e import A\nclass B(A):\n    def m(self): ...", "from e import A\nclass B(A): ...", "lib.core:B.m", "lib.core:B.m is gone"),
}  # fmt: skip

SETS = "class B:\n    def __init__(self):\n        self.x = 1\n"
ANY = "    def update(self, key, value):\n        setattr(self, key, value)\n"
REPLACES = ANY.replace("setattr", "if hasattr(self, key):\n            setattr")
META = """
class Meta(type):
    def __new__(meta, name, bases, names):
        made = super().__new__(meta, name, bases, names)
        {}
class B(metaclass=Meta): ...
"""
# Whether `x` is gone from an instance of exactly `B`, and from one that may be of a subclass.
ATTRIBUTES = {
    "now a property": (SETS, "class B:\n    @property\n    def x(self): ...", False, False),
    "now a field": (SETS, "class B:\n    x: int", False, False),
    "a new setter may set it": (SETS, "class B:\n" + ANY, False, False),
    "still read": (SETS + ANY, "class B:\n    def f(self):\n        return self.x\n" + ANY, False, False),
    "moved to a subclass": (SETS, "class B: ...\nclass C(B):\n    x = 1", True, False),
    "beside a new setter on the class": (SETS, SETTER, True, True),
    "a metaclass now sets it otherwise": (META.format("made.x = 1"), META.format("names.update(x=1)"), False, False),
    "a metaclass set it": (META.format("made.x = 1"), META.format("pass"), True, True),
    "a metaclass put it in the body": (META.format("names['x'] = 1"), META.format("pass"), True, True),
    "beside a new setter of names that are there": (SETS, "class B:\n" + REPLACES, True, True),
    "no longer set": (SETS, "class B: ...", True, True),
    "beside a setter that was there": (SETS + ANY, "class B:\n" + ANY, True, True),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "name", "cause"), NAMES.values(), ids=NAMES)
def test_a_name(old, new, name, cause):
    gone = pair_of(old, new).gone(target(name))
    assert (gone and gone.cause) == cause


@pytest.mark.parametrize(("old", "new", "exact", "loose"), ATTRIBUTES.values(), ids=ATTRIBUTES)
def test_an_attribute_of_an_instance(old, new, exact, loose):
    pair = pair_of(old, new)
    instances = (AnInstance(Target("lib.core", "B"), is_exact) for is_exact in (True, False))
    assert [bool(pair.attribute_gone(each, each, "x")) for each in instances] == [exact, loose]
