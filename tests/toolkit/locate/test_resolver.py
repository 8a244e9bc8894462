"""What source says of a name or an entry, held against the imported module."""

import importlib

import pytest

from rewriter.locate import Installed, find_functions
from rewriter.locate.objects.surface import Surface
from rewriter.locate.objects.things import AModule
from rewriter.locate.resolver import Resolver
from rewriter.model import Target
from rewriter.runtime.install.bindings import slots

ORIGIN = "LIMIT = _PRIVATE = 1\nTABLE = {'a': 1}\nclass Base:\n    def run(self): ...\n"
CHILD = (
    "from origin import Base\nclass C(Base):\n    n: int\n    def m(self):\n        self.x = 1\n"
)
ENUM = "import enum\nclass K(enum.Enum):\n    A = 1\n    B = 2\nT = {K.A: 1}"


@pytest.mark.parametrize(
    ("source", "name", "exists"),
    [
        ("N = 1", "N", True),
        ("N = 1", "M", False),
        ("a, (b, *N) = 1, (2, 3)", "N", True),
        ("N: int", "N", None),
        ("from origin import LIMIT", "LIMIT", True),
        ("import os\nif os.sep: N = 1\nelse: N = 2", "N", True),
        ("import os\nif not os.sep:\n    N = 1", "N", None),
        ("try:\n    import nowhere\nexcept ImportError:\n    nowhere = None", "nowhere", True),
        ("try:\n    import nowhere\nexcept ImportError:\n    pass", "nowhere", None),
        (
            "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from origin import Base",
            "Base",
            False,
        ),
        ("N = 1\ndel N", "N", None),
        ("def f():\n    global N\n    N = 1", "N", None),
        ("from origin import *", "LIMIT", None),
        ("from origin import *", "OTHER", False),
        ("def __getattr__(name):\n    raise AttributeError(name)", "N", None),
        ("globals().update(N=1)", "N", None),
        (CHILD, "C.m", True),
        (CHILD, "C.run", True),
        (CHILD, "C.__repr__", True),
        (CHILD, "C.n", False),
        (CHILD, "C.x", False),
        (CHILD, "C.__call__", False),
        (CHILD, "Base.run", True),
        (CHILD, "Base.other", False),
        (CHILD + "C.late = 1", "C.late", True),
        (CHILD + "def f():\n    setattr(C, 'y', 1)", "C.y", None),
        ("class C(dict): ...", "C.keys", True),
        (
            "from dataclasses import dataclass\n@dataclass(slots=True)\nclass C:\n    n: int",
            "C.n",
            None,
        ),
        (
            "try:\n    from origin import Base\nexcept ImportError:\n    class Base: ...",
            "Base.run",
            None,
        ),
        (
            "try:\n    from origin import Base\nexcept ImportError:\n    class Base: ...\nclass C(Base): ...",
            "C.run",
            None,
        ),
        (
            "try:\n    from origin import Base\nexcept ImportError:\n    from listed import Base",
            "Base.run",
            None,
        ),
        ("from origin import Base\nC = Base\nif Base:\n    C = dict", "C.keys", None),
        ("from origin import Base\nOther = Base\nclass C(Other): ...", "C.run", True),
        ("from origin import Base\nBase.late = 1\nclass C(Base): ...", "C.late", True),
        ("class A:\n    __n = 1\nclass C(A): ...", "C.__n", False),
        ("class A:\n    __n = 1\nclass C(A): ...", "C._A__n", True),
        ("class C:\n    from os import sep", "C.sep", True),
        ("class dict: ...\nclass C(dict): ...", "C.keys", False),
        ("class A:\n    class B:\n        n = 1\n    class C(B): ...", "A.C.n", True),
        ("from origin import *", "_PRIVATE", False),
        ("from listed import *", "SHOWN", None),
        ("from listed import *", "HIDDEN", False),
        ("import abc\nclass C(abc.ABC): ...", "C.register", False),
        ("from dataclasses import dataclass\n@dataclass\nclass C:\n    n: int = 1", "C.m", False),
        (
            "from dataclasses import dataclass\n@dataclass\nclass C:\n    n: int = 1",
            "C.__match_args__",
            None,
        ),
        ("def adds(c):\n    c.m = 1\n    return c\n@adds\nclass C: ...", "C.m", None),
        ("def same(c):\n    return c\n@same\nclass C: ...", "C.m", False),
        ("class C:\n    __n = 1", "C._C__n", True),
        (
            "from dataclasses import *\n@dataclass\nclass C:\n    n: list = field(default_factory=list)",
            "C.n",
            None,
        ),
        ("class C(type('B', (), {'m': 1})): ...", "C.m", None),
        ("import argparse\nconfig = argparse.Namespace(a=1)", "config.a", None),
        ("import origin as o", "o.LIMIT", True),
        ("import origin as o", "o.OTHER", False),
        ("import math", "math.pi", None),
        ("T = {'a': 1, (1, 2): 3}", "T[1, 2]", True),
        ("T = {'a': 1}", 'T["b"]', False),
        ("T = dict(a=1)", "T['a']", True),
        ("from collections import OrderedDict\nT = OrderedDict([('a', 1)])", "T['b']", False),
        ("T = {'a': 1}\nT['b'] = 2", "T['b']", True),
        ("T = {'a': 1}\nT['b'] = 2", "T['c']", False),
        ("T = {}", "T['a']", None),
        ("T = {'a': 1, **{'b': 2}}", "T['b']", None),
        ("T = {'a': 1}\nT |= {'b': 2}", "T['b']", None),
        ("T = {'a': 1}\nT.pop('a')", "T['a']", None),
        ("T = {'a': 1}\ndef register(k, v):\n    T[k] = v", "T['b']", None),
        ("from origin import TABLE", "TABLE['a']", True),
        ("class B:\n    T = {'a': 1}\nclass C(B): ...", "C.T['a']", True),
        (ENUM, "T[K.A]", True),
        (ENUM, "T[K.B]", False),
        ("A = 'a'\nT = {'a': 1}", "T[A]", None),
    ],
)
def test_source_is_right_or_says_that_it_cannot_tell(toy, source, name, exists):
    toy.write("origin", ORIGIN)
    toy.write("listed", "__all__ = ['SHOWN']\nSHOWN = HIDDEN = 1\nclass Base: ...")
    toy.write("lib", source)
    target = Target.parse(f"lib:{name}")
    found = Resolver(Installed()).resolve(target)
    assert (found.exists, found.obstacle) == (exists, "")
    is_there = slots.resolve(importlib.import_module("lib"), target).read() is not slots.ABSENT
    assert found.doubt if exists is None else exists == is_there


@pytest.mark.parametrize(
    ("target", "obstacle"),
    [
        ("nowhere:N", "there is no module nowhere"),
        ("lib:Gone.m", "lib has no Gone"),
        ("lib:GONE['a']", "lib has no GONE"),
        ("lib:FIXED['a']", "FIXED is a read-only table"),
    ],
)
def test_where_nothing_can_be_put(toy, target, obstacle):
    toy.write("lib", "from types import MappingProxyType\nFIXED = MappingProxyType({'a': 1})")
    assert Resolver(Installed()).resolve(Target.parse(target)).obstacle == obstacle


def test_cycles_end(toy):
    toy.write("origin", "from lib import A, N\nclass B(A): ...")
    toy.write("lib", "from origin import B, N\nclass A(B): ...")
    assert Resolver(Installed()).resolve(Target.parse("lib:A.m")).exists is None
    assert Resolver(Installed()).resolve(Target.parse("lib:N.m")).exists is None


def test_the_last_star_that_exports_a_name_gives_it(toy):
    toy.write("lib.first", "def f(): ...")
    toy.write("lib.second", "__all__ = ['g']\ndef f(): ...\ndef g(): ...")
    toy.write("lib.__init__", "from .first import *\nfrom .second import *")
    (function,) = find_functions(Installed(), Target("lib", "f"))
    assert function.source.module == importlib.import_module("lib").f.__module__ == "lib.first"


def test_a_target_may_name_what_a_star_does_not_export(toy):
    toy.write("lib.inner", "def _f(): ...")
    toy.write("lib.__init__", "from .inner import *")
    (function,) = find_functions(Installed(), Target("lib", "_f"))
    assert function.target == Target("lib.inner", "_f")


def test_a_lazy_package_with_hundreds_of_stars(toy):
    for number in range(150):
        toy.write(f"lib.m{number}", f"class Model{number}: ...")
    stars = "".join(f"    from .m{number} import *\n" for number in range(150))
    lazy = "else:\n    sys.modules[__name__] = Lazy()\n"
    toy.write("lib.__init__", f"import sys\nif TYPE_CHECKING:\n{stars}{lazy}")
    resolver = Resolver(Installed())
    assert resolver.resolve(Target("lib", "Model0")).home == Target("lib.m0", "Model0")
    surface = Surface(Installed())
    assert surface.find(AModule("lib"), "Model150").is_missing
    assert surface.find(AModule("lib"), "Model0").is_there
