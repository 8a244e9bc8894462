"""An override or a wrapper takes a parameter that was added, and hands it on."""

import pytest

from tiny_upgrade import assert_left, assert_mended, tiny_upgrade


def release(parameters, arguments, result="2"):
    return f"NOTHING = object()\nclass C:\n    def step(self{parameters}):\n        return {result}\n    def run(self):\n        return self.step({arguments})\n"


def override(header="self, x", call="super().step(x)", after=""):
    return f"from lib.core import C\nclass D(C):\n    def step({header}):\n        return {call}\nassert D().run() == 2\n{after}"


OLD = release(", x", "1")
ADDED = OLD, release(", x, n=None", "1, 2", "n")
BY_KEYWORD = OLD, release(", x, n=None", "1, n=2", "n")
MIDDLE = release(", x, y=0", "1, 3"), release(", x, n, y=0", "1, 2, 3", "n")
USUAL = {"self, x)": "self, x, n=None)", "step(x)": "step(x, n=n)"}
WRAPPER = "from lib.core import C\n{}\nassert C().run() == 2\n"
REQUIRED = OLD, release(", x, *, n", "1, n=2", "n")
WRAPPED = "old = C.step\ndef mine(self, x):\n    return old(self, x)\nC.step = mine\n"

LEFT = {
    "an own call lacks a required one": (WRAPPER.format(WRAPPED + "mine(C(), 1)"), REQUIRED, "patches.py:6 calls mine without"),
    "an own call through the patch does": (WRAPPER.format(WRAPPED + "C().step(1)"), REQUIRED, "patches.py:6 calls mine without"),
    "an own call of an override does": (override(after="D().step(1)"), REQUIRED, "patches.py:6 calls step without"),
    "it calls no original": (override(call="2"), ADDED, "would hide the fault"),
    "it calls another object's": (override(call="self.other.step(x)"), ADDED, "would hide the fault"),
    "one went and one came": (override("self, x", "super().step(x)"), (OLD, release(", ms", "ms=1", "ms / 1000")), "lost `x` and gained `ms`"),
    "it reads a key that was renamed": (override("self, **kw", "super().step(**kw) + kw['x']"), (release(", x", "x=1", "x * 2"), release(", y", "y=1", "y * 2")), 'its key "x" by hand'),
    "the name is taken": (override(call="super().step(x) or n"), ADDED, "uses already"),
    "the project passes a later one by position": (override("self, x, y=0", "super().step(x, y)", "D().step(1, 3)"), MIDDLE, "patches.py:6 may pass by position"),
    "a base of the project's is left": (override(call="2", after="class E(D):\n    def step(self, x):\n        return super().step(x)"), ADDED, "to patches:D.step"),
    "it skips the class that has gained it": ("from lib.core import B, C\nclass D(C):\n    def step(self, x):\n        return B.step(self, x)", tuple(each.replace("class C", "class B:\n    def step(self, x): ...\nclass C(B)") for each in ADDED), "B.step, which it calls"),
    "the result does not fit": (override(), (OLD, release(", x, n=NOTHING", "1, 2")), "was dropped"),
    "the result does not compile": (override("self, x=0"), (OLD, release(", x, n", "1, 2")), "would not compile"),
}  # fmt: skip

MENDED = {
    "a required one in a subclass of an override": (override(after="class E(D):\n    def step(self, x):\n        return super().step(x)\nassert E().run() == 2\n"), REQUIRED, {"self, x)": "self, x, *, n)", "step(x)": "step(x, n=n)"}),
    "after a bare generator": (override(call="super().step(v for v in [x])"), ADDED, {"self, x)": "self, x, n=None)", "v for v in [x]": "(v for v in [x]), n=n"}),
    "before a bare generator": (override(call="super().step(v for v in [x])"), (OLD, release(", n, x", "2, 1", "n")), {"self, x)": "self, n, x)", "v for v in [x]": "n, (v for v in [x])"}),
    "by position": (override(), ADDED, USUAL),
    "before one of its own": (override("self, x, extra=0", "super().step(x) + extra"), ADDED, {"x, extra": "x, n=None, extra", "step(x)": "step(x, n=n)"}),
    "by keyword": (override(), BY_KEYWORD, USUAL),
    "the first": (override("self", "super().step()"), (release("", ""), release(", n", "2", "n")), {"(self)": "(self, n)", "step()": "step(n=n)"}),
    "two, one only by keyword": (override(), (OLD, release(", x, n=0, *, k='a'", "1, 2, k=3", "n")), {"self, x)": "self, x, n=0, *, k='a')", "step(x)": "step(x, n=n, k=k)"}),
    "in the middle": (override("self, x, y=(0)", "super().step(x, y)"), MIDDLE, {"x, y": "x, n, y"}),
    "in the middle, and the later one by keyword": (override("self, x, y=0", "super().step(x, y=y)"), MIDDLE, {"x, y=0": "x, n, y=0", "y=y": "y=y, n=n"}),
    "after one that it lacks": (override(), (release(", x, y=0", "1"), release(", x, y=0, n=None", "1, n=2", "n")), {"self, x)": "self, x, *, n=None)", "step(x)": "step(x, n=n)"}),
    "before **kwargs": (override("self, x, **kwargs", "super().step(x, **kwargs)"), ADDED, {"self, x": "self, x, n=None", "step(x": "step(x, n=n"}),
    "beside *args": (override("self, *args", "super().step(*args)"), BY_KEYWORD, {"*args": "*args, **kwargs"}),
    "a default of the library's own": (override(), (OLD, release(", x, n=NOTHING", "1, n=2", "n")), {"x)": "x, **kwargs)"}),
    "**kwargs": (override(), (OLD, release(", x, **options", "1, n=2", "options['n']")), {"x)": "x, **kwargs)"}),
    "its own names": (override("self, item: int", "super().step(item)"), ADDED, {"int)": "int, n=None)", "step(item)": "step(item, n=n)"}),
    "a line each": (override("\n        self,\n        x,  # Why.\n    "), ADDED, {"Why.\n": "Why.\n        n=None,\n", "step(x)": "step(x, n=n)"}),
    "through the base's name": (override(call="C.step(self, x)"), ADDED, {"def step(self, x)": "def step(self, x, n=None)", "C.step(self, x)": "C.step(self, x, n=n)"}),
    "two calls": (override(call="super().step(x) and super().step(x)"), ADDED, USUAL),
    "a subclass of an override": (override(after="class E(D):\n    def step(self, x):\n        return super().step(x)\nassert E().run() == 2\n"), ADDED, USUAL),
    "a constructor": ("from lib.core import C\nclass D(C):\n    def __init__(self, x):\n        super().__init__(x)\nD.make()\n", tuple(f"class C:\n    def __init__(self, {p}): ...\n    @classmethod\n    def make(cls):\n        return cls({a})" for p, a in (("x", "1"), ("x, n=None", "1, n=2"))), {"self, x)": "self, x, n=None)", "__(x)": "__(x, n=n)"}),
    "a function": ("import functools, lib.core\nfrom lib.core import f\n@functools.wraps(f)\nasync def mine(x):\n    return await f(x)\nlib.core.f = mine\n", tuple(f"async def f({p}): ...\ndef run():\n    return f({a})" for p, a in (("x", "1"), ("x, n=None", "1, 2"))), {"mine(x)": "mine(x, n=None)", "f(x)": "f(x, n=n)"}),
    "a wrapper in a global": (WRAPPER.format("old = None\ndef mine(self, x):\n    return old(self, x)\ndef install():\n    global old\n    old = C.step\n    C.step = mine\ninstall()"), ADDED, {"mine(self, x)": "mine(self, x, n=None)", "old(self, x)": "old(self, x, n=n)"}),
    "a wrapper in a table": (WRAPPER.format("SAVED = {}\ndef mine(self, x):\n    return SAVED['step'](self, x)\nSAVED['step'] = C.step\nC.step = mine"), ADDED, {"mine(self, x)": "mine(self, x, n=None)", "](self, x)": "](self, x, n=n)"}),
    "a wrapper": (WRAPPER.format("old = C.step\ndef mine(self, x):\n    return int(old(self, x))\nC.step = mine"), ADDED, {"mine(self, x)": "mine(self, x, n=None)", "old(self, x)": "old(self, x, n=n)"}),
    "a wrapper from a factory": (WRAPPER.format("def make(old):\n    def mine(self, x):\n        return old(self, x)\n    return mine\nC.step = make(C.step)"), ADDED, {"mine(self, x)": "mine(self, x, n=None)", "old(self, x)": "old(self, x, n=n)"}),
    "a wrapper that keeps it on the class": (WRAPPER.format("C._old = C.step\ndef mine(self, x):\n    return self._old(x)\nC.step = mine"), ADDED, {"mine(self, x)": "mine(self, x, n=None)", "old(x)": "old(x, n=n)"}),
    "a lambda": (WRAPPER.format("old = C.step\nC.step = lambda self, x: old(self, x)"), ADDED, {"x:": "x, n=None:", "x)": "x, n=n)"}),
    "with a renamed one": (override("self, x", "super().step(x=x)"), (release(", x", "x=1", "x * 2"), release(", y, n=0", "y=1, n=0", "y * 2")), {"self, x": "self, y, n=0", "x=x": "y=y, n=n"}),
}  # fmt: skip


@pytest.mark.parametrize(("project", "releases", "why"), LEFT.values(), ids=LEFT)
def test_left(project, releases, why):
    assert_left(project, releases, why)


@pytest.mark.parametrize(("project", "releases", "changes"), MENDED.values(), ids=MENDED)
def test_mended(project, releases, changes, tmp_path):
    assert_mended(project, releases, changes, tmp_path)


def test_a_call_that_is_broken_for_another_reason_stays_in_the_report():
    old = release(", x, *, mode=0", "1")
    done = tiny_upgrade(override(call="super().step(x, mode=1)"), old, ADDED[1])
    assert done.actions == [(3, "mended"), (4, "left")]
