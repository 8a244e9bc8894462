"""Imports, reads and patches follow a name that has moved, where there is evidence."""

import pytest

from tiny_upgrade import assert_left, assert_mended, tiny_upgrade

F = "def f(x):\n    return x * 2\n"
G = F.replace("def f", "def g")
CHANGED = "def f(x):\n    return x + x\n"
KEEP = "keep = 1\n"
RUN = "def run():\n    return f(1)\n"
CLASS = "class C:\n    def step(self, x):\n        return x * 2\n    def run(self):\n        return self.step(1)\n"
WARN = "from warnings import simplefilter, warn\nsimplefilter('ignore', DeprecationWarning)\n"
SHIM = WARN + "def f(x):\n    warn('use g', DeprecationWarning)\n    return g(x)\n"
LAZY = "import sys\nfrom typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from .c import *\nelse:\n    sys.modules[__name__] = sys.modules[__name__]\n"


def lib(**modules):
    return {f"lib/{name.replace('_in_', '/')}.py": text for name, text in modules.items()}


MOVED = lib(a=F + KEEP), lib(a=KEEP, b=F)
RENAMED = lib(a=F), lib(a=G)
MODULE = lib(a=F + G), lib(b=F + G)
SPLIT = lib(a=F + G), lib(b=F, c=G)
CALLED = lib(a=F + RUN), lib(a="from lib import b\n" + RUN.replace("f(", "b.f("), b=F)
OWN_BINDING = lib(a=F + RUN), lib(a="from lib.c import run\n", b=F, c="from lib.b import f\n" + RUN)
METHOD = lib(a=CLASS), lib(a=CLASS.replace("step", "advance"))
TABLE = "class Deprecated(dict): ...\n_ALL = {}\n"
TWO_VERSIONS = lib(a=F + CLASS, b=G), lib(a="class C: ...", v1_in___init__="", v1_in_a=F + CLASS, v1_in_b=G)  # fmt: skip
PATCHED = "\nassert lib.a.run() == 7\n"

LEFT = {
    "a similar name": ("from lib.a import f", (lib(a=F), lib(a=CHANGED.replace("f(", "ff("))), "nothing shows where it went"),
    "the same name with other code": ("from lib.a import f", (lib(a=F), lib(a="", b=CHANGED)), "compare the two"),
    "two with the same code": ("from lib.a import f", (lib(a=F), lib(a=G, b=F.replace("f(", "h("), c=F, d=F)), "nothing shows where"),
    "a stub is alike by chance": ("from lib.a import f", (lib(a="def f(): ..."), lib(a="def g(): ...")), "nothing shows where"),
    "a shim with another default": ("from lib.a import f", (lib(a="def g(x=1): ...\ndef f(x=2):\n    return g(x)"), lib(a="def g(x=1): ...")), "nothing shows where"),
    "a wrapper that does work": ("from lib.a import f", (lib(a=G + "def f(x):\n    check(x)\n    return g(x)"), lib(a=G)), "nothing shows where"),
    "advice is no pointer": ("from lib.a import f", (lib(a=G + "def f(x):\n    warn('use g instead')\n    return -x"), lib(a=G)), "nothing shows where"),
    "a subclass is no shim": ("from lib.a import D", (lib(a=CLASS + "class D(C): ..."), lib(a=CLASS)), "nothing shows where"),
    "a kind that is given up": ("from lib.a import D", (lib(a=CLASS + "class D(C):\n    'Deprecated.'"), lib(a=CLASS)), "nothing shows where"),
    "imported or assigned": ("from lib.a import chain", (lib(a="if OLD:\n    from itertools import chain\nelse:\n    chain = map"), lib(a="")), "nothing shows where"),
    "a name of another Python's": ("from lib.a import imap", (lib(a="from itertools import imap"), lib(a="")), "can be reached"),
    "one of two imports": ("from lib.a import f", (lib(a="try:\n    from lib.b import f\nexcept ImportError:\n    from lib.c import f", b=F, c=CHANGED), lib(a="", b=F, c=CHANGED)), "compare the two"),
    "a package that is not at hand": ("from lib.a import f", (lib(a="from faraway import f"), lib(a="")), "not at hand"),
    "a deprecated copy of a table": ("from lib.a import ALL", (lib(a=TABLE + "ALL = Deprecated(_ALL)"), lib(a=TABLE)), "nothing shows where"),
    "a name in a former version that is kept": ("from lib.a import f", TWO_VERSIONS, "lib.v1 is the former version"),
    "a module in a former version that is kept": ("import lib.b as m", TWO_VERSIONS, "lib.v1 is the former version"),
    "guarded": ("try:\n    from lib.a import f\nexcept ImportError:\n    f = None\n", MOVED, ""),
    "ignored": ("from lib.a import f  # rewriter: ignore\n", MOVED, ""),
    "ignored for typing": ("if TYPE_CHECKING:\n    from lib.a import f  # rewriter: ignore\n", MOVED, ""),
    "guarded for typing": ("if TYPE_CHECKING:\n    if OLD:\n        from lib.a import f\n", MOVED, ""),
    "a split module under an alias": ("import lib.a as m\nm.f(m.g(1))", SPLIT, "lib.b and lib.c"),
    "a computed name": ("import lib.a\nsetattr(lib.a, 'F'.lower(), abs)", CALLED, "does not spell it out"),
    "a loop in which one module keeps it": ("from lib import a, c\nfor m in (a, c):\n    m.f = abs", (lib(a=F + RUN, c=F + RUN), lib(a=G + RUN.replace("f(", "g("), c=F + RUN)), "does not spell it out"),
    "callers with two bindings": ("import lib.a\nlib.a.f = abs", (lib(a=F + RUN + RUN.replace("run", "go")), lib(a="", b=F + RUN, c="from lib.b import f\n" + RUN.replace("run", "go"))), "lib.b:f, lib.c:f"),
    "a patched import that its callers dropped": ("import lib.a\nlib.a.f = abs", (lib(a="from lib.b import f\n" + RUN, b=F + RUN.replace("run", "go")), lib(a="def run(): ...", b=F + RUN.replace("run", "go"))), "none of its former callers"),
    "a patch that does not fit there": ("import lib.a\nlib.a.f = lambda x: 7", (lib(a="from lib.b import f\n" + RUN, b=F), lib(a="from lib import b\ndef run():\n    return b.f(1, 2)", b=F.replace("(x", "(x, y"))), "was dropped"),
    "an override that the project may call": ("from lib.a import C\nclass D(C):\n    def step(self, x):\n        return super().step(x)\ndef f(d):\n    d.step(1)", METHOD, "patches.py:6 may mean it"),
    "an override that the project calls and overrides": ("from lib.a import C\nclass D(C):\n    def step(self, x): ...\n    def go(self):\n        self.step(1)\nclass E(D):\n    def step(self, x): ...", METHOD, "may mean it"),
}  # fmt: skip

MENDED = {
    "moved": ("from lib.a import f  # Why.\n", MOVED, {"lib.a": "lib.b"}),
    "renamed": ("from lib.a import f\nassert f(1) == 2\n", RENAMED, {"import f": "import g as f"}),
    "renamed under an alias": ("from lib.a import f as h\n", RENAMED, {"f as h": "g as h"}),
    "renamed to its alias": ("from lib.a import f as g\n", RENAMED, {"f as g": "g"}),
    "moved and renamed": ("from lib.a import f\n", (lib(a=F), lib(a="", b=G)), {"a import f": "b import g as f"}),
    "a small value that has moved": ("from lib.a import keep\n", (lib(a=KEEP), lib(a="", b=KEEP)), {"lib.a": "lib.b"}),
    "one of two names": ("def h():\n    from lib.a import f, keep\nh()\n", MOVED, {"f, keep\n": "keep\n    from lib.b import f\n"}),
    "after a semicolon": ("if 1: from lib.a import keep, f; f(1)\n", MOVED, {", f;": "; from lib.b import f;"}),
    "with a line and a comment each": ("from lib.a import (\n    keep,  # One.\n    f,  # Two.\n)\n", MOVED, {"    f,  # Two.\n)\n": ")\nfrom lib.b import f  # Two.\n"}),
    "two names to two modules": ("from lib.a import f, g\n", SPLIT, {"a import f, g": "b import f\nfrom lib.c import g"}),
    "to the public place": ("from lib.a import f\n", (MOVED[0], lib(a="", _b=F, __init__="from lib._b import f")), {"lib.a": "lib"}),
    "to a module that lists it": ("from lib.a import f\n", (MOVED[0], lib(a="", _b=F, c="from lib._b import f\n__all__ = ['f']")), {"lib.a": "lib.c"}),
    "not to what only a type checker sees": ("from lib.a import f\n", (MOVED[0], lib(a="", b=F, c="from lib.b import f", __init__=LAZY)), {"lib.a": "lib.b"}),
    "to Python's own": ("from lib.a import join\n", (lib(a="from os.path import join"), lib(a="")), {"lib.a": "os.path"}),
    "a shim": ("from lib.a import f\n", (lib(a=SHIM + G), lib(a=G)), {"import f": "import g as f"}),
    "a shim in a release between": ("from lib.a import f\n", (lib(a=CHANGED), lib(a=CHANGED), lib(a=SHIM + G), lib(a=G), lib(a=G)), {"import f": "import g as f"}),
    "two names for one value": ("from lib.a import f\n", (lib(a="g = f = max"), lib(a="g = max")), {"import f": "import g as f"}),
    "a deprecated view of a table": ("from lib.a import ALL\n", (lib(a="def deprecated(x): ...\n_ALL = {}\nALL = deprecated(_ALL)"), lib(a="_ALL = {}")), {"import ALL": "import _ALL as ALL"}),
    "all modules, into a package": ("from lib.a import f\n", (TWO_VERSIONS[0], TWO_VERSIONS[1] | lib(a="from lib.v1.a import C")), {"lib.a": "lib.v1.a"}),
    "a few modules, into a package": ("from lib.a import f\n", (TWO_VERSIONS[0] | lib(c="", d="", e=""), TWO_VERSIONS[1]), {"lib.a": "lib.v1.a"}),
    "a deprecated subclass": ("from lib.a import D\n", (lib(a=CLASS + "class D(C):\n    'Deprecated: it is C.'"), lib(a=CLASS)), {"import D": "import C as D"}),
    "one of the same name": ("from lib.a import C\n", (lib(a="from .b import C\nclass C(C):\n    'Deprecated.'", b=CLASS), lib(b=CLASS)), {"lib.a": "lib.b"}),
    "a compiled name of Python's": ("from lib.a import chain\n", (lib(a="from itertools import chain"), lib(a="")), {"lib.a": "itertools"}),
    "a warning that names the place": ("from lib.a import f\n", (lib(a="def f(x):\n    warn('f has moved to lib.b')\n    return 2 * x", b=F), lib(a="", b=F)), {"lib.a": "lib.b"}),
    "changed, and re-exported on both": ("from lib.a import f\n", (lib(a=F, c="from lib.a import f as f\n"), lib(a="", b=CHANGED, c="from lib.b import f\n")), {"lib.a": "lib.b"}),
    "a module": ("import lib.a\nassert lib.a.f(1) == lib.a.g(1)\n", MODULE, {"lib.a": "lib.b"}),
    "a module under an alias": ("import lib.a as m\nm.f(1)\n", MODULE, {"lib.a": "lib.b"}),
    "a module that has changed a little": ("from lib import a, c\na.f(1)\n", (lib(a=F + G, c=""), lib(b="import os\n" + F + "def g(): ...", c="")), {"a, c\n": "b as a, c\n"}),
    "a module in a package": ("from lib.a.c import f\nfrom lib.a import c\nimport lib.a.c\n", (lib(a_in___init__="", a_in_c=F), lib(b_in___init__="", b_in_c=F)), {"lib.a": "lib.b"}),
    "a name of the package": ("import lib\nlib.f(1)\n", (lib(__init__=F), lib(__init__="from lib._a import g", _a=G)), {"lib.f": "lib.g"}),
    "a base": ("import lib.a\nclass D(lib.a.C):\n    def step(self, x):\n        return 7\nassert D().run() == 7\n", (lib(a=CLASS), lib(a=CLASS.replace("C:", "E:"))), {"a.C": "a.E"}),
    "a module by from": ("from lib import a\na.f(1)\n", MODULE, {"import a": "import b as a"}),
    "a module by a star": ("from lib.a import *\nf(1)\n", MODULE, {"lib.a": "lib.b"}),
    "a module by a string": ("import importlib\nimportlib.import_module('lib.a').f(1)\n", MODULE, {"lib.a": "lib.b"}),
    "a module that was a shim": ("import lib.a as m\n", (lib(a="from lib.b import *", b=F), lib(b=F)), {"lib.a": "lib.b"}),
    "a split module": ("import lib.a\nlib.a.f(lib.a.g(1))\n", SPLIT, {"import lib.a": "import lib.b, lib.c", "a.f": "b.f", "a.g": "c.g"}),
    "many reads, one import": ("import lib.a\nlib.a.f(1)\nprint(f'{lib.a.f(2)}é', lib.a.f)\n", MOVED, {"a.f": "b.f", "import lib.a\n": "import lib.a\nimport lib.b\n"}),
    "a read whose import stays late": ("def h():\n    from lib import a\n    return a.f(1)\nh()\n", MOVED, {"    return a.f": "    import lib.b\n    return lib.b.f"}),
    "a function that reads the package later": ("import lib\ndef g():\n    import lib.a as m\n    return lib, m.f(1)\ng()\n", MOVED, {"m\n    return lib, m.f": "m\n    import lib.b\n    return lib, lib.b.f"}),
    "a function that reads the package earlier": ("import lib\ndef g():\n    lib\n    import lib.a as m\n    m.f(1)\ng()\n", MOVED, {"    m.f": "    import lib.b as lib_b_\n    lib_b_.f"}),
    "a read where the package's name is taken": ("from lib import a\nlib = 1\na.f(lib)\n", MOVED, {"lib = 1\na.f": "import lib.b as lib_b_\nlib = 1\nlib_b_.f"}),
    "a read by getattr": ("import lib.a\ngetattr(lib.a, 'f')(1)\n", RENAMED, {"'f'": "'g'"}),
    "a read after a star": ("from lib.a import *\nf(1)\n", MOVED, {"*\n": "*\nfrom lib.b import f\n"}),
    "a method": ("from lib.a import C\nassert C().step(1) == 2\n", METHOD, {"step": "advance"}),
    "an attribute behind a property": ("from lib.a import C\nC().old\n", tuple(lib(a=f"class C:\n    def __init__(self):\n        self.{body}") for body in ("old = 1", "new = 1\n    @property\n    def old(self):\n        return self.new", "new = 1")), {"old": "new"}),
    "an override": ("from lib.a import C\nclass D(C):\n    def step(self, x):\n        return super().step(x) + 5\nassert D().run() == 7\n", METHOD, {"step": "advance"}),
    "an override that the project calls": ("from lib.a import C\nclass D(C):\n    def step(self, x):\n        return super().step(x) + 5\n    def go(self):\n        return self.step(1)\nassert D().run() == D().step(1) == D().go() == 7\n", METHOD, {"step": "advance"}),
    "a read after two stars": ("from lib.a import *\nfrom lib import *\nf(1)\n", MOVED, {"a import *\n": "a import *\nfrom lib.b import f\n"}),
    "for typing": ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from lib.a import f\n", MOVED, {"lib.a": "lib.b"}),
    "annotations": ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import lib.a\ndef h(x: 'list[lib.a.f]') -> 'lib.a.g': ...\n", MODULE, {"lib.a": "lib.b"}),
    "a patch": ("import lib.a\nlib.a.f = lambda x: 7" + PATCHED, CALLED, {"lib.a.f": "import lib.b\nlib.b.f"}),
    "a patch, to the callers' binding": ("import lib.a\nlib.a.f = lambda x: 7" + PATCHED, OWN_BINDING, {"lib.a.f": "import lib.c\nlib.c.f"}),
    "a patch, saved and put back": ("import lib.a\nold = lib.a.f\nlib.a.f = lambda x: 7" + PATCHED + "lib.a.f = old\nassert lib.a.run() == 2\n", OWN_BINDING, {"a.f": "c.f", "old = ": "import lib.c\nold = "}),
    "a patch of what is now a re-export": ("import lib.a\nlib.a.f = lambda x: 7" + PATCHED, (lib(a=F + RUN), lib(a="from lib.b import f, run", b=F + RUN)), {"lib.a.f": "import lib.b\nlib.b.f"}),
    "a patch of what is now a shim": ("import lib.a\nlib.a.f = lambda x: 7" + PATCHED, (lib(a=F + RUN), lib(a=SHIM + G + RUN.replace("f(", "g("))), {"a.f": "a.g"}),
    "a patch of a moved module": ("from lib import a\na.f = lambda x: 7\nimport lib\nassert lib.run() == 7\n", (lib(a=F + RUN, __init__="from lib.a import run"), lib(b=F, c="from lib.b import f\n" + RUN, __init__="from lib.c import run")), {"import a\na.f": "import b as a\nimport lib.c\nlib.c.f"}),
    "a patch by a string": ("import lib.a\nfrom unittest import mock\nmock.patch('lib.a.f', lambda x: 7).start()" + PATCHED, OWN_BINDING, {"a.f": "c.f"}),
    "a patch by a decorator": ("import lib.a\nfrom unittest import mock\n@mock.patch('lib.a.f', lambda x: 7)\ndef test():\n    assert lib.a.run() == 7\ntest()\n", OWN_BINDING, {"a.f": "c.f"}),
    "a patch by setattr": ("import lib.a\nsetattr(lib.a, 'f', lambda x: 7)" + PATCHED, OWN_BINDING, {"setattr(lib.a": "import lib.c\nsetattr(lib.c"}),
    "a patch of a method by a string": ("from unittest import mock\nmock.patch('lib.a.C.step').start()\n", (lib(a=CLASS), lib(b=CLASS)), {"lib.a": "lib.b"}),
    "a patch and an import of the original": ("import lib.a\nfrom lib.a import f\nlib.a.f = lambda x: f(x) + 5" + PATCHED, OWN_BINDING, {"a import f": "b import f", "import lib.a\n": "import lib.a\nimport lib.c\n", "lib.a.f": "lib.c.f"}),
    "a patch by monkeypatch": ("import lib.a\ndef test(monkeypatch):\n    monkeypatch.setattr('lib.a.f', abs)\n", OWN_BINDING, {"a.f": "c.f"}),
    "a patch by wrapt": ("def install():\n    import wrapt\n    wrapt.wrap_function_wrapper('lib.a', 'f', max)\n", OWN_BINDING, {"lib.a": "lib.c"}),
    "a patch from a table": ("import importlib, lib.a\nALL = [('lib.a', 'f')]\nfor m, n in ALL:\n    setattr(importlib.import_module(m), n, lambda x: 7)" + PATCHED, OWN_BINDING, {"'lib.a'": "'lib.c'"}),
    "a patch of a renamed method": ("from lib.a import C\nC.step = lambda self, x: 7\nassert C().run() == 7\n", METHOD, {"step": "advance"}),
    "a patch in a moved class": ("from lib.a import C\nC.step = lambda self, x: 7\nassert C().run() == 7\n", (lib(a=CLASS), lib(b=CLASS)), {"lib.a": "lib.b"}),
}  # fmt: skip


@pytest.mark.parametrize(("project", "releases", "why"), LEFT.values(), ids=LEFT)
def test_left(project, releases, why):
    assert_left(project, releases, why)


@pytest.mark.parametrize(("project", "releases", "changes"), MENDED.values(), ids=MENDED)
def test_mended(project, releases, changes, tmp_path):
    assert_mended(project, releases, changes, tmp_path)


def test_what_is_read_and_called_at_the_new_place_is_judged():
    old = lib(a="from lib.b import C", b="class C:\n    size = 1\n    def f(self, x): ...")
    new = lib(a="", b="class C:\n    def f(self): ...")
    done = tiny_upgrade("from lib.a import C\nC.size\nC().f(1)\n", old, new)
    assert done.actions == [(1, "mended"), (2, "left"), (3, "left")]


def test_a_keyword_of_a_shim_is_judged_at_the_new_place():
    new = "def g(y): ...\n"
    done = tiny_upgrade("from lib.core import f\nf(x=1)\n", new + SHIM, new)
    assert done.actions == [(1, "mended"), (2, "left")]


def test_it_says_where_keywords_cannot_be_judged():
    new = "g = make()\n"
    done = tiny_upgrade("from lib.core import f\nf(x=1)\n", new + SHIM, new)
    assert done.notes.endswith("whether it takes the keywords at patches.py:2 there")


def test_it_names_no_keywords_of_another_file():
    new = "g = make()\n"
    files = {"a.py": "from lib.core import f\nf(x=1)\n", "b.py": "from lib.core import f\n"}
    notes = [each.note for each in tiny_upgrade(files, new + SHIM, new).accounts]
    assert ["keywords" in note for note in notes] == [True, False]


def test_code_that_an_f_string_prints_is_left():
    done = tiny_upgrade("import lib.a\nf'{lib.a.f(1)=}'\nf'x={lib.a.f(1)}'\n", *MOVED)
    assert done.actions == [(2, "left"), (3, "mended")]
