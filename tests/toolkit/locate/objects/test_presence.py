"""Whether a module, a class or an instance has the name `x`, held against the imported module."""

import importlib

import pytest

from rewriter.locate import Installed
from rewriter.locate.objects.presence import Presence
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AClass, AModule, AnInstance
from rewriter.model import Target

DECLARED, SUPPLIED, UNSPELLED, ABSENT, UNKNOWN = Presence
HOOK = "def __getattr__(name):\n    {}\n    raise AttributeError(name)\n"
LAZY = """
import importlib, sys, types, typing
class Lazy(types.ModuleType):
    def __getattr__(self, name):
        if name not in NAMES:
            raise AttributeError(name)
        return getattr(importlib.import_module("lib.other"), name)
NAMES = {}
lazy = Lazy(__name__)
lazy.__path__, lazy.__file__ = __path__, __file__
sys.modules[__name__] = lazy
"""

MODULES = {
    "only for types": ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from lib.other import x", ABSENT),
    "deleted": ("x = 1\ndel x", ABSENT),
    "deleted, and bound again": ("x = 1\ndel x\nx = 2", DECLARED),
    "by a star": ("from lib.other import *", DECLARED),
    "a hook that tests for it": (HOOK.format("if name == 'x': return 1"), SUPPLIED),
    "a hook that tests for another": (HOOK.format("if name == 'y': return 1"), ABSENT),
    "a hook with a table": ("OLD = {'x': 1}\n" + HOOK.format("if name in OLD: return OLD[name]"), SUPPLIED),
    "a hook that refuses it": (HOOK.format("if name in ('x', 'y'): raise AttributeError('removed')"), ABSENT),
    "a hook that lends": ("from lib import other\ndef __getattr__(name):\n    return getattr(other, name)", SUPPLIED),
    "a hook that computes": (HOOK.format("if len(name) > 9: return 1"), UNSPELLED),
    "a loop over globals": ("for name in ['x']:\n    globals()[name] = 1", SUPPLIED),
    "globals that are only read": ("y = globals().get('x')", ABSENT),
    "a lazy package that lists it": (LAZY.format("['x']"), SUPPLIED),
    "a lazy package that lists a module": ("from lib import other" + LAZY.format("dir(other)"), UNKNOWN),
    "a lazy package that does not": (LAZY.format("['y']"), UNSPELLED),
}  # fmt: skip

# The presence on the class `C`, and on an instance.
CLASSES = {
    "nowhere": ("class C: ...", ABSENT, ABSENT),
    "a method's variable": ("class C:\n    def __init__(self):\n        x = 1", ABSENT, ABSENT),
    "set by __init__": ("class C:\n    def __init__(this):\n        this.x = 1", ABSENT, DECLARED),
    "unpacked": ("class C:\n    def __init__(self):\n        self.w, self.x = 1, 2", ABSENT, DECLARED),
    "set by a base": ("class B:\n    def __init__(self):\n        self.x = 1\nclass C(B): ...", ABSENT, DECLARED),
    "set by name": ("class C:\n    def __init__(self):\n        setattr(self, 'x', 1)", ABSENT, DECLARED),
    "set in __dict__": ("class C:\n    def __init__(self):\n        self.__dict__.update(x=1)", ABSENT, DECLARED),
    "set in __new__": ("class C:\n    def __new__(cls):\n        made = super().__new__(cls)\n        made.x = 1\n        return made", ABSENT, DECLARED),
    "a field": ("from dataclasses import dataclass\n@dataclass\nclass C:\n    x: int = 1", DECLARED, DECLARED),
    "a slot": ("class C:\n    __slots__ = ('x',)\n    def __init__(self):\n        self.x = 1", DECLARED, DECLARED),
    "another slot": ("class C:\n    __slots__ = ('y',)", ABSENT, ABSENT),
    "added by its module": ("class C: ...\nC.x = 1", DECLARED, DECLARED),
    "of the metaclass": ("class M(type):\n    x = 1\nclass C(metaclass=M): ...", DECLARED, UNSPELLED),
    "added by a decorator": ("def add(cls):\n    cls.x = 1\n    return cls\n@add\nclass C: ...", UNKNOWN, UNKNOWN),
    "a decorator that adds another": ("def add(cls):\n    cls.y = 1\n    return cls\n@add\nclass C: ...", ABSENT, ABSENT),
    "any keyword": ("class C:\n    def __init__(self, **kw):\n        for k in kw:\n            setattr(self, k, kw[k])", ABSENT, UNSPELLED),
    "registered": ("class C:\n    def __init__(self):\n        self.add('x', 1)\n    def add(self, k, v):\n        setattr(self, k, v)", ABSENT, SUPPLIED),
    "lent": ("class B:\n    x = 1\nclass C:\n    def __init__(self):\n        self.b = B()\n    def __getattr__(self, name):\n        return getattr(self.b, name)", ABSENT, SUPPLIED),
}  # fmt: skip


def assert_true_of(live, sighting):
    if sighting.is_there or sighting.is_missing:
        assert hasattr(live, "x") == sighting.is_there


@pytest.mark.parametrize(("source", "presence"), MODULES.values(), ids=MODULES)
def test_a_name_of_a_module(toy, source, presence):
    toy.write("lib.other", "x = 1")
    toy.write("lib.__init__", source)
    sighting = Surface(Installed()).find(AModule("lib"), "x")
    assert sighting.presence is presence
    assert_true_of(importlib.import_module("lib"), sighting)


@pytest.mark.parametrize(("source", "of_class", "of_instance"), CLASSES.values(), ids=CLASSES)
def test_an_attribute_of_a_class_and_of_its_instance(toy, source, of_class, of_instance):
    live = toy.load(source).C
    surface, home = Surface(Installed()), Target("lib", "C")
    sightings = surface.find(AClass(home), "x"), surface.find(AnInstance(home, True), "x")
    assert [sighting.presence for sighting in sightings] == [of_class, of_instance]
    assert_true_of(live, sightings[0])
    assert_true_of(live(), sightings[1])


def test_a_hook_may_make_any_name_with_its_prefix(toy):
    toy.write("lib", HOOK.format("if name.startswith('get_'): return 1"))
    found = [Surface(Installed()).find(AModule("lib"), name) for name in ("get_x", "set_x")]
    assert [sighting.presence for sighting in found] == [UNKNOWN, UNSPELLED]
