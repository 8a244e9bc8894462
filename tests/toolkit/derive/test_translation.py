"""Each name of a copy keeps its meaning in the library, or the transform is said to be inexact."""

import importlib
import textwrap
from pathlib import Path

import pytest

from copy_pair import CopyPair, edits_of, outcome
from rewriter.derive.copy_files import OwnFiles
from rewriter.derive.pair import NoChangeError, NoCopyError, RefusalError
from rewriter.locate import Source


def f(result, header="x"):
    return f"\ndef f({header}):\n    return {result}\n"


HELPER = "def h():\n    return K\n"
FALLBACK = "try:\n    import pickle as json\nexcept ImportError:\n    import json\n"
DATACLASS = """
from dataclasses import InitVar, dataclass, fields
from typing import ClassVar
def f(x):
    @dataclass
    class C:
        a: int = 0
        b: %s = 1
    return len(fields(C))
"""
DISPATCH = """
from functools import singledispatch
def f(x):
    @singledispatch
    def g(value):
        return "any"
    @g.register
    def _(value: %s):
        return "special"
    return g(x)
"""
REGISTERED = DISPATCH.replace("    @g.register\n", "").replace("    return g(", "    g.register(_)\n    return g(")  # fmt: skip
LAZY = "from __future__ import annotations\n"
NESTED = "\ndef f(x):\n    def g(value: %s):\n        return value\n    return g(x) + %d\n"

# The library, the copy's file, and what the copy gives for 1. The original gives something else.
EXACT = {
    "a helper that reads another K": (f"K = 1\n{HELPER}{f('h()')}", f"K = 5\n{HELPER}{f('h()')}", 5),
    "a number that is added to": ("K = 1" + f("K"), "K = 1\nK += 2" + f("K"), 3),
    "a table that is added to": ("T = {'a': 1}" + f("len(T)"), "T = {'a': 1}\nT['b'] = 2" + f("len(T)"), 2),
    "a builtin that the library hides": ("def max(*a): return -1" + f("max(x, 2)"), f("max(x, 2)"), 2),
    "an import with a fallback": ("import json" + f("json.__name__"), FALLBACK + f("json.__name__"), "pickle"),
    "a dataclass's annotation": (DATACLASS % "int", DATACLASS % "ClassVar[int]", 1),
    "an annotation to dispatch on": (DISPATCH % "str", DISPATCH % "int", "special"),
    "the same without a decorator": (REGISTERED % "str", REGISTERED % "int", "special"),
    "a name in such an annotation": ("T = str" + DISPATCH % "T", "T = int" + DISPATCH % "T", "special"),
    "a field that shows its code": ("K = 1" + f('f"{K=}"'), "K = 5" + f('f"{K=}"'), "K=5"),
    "such fields with more in them": ("K = 1" + f('f"{ K + K = } {K=:>2} {K=!s} {K==5}"'), "K = 5" + f('f"{ K + K = } {K=:>2} {K=!s} {K==5}"'), " K + K = 10 K= 5 K=5 True"),
    "the module's name": (f("__name__"), f("__name__"), "mine"),
    "a star": ("K = 1" + f("K"), "from other import *" + f("K"), 7),
    "a star over a builtin": (f("abs(x)"), "from other import *" + f("abs(x)"), 8),
    "a star after an import": ("K = 1" + f("K"), "from lib import K\nfrom other import *" + f("K"), 7),
    "another import under one name": ("from os import sep" + f("sep"), "from os import extsep as sep" + f("sep"), "."),
    "a submodule that only the copy loads": ("import pkg" + f("x"), "import pkg.sub" + f("pkg.sub.N"), 9),
    "an import that the library may skip": ("if False:\n    import json" + f("x"), "import json" + f("json.dumps(x)"), "1"),
    "an import that the copy may skip": (f("x"), "try:\n    import absent\nexcept ImportError:\n    pass" + f("2 if x else absent.y"), 2),
    "a global and an inner variable": ("K = 1" + f("[K for K in [K]]"), "K = 5" + f("[K for K in [K]]"), [5]),
    "a global that a nested class reads": ("K = 1\ndef f(x):\n    class C:\n        K = K\n    return C.K", "K = 5\ndef f(x):\n    class C:\n        K = K\n    return C.K", 5),
    "an annotation that would fail": (NESTED % ("int", 1), LAZY + "def f(x):\n    def k(a: Absent): return a\n    def g(value: int):\n        return value\n    return g(x) + k(2)", 3),
    "a variable of the function around it": ("K = 1" + f("K"), "def make(K):\n    def f(x):\n        return K\n    return f\nVALUES = {'K': 4}\nf = make(4)", 4),
    "two imports of such a variable": ("import json" + f("json.__name__"), "import pickle\ndef make():\n" + textwrap.indent(FALLBACK + f("json.__name__"), "    ") + "    return f\nVALUES = {'json': pickle}\nf = make()", "pickle"),
    "a variable that the original has as a local": ("def f(x):\n    n = 2\n    return x * n", "def make(n):\n    def f(x):\n        return x * n\n    return f\nVALUES = {'n': 4}\nf = make(4)", 4),
    "a variable in a new default": (f("x"), "def make(n):\n    def f(x, n=n):\n        return x * n\n    return f\nVALUES = {'n': 4}\nf = make(4)", 4),
    "an import that has left the function": ("def f(x):\n    import json\n    return json.dumps(x)", "import json" + f("json.dumps([x])"), "[1]"),
}  # fmt: skip
OTHERS = {"other": "K = 7\ndef abs(x): return 8", "pkg.sub": "N = 9"}


@pytest.mark.parametrize(("library", "mine", "expected"), EXACT.values(), ids=EXACT)
def test_the_transform_does_what_the_copy_does(toy, library, mine, expected):
    pair = CopyPair(toy, library, mine, **OTHERS)
    assert pair.lib.f(1) != expected
    with pair.running(pair.derive().module):
        assert pair.lib.f(1) == pair.mine.f(1) == expected
    assert pair.convert().exact


def test_a_global_is_read_at_each_call(toy):
    mine = "K = 1\ndef bump():\n    global K\n    K += 1" + f("K")
    pair = CopyPair(toy, "K = 1" + f("K"), mine)
    with pair.installed(pair.convert()):
        pair.mine.bump()
        assert pair.lib.f(1) == pair.mine.f(1) == 2


@pytest.mark.parametrize(
    ("mine", "setter", "expected"),
    [
        pytest.param("K = 2", "import mine\nmine.K = 3", 3, id="in the copy's file"),
        pytest.param("K = 2", "import mine\nsetattr(mine, 'K', 3)", 3, id="by setattr"),
        pytest.param("from lib import K", "import lib, mine\nlib.K = 3", 1, id="in the library"),
    ],
)
def test_a_global_that_another_file_of_the_project_sets(toy, mine, setter, expected):
    pair = CopyPair(toy, "K = 1" + f("K"), mine + f("K * x"), setter=setter)
    with pair.installed(pair.convert()):
        importlib.import_module("setter")
        assert pair.lib.f(1) == pair.mine.f(1) == expected


SAME = {
    "imported from the library": ("K = []" + f("K"), "from lib import K" + f("K")),
    "by a star": ("K = []" + f("K"), "from lib import *" + f("K")),
    "by way of the project": ("import json" + f("json"), "from shim import json" + f("json")),
    "a function that calls itself": (f("x and f(x - 1)"), f("x and f(x - 1)")),
    "an annotation that nothing reads": (NESTED % ("int", 1), NESTED % ("float", 1)),
    "an equal constant as a default": ("K = 1" + f("k", "k=K"), "K = 1" + f("k", "k=K")),
    "a decorator under another name": ("import functools\n@functools.cache" + f("x"), "from functools import cache\n@cache" + f("x")),
    "a private attribute, spelled out": ("class C:\n    def f(self):\n        return self.__n", f("self._C__n", "self")),
}  # fmt: skip


@pytest.mark.parametrize(("library", "mine"), SAME.values(), ids=SAME)
def test_what_means_the_same_is_no_change(toy, library, mine):
    target = "C.f" if library.startswith("class") else "f"
    pair = CopyPair(toy, library, mine, target, shim="import json")
    with pytest.raises(NoChangeError, match="it does what the original does"):
        pair.derive()


DECORATOR = "def deco(g):\n    return lambda x: g(x) * %d\n@deco"
CLOSURE = "def make(K):\n    def f(x):\n        return K\n    %s\n    return f\nVALUES = {'K': 1}\nf = make(1)"
# The library, the copy's file, and the deviation. The copy and the transform do differ for 1.
INEXACT = {
    "a default": ("K = 1" + f("k", "x, k=K"), "K = 5" + f("+k", "x, k=K"), "has its own meaning for `K`, the default of `k`: the transform keeps the original's"),
    "a default that was added to": ("K = 1" + f("k", "x, k=K"), "K = 1\nK += 2" + f("+k", "x, k=K"), "has its own meaning for `K`, the default of `k`: the transform keeps the original's"),
    "a table as a default": ("T = []" + f("t", "x, t=T"), "T = []\nT.append(1)" + f("t[:]", "x, t=T"), "has its own meaning for `T`, the default of `t`: the transform keeps the original's"),
    "a decorator": (DECORATOR % 2 + f("x"), DECORATOR % 3 + f("+x"), "has its own meaning for the decorator `@deco`: the transform keeps the original's"),
    "a new default that is bound again": (f("x"), "K = 1" + f("k", "x, k=K") + "K = 2", "has `K` in a default, which may be bound again: the transform reads it when it is installed"),
    "globals": ("K = 1" + f("x"), "K = 5" + f("globals()['K']"), "reaches its module's names through `globals`: the transform reaches the library's"),
    "eval": ("K = 1" + f("x"), "K = 5" + f("eval('K')"), "reaches its module's names through `eval`: the transform reaches the library's"),
    "a star without source": (f("x"), "from math import *" + f("repr(pow(x, 2))"), "may get `pow` from math, whose source is not at hand: the transform takes it for the builtin"),
    "a builtin that may be hidden": (f("x"), "if False:\n    abs = None" + f("abs(x)"), "means its own `abs` or the builtin, by a condition: the transform needs the former"),
    "a variable that is bound again": (f("x"), CLOSURE % "K = 2", "reads `K`, which the function around it may bind again: the transform keeps the value that it is given"),
    "a variable that another function binds": (f("x"), CLOSURE % "def bump():\n        nonlocal K\n        K = 2\n    bump()", "reads `K`, which the function around it may bind again: the transform keeps the value that it is given"),
    "recursion into the original": (f("x and f(x - 1)"), "from lib import f\nclass C:\n    def f(x):\n        return 1 + (x and f(x - 1))", "calls the original, as `f`: the transform calls itself"),
    "an annotation that is kept as a string": (LAZY + "T = str" + DISPATCH % "T", LAZY + "T = int" + DISPATCH.replace("any", "all") % "T", "names its own `T` in an annotation that is kept as a string: the transform's is looked up in the library"),
    "an annotation that becomes a string": (LAZY + DATACLASS % "int", DATACLASS.replace("len(fields(C))", "fields(C)[0].type") % "int", "has annotations that running code may read: only one of the two modules keeps those as strings"),
}  # fmt: skip


@pytest.mark.parametrize(("library", "mine", "deviation"), INEXACT.values(), ids=INEXACT)
def test_what_cannot_be_kept_is_inexact(toy, library, mine, deviation):
    pair = CopyPair(toy, library, mine)
    with pytest.raises(RefusalError, match="--body-only"):
        pair.derive()
    assert f"not derived: the copy {deviation}" in pair.derive(body_only=True).notes
    conversion = pair.convert()
    assert list(map(str, conversion.deviations)) == [f"the copy {deviation}"]
    of_copy = outcome(pair.mine.C.f if hasattr(pair.mine, "C") else pair.mine.f, 1)
    with pair.installed(conversion):
        assert outcome(pair.lib.f, 1) != of_copy


CLASSES = """
class Base:
    def f(self):
        return 1
class C(Base):
    __n = 10
    def f(self):
        return super().f() + self.__n
"""
METHOD = "import lib\nclass %s:\n    def f(self):\n        return %s\n"


@pytest.mark.parametrize(
    ("mine", "differences", "result"),
    [
        pytest.param(METHOD % ("C(lib.Base)", "super().f() - self.__n"), [], -9, id="the same class"),
        pytest.param(METHOD % ("Mine", "self.__n"), [], 20, id="another class's private name"),
        pytest.param(METHOD % ("Mine(lib.C)", "super().f()"), ["starts from its own class, Mine, in `super()` or `__class__`"], 1, id="a subclass"),
        pytest.param(f("self.__n", "self"), ["has the attribute `__n` outside a class"], 10, id="no class"),
    ],
)  # fmt: skip
def test_what_depends_on_the_class(toy, mine, differences, result):
    pair = CopyPair(toy, CLASSES, mine, "C.f")
    conversion = pair.convert()
    assert [each.difference for each in conversion.deviations] == differences
    pair.lib.C._Mine__n = 20
    with pair.installed(conversion):
        assert pair.lib.C().f() == result


@pytest.mark.parametrize(
    ("mine", "error", "said"),
    [
        pytest.param("from lib import f as old" + f("old(x) + 1"), NoCopyError, "calls the original, as `old`", id="imported"),
        pytest.param("import lib\nold = lib.f" + f("old(x) + 1"), NoCopyError, "calls the original, as `old`", id="saved"),
        pytest.param("def make():\n    import lib\n    old = lib.f\n    def f(x):\n        return old(x) + 1", NoCopyError, "calls the original, as `old`", id="saved in a function"),
        pytest.param("def make(n):\n    def f(x):\n        nonlocal n\n        n += 1", RefusalError, "assigns to `n`, a variable of the function around it", id="nonlocal"),
        pytest.param("def make(n):\n    def f(x):\n        class C:\n            n = n", RefusalError, "`n` is a global and a variable", id="a class skips the variable"),
        pytest.param("class C:\n    N = 1\n    def f(x, n=N):\n        return n", RefusalError, "reads its class's `N`", id="a class's name in a new default"),
    ],
)  # fmt: skip
def test_what_is_refused(toy, mine, error, said):
    with pytest.raises(error, match=said):
        CopyPair(toy, f("x"), mine).convert()


FILLER = "".join(f"N{number} = {number}\n" for number in range(12))
MODULE = f"{FILLER}K = 1\nT = {{}}\n{HELPER}def size():\n    return len(T)\n"


@pytest.mark.parametrize(
    ("change", "imported", "expected"),
    [
        pytest.param("", [], -1, id="nothing else"),
        pytest.param("K = 5", ["h"], -5, id="what a helper reads"),
        pytest.param("T['b'] = 2", ["size"], -2, id="a table's entry"),
    ],
)
def test_a_fork_needs_only_what_it_has_changed(toy, change, imported, expected):
    pair = CopyPair(toy, MODULE + f("h() + size()"), MODULE + change + f("-(h() + size())"))
    derivation = pair.derive()
    notes = [f"the edits import `{name}` from mine, which has to stay" for name in imported]
    assert derivation.notes == notes
    with pair.running(derivation.module):
        assert pair.lib.f(1) == pair.mine.f(1) == expected
    assert len(pair.convert().notes) == 2  # A patch's file is there beside the library's.


def test_a_fork_that_cannot_be_imported_stands_in_for_the_library(toy):
    mine = f"from .absent import y\n{MODULE}K = 5" + f("-h() + size()")
    derivation = CopyPair(toy, MODULE + f("h() + size()"), mine).derive()
    assert derivation.notes == ["not derived: outside the function, `h` has changed too"]
    assert "imports=" not in derivation.module


LONG = "def f(x):\n    a = [x]\n    a.append(x)\n    b = len(a)\n    return b\n"


@pytest.mark.parametrize(
    ("top", "result", "is_override"),
    [
        pytest.param("K = 5", "K", True, id="its own global"),
        pytest.param("", "__name__", True, id="its module's name"),
        pytest.param("import pkg.sub", "pkg.sub.N", True, id="a submodule"),
        pytest.param("K = 1\nK += 2", "K", False, id="a global that changes"),
    ],
)
def test_an_override_keeps_the_meanings_too(toy, top, result, is_override):
    loop = "    while x > 3 and isinstance(x, int):\n        x -= 3\n    assert x is not None\n"
    mine = f"{top}\ndef f(x):\n{loop}    return {result}"
    pair = CopyPair(toy, "K = 1\n" + LONG, mine, **OTHERS)
    module = pair.derive().module
    assert ("override(" in module) == is_override
    with pair.running(module):
        assert pair.lib.f(1) == pair.mine.f(1)
    with pytest.raises(NoCopyError, match="shares little"):
        pair.convert()


def test_a_global_that_a_kept_parameter_would_hide(toy):
    pair = CopyPair(toy, "n = 3" + f("x", "x, n=0"), "from lib import n" + f("x + n"))
    conversion = pair.convert()
    assert edits_of(conversion) == [("replace", "return x", "return x + n_1")]
    with pair.installed(conversion):
        assert pair.lib.f(1) == pair.mine.f(1) == 4


@pytest.mark.parametrize(
    ("files", "name"),
    [
        pytest.param({"mine.py": ""}, "mine", id="the current folder"),
        pytest.param({"app/patches/mine.py": ""}, "app.patches.mine", id="folders"),
        pytest.param({"lib/app/patches/mine.py": "", "lib/app/__init__.py": ""}, "app.patches.mine", id="in a package"),
        pytest.param({"src/app/mine.py": ""}, "app.mine", id="in src"),
        pytest.param({"repo/app/mine.py": "", "repo/pyproject.toml": ""}, "app.mine", id="in a project"),
        pytest.param({"scripts/mine.py": "", "scripts/train.py": "import mine"}, "mine", id="beside a script"),
        pytest.param({"patches/mine.py": "import mine"}, "patches.mine", id="named like the library"),
        pytest.param({"my-patches/mine.py": ""}, "mine", id="no name to import"),
    ],
)  # fmt: skip
def test_the_name_of_a_file_in_a_folder_without_init(tmp_path, monkeypatch, files, name):
    monkeypatch.chdir(tmp_path)
    for path, text in files.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text)
    sources = [Source(Path(path).stem, path, text.encode()) for path, text in files.items()]
    assert OwnFiles(sources, Path()).import_name(sources[0]) == name
