"""Calls, overrides and replacements follow a parameter that was renamed."""

import pytest

from tiny_upgrade import assert_left, assert_mended, tiny_upgrade

F = "def f(x, past=None):\n    return [x, past]\n"
G = "def f(x, cache=None):\n    return list((x, cache))\n"  # Its body is no evidence.
RENAMED = F, F.replace("past", "cache")
CALL = "from lib.core import f\nassert f(1, past=2) == [1, 2]\n"
KEYWORD = {"past=": "cache="}
DECORATOR = "def deprecate(old, new):\n    return lambda function: function\n"
ANNOUNCED = DECORATOR + "@deprecate('past', new='cache')\n"
BOTH = "def f(x, past=None, cache=None):\n{}    return list((x, cache))\n"
HANDED = BOTH.format(
    "    if past is not None:\n        print('deprecated')\n        cache = past\n"
)
FIELDS = "from dataclasses import dataclass\n@dataclass\nclass f:\n    x: int\n"
KEPT = "class f:\n    def __init__(self, x, past=0):\n        self.past = past\n    def get(self):\n        return [self.past]\n"
CLASS = """
class C:
    def inner(self, **options):
        return options['past']
    def step(self, x, past=None, **kwargs):
        return self.inner(past=past)
    def run(self):
        return self.step(1, past=2)
"""
METHOD = CLASS, CLASS.replace("past", "cache")
ALL = {"past": "cache"}


def override(body, after="", header="self, x, past=None"):
    return f"from lib.core import C\nclass D(C):\n    def step({header}):\n        {body}\nassert D().run() == 2\n{after}"


def handed(body, old, new, helper="def g(v):\n    {}\n"):
    """Two releases in which `f` reads the same, and a helper has an old and a new body."""
    f = f"def f(x, past=None):\n    {body}\n"
    return f + helper.format(old), f.replace("past", "cache") + helper.format(new)


ON = "is handed on to"
CHAIN = "".join(f"def g{'g' * n}(v):\n    return gg{'g' * n}(v)\n" for n in range(5))

LEFT = {
    "a helper takes another unit": (CALL, handed("return g(past)", "return v", "return v / 1000"), ON),
    "a helper is inverted": (CALL, handed("return g(past)", "return 1 if v else 2", "return 2 if v else 1"), ON),
    "a helper turns something else on": (CALL, handed("g(v=past)", "if v: a()", "if v: b()"), ON),
    "the helper's helper": (CALL, handed("g(past)", "a = v", "a = v * 2", "def g(v):\n    h(int(v))\ndef h(v):\n    {}"), ON),
    "through a variable": (CALL, handed("t = past or 1\n    g(t)", "return v", "return -v"), ON),
    "through **kwargs": (CALL, handed("g(v=past)", "return v", "return -v", "def g(**k):\n    h(**k)\ndef h(v):\n    {}"), ON),
    "into a class": (CALL, handed("return K(past)", "self.w", "self.w / 9", "class K:\n    def __init__(self, v):\n        self.w = v\n    def get(self):\n        return {}"), ON),
    "to what may be a method of the library": (CALL, handed("x.g(past)", "pass", "pass", "class K:\n    def g(self, v): {}"), ON),
    "too far down": (CALL, handed("g(past)", "pass", "pass", CHAIN + "def gggggg(v): {}"), ON),
    "in an f-string that prints it": (override("return len(f'{past = }') and 2"), METHOD, "f-string prints"),
    "through a dict": ("from lib.core import f\nf(1, **{'past': 2})", RENAMED, "gets it through `**`"),
    "position is no evidence": (CALL, (F, G), "nothing shows what has taken the place of `past`"),
    "another unit": (CALL, (F, HANDED.replace("= past", "= past * 1000"), G), "nothing shows"),
    "advice for another default": (CALL, (F, BOTH.format("    warn('past is deprecated, use cache')\n"), G.replace("None", "()")), "nothing shows"),
    "the opposite switch": (CALL, ("def f(x, past=0):\n    if past:\n        a()", "def f(x, cache=0):\n    if cache:\n        b()"), "nothing shows"),
    "kept, and read in another unit": (CALL, (KEPT, KEPT.replace("past", "ms").replace("ms]", "ms / 1000]")), "nothing shows"),
    "renamed, with an adapter": (CALL, (F, BOTH.format("    if past:\n        warn('past is renamed to cache')\n        def cache(a, b):\n            return past(a)\n"), G), "nothing shows"),
    "both are passed": ("from lib.core import f\nf(1, past=2, cache=3)", (HANDED, G), "passes too"),
    "the call lacks something else": (CALL, (F, RENAMED[1].replace("(x, c", "(x, y, c")), "would still fail"),
    "a loop over two functions": ("from lib.core import f, g\nfor h in (f, g):\n    h(1, past=2)", tuple(each + F.replace("f(", "g(") for each in RENAMED), "has not changed"),
    "the new name is taken": (override("cache = past\n        return cache"), METHOD, "uses already"),
    "the new name is a global": (override("return past or cache"), METHOD, "uses already"),
    "the old name is a key": (override("return {'past': past}['past']"), METHOD, "as a key"),
    "its locals are taken": (override("return g(**locals()) or past"), METHOD, "as a key"),
    "a caller that may mean another": (override("return past", "class E:\n    def step(self, past): ...\ndef h(o):\n    o.step(past=1)"), METHOD, "patches.py:9 may pass it"),
    "one function for two targets": ("from lib.core import B, C\ndef mine(self, x, past=None):\n    return past\nB.step = C.step = mine", tuple(each + CLASS.replace("C:", "B:") for each in METHOD), "where it is not"),
    "guarded": ("from lib.core import f\ntry:\n    f(1, past=2)\nexcept TypeError:\n    pass", RENAMED, ""),
}  # fmt: skip

MENDED = {
    "a helper uses it alike": (CALL, handed("return [x, g(past)]", "return int(v)", "print()\n    return int(v)"), KEYWORD),
    "to a method that the library lacks": (CALL, handed("y = [x]\n    y.append(past)\n    return y", "pass", "pass"), KEYWORD),
    "used alike": (CALL, RENAMED, KEYWORD),
    "a decorator on the baseline": (CALL, (ANNOUNCED + F, G), KEYWORD),
    "a decorator between": (CALL, (F, F, ANNOUNCED + G, G, G), KEYWORD),
    "a decorator elsewhere": (CALL, (F, G + ANNOUNCED + "def other(cache): ..."), KEYWORD),
    "handed over on the baseline": (CALL, (HANDED, G), KEYWORD),
    "a warning between": (CALL, (F, BOTH.format("    warn('`past` is deprecated, use `cache`')\n"), G), KEYWORD),
    "a docstring between": (CALL, (F, BOTH.format('    """Do.\n\n    past : int\n        Deprecated. Use ``cache``.\n    """\n'), G), KEYWORD),
    "a field": ("from lib.core import f\nf(1, past=2)\n", (FIELDS + "    past: int = 0\n    cache: int = 0\n    def __post_init__(self):\n        if self.past:\n            print('deprecated')\n            self.cache = self.past", FIELDS + "    cache: int = 0"), KEYWORD),
    "kept, and read alike": ("from lib.core import f\nassert f(1, past=2).get() == [2]\n", (KEPT, KEPT.replace("past", "cache")), KEYWORD),
    "a partial": ("import functools, lib.core\nfunctools.partial(lib.core.f, past=2)(1)\n", RENAMED, KEYWORD),
    "behind **kwargs": ("from lib.core import g\ng(past=2)\n", tuple(each + "def g(**kwargs):\n    return f(1, **kwargs)" for each in RENAMED), KEYWORD),
    "beside another call": ("from lib.core import f\ndict(past=f(1, past=2))\n", RENAMED, {"1, past": "1, cache"}),
    "through a moved name": (CALL, ({"lib/core.py": "from lib.b import f", "lib/b.py": F}, {"lib/core.py": "", "lib/b.py": RENAMED[1]}), {"lib.core": "lib.b", **KEYWORD}),
    "an override": (override("past = past or 0\n        return super().step(x, past=past)"), METHOD, ALL),
    "swallowed in silence": (override("return past", header="self, x, past=None, **kwargs"), METHOD, ALL),
    "a call that upstream makes too": (override("return self.inner(past=past)"), METHOD, ALL),
    "a call of a helper": (override("return dict(past=past).popitem()[1]"), METHOD, {"past=None": "cache=None", "=past": "=cache"}),
    "nested functions": (override("return (lambda past=past: past)() + sum(0 for _ in f'{past}')"), METHOD, {"past=None": "cache=None", "=past": "=cache", "{past}": "{cache}"}),
    "the project's own calls": (override("return past", "D().step(1, past=2)\ndef h(o):\n    o.step(1, past=3)\nh(D())\n"), METHOD, ALL),
    "a subclass of an override": (override("return past", "class E(D):\n    def step(self, x, past=None):\n        return super().step(x, past=past)\nE().run()\n"), METHOD, ALL),
    "a wrapper": ("from lib.core import C\nold = C.step\ndef mine(self, x, past=None):\n    return old(self, x, past=past)\nC.step = mine\nassert C().run() == 2\n", METHOD, ALL),
    "a lambda": ("from lib.core import C\nC.step = lambda self, x, past=None: past\nassert C().run() == 2\n", METHOD, ALL),
}  # fmt: skip


@pytest.mark.parametrize(("project", "releases", "why"), LEFT.values(), ids=LEFT)
def test_left(project, releases, why):
    assert_left(project, releases, why)


@pytest.mark.parametrize(("project", "releases", "changes"), MENDED.values(), ids=MENDED)
def test_mended(project, releases, changes, tmp_path):
    assert_mended(project, releases, changes, tmp_path)


def test_a_base_that_is_left_still_gets_its_keyword():
    heir = (
        "class E(D):\n    def step(self, x, past=None):\n        return super().step(x, past=past)"
    )
    done = tiny_upgrade(override("return {'past': past}['past']", heir), *METHOD)
    assert done.text.endswith("super().step(x, past=cache)")
