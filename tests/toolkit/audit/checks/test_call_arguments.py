"""A call that binds on the baseline, and not on the judged release."""

import pytest

OLD = """
from dataclasses import dataclass
def f(a, b=1):
    return a + b
@dataclass
class Options:
    size: int = 1
    old: int = 1
@dataclass
class MoreOptions(Options): ...
class Base:
    def __init__(self, old=1): ...
    def save(self, path): ...
    def load(self, file): ...
class Runner(Base):
    def __init__(self, **options):
        super().__init__(**options)
"""
NEW = (
    OLD.replace("b=1", "c=1")
    .replace("a + b", "a + c")
    .replace("    old: int = 1\n", "")
    .replace(", old=1", "")
    .replace("path", "path, mode")
    + "    def load(self, file, **more):\n        super().load(file, **more)\n"
)
SUBCLASS = "class Mine(core.Runner):\n    def g(self):\n        "
CHILD = (
    "class Child(core.Base):\n    def __init__(self, *a, **kw):\n"
    "        super().__init__(*a, **kw)\n"
)
RENAMED = "lib.core:f renamed `b` to `c`"


def relay(statement, parameters="**kw"):
    return f"def g({parameters}):\n    {statement}\n    return core.f(1, **kw)\n"


CASES = {
    "it still binds": ("core.f(1, 2)", None),
    "it never did": ("core.f(1, typo=2)", None),
    "keywords may fill it": ("def g(**more):\n    core.Base().save('p', **more)", None),
    "handed on from the class": (SUBCLASS + "core.Runner.load(self, 'p')", None),
    "the project has replaced it": ("core.f = lambda a, **more: 0\ncore.f(1, b=2)", None),
    "a wrapper calls the original": (
        "old = core.f\ndef mine(a, *more, **named):\n    old(a, b=2)\ncore.f = mine",
        "lib.core:f renamed `b` to `c`",
    ),
    "its function takes the keyword itself": (relay("pass", "b=0, **kw") + "g(b=2)", None),
    "its function takes it out": (relay("kw.pop('b')") + "g(b=2)", None),
    "its function may change any": (relay("adapt(kw)") + "g(b=2)", None),
    "its function may return first": (relay("if kw: return") + "g(b=2)", None),
    "its function is decorated": ("import other\n@other.adapt\n" + relay("pass") + "g(b=2)", None),
    "it is set under a test": (relay("if OLD: kw['b'] = 2"), None),
    "it is set and taken out": (relay("kw['b'] = 2; kw.pop('b')"), None),
    "a later mixin takes it": (
        CHILD + "class Mixin(core.Base):\n    def __init__(self, old): ...\n"
        "class Both(Child, Mixin): ...\nBoth(old=2)",
        None,
    ),
    "through its function": (relay("pass") + "g(b=2)", RENAMED),
    "through two": (relay("pass") + "def h(**kw):\n    g(**kw)\nh(b=2)", RENAMED),
    "through its constructor": (CHILD + "Child(old=2)", "lib.core:Base.__init__ lost `old`"),
    "set as an entry": (relay("kw['b'] = 2"), RENAMED),
    "set as a default": (relay("kw.setdefault('b', 2)"), RENAMED),
    "set by update": (relay("kw.update(b=2)"), RENAMED),
    "set by a wrapper": (
        "old = core.f\ndef mine(*a, **kw):\n    kw['b'] = 2\n    old(*a, **kw)\ncore.f = mine",
        RENAMED,
    ),
    "a renamed keyword": ("core.f(1, b=2)", "lib.core:f renamed `b` to `c`"),
    "a new required parameter": ("core.Runner().save('p')", "lib.core:Base.save gained `mode`"),
    "through super": (SUBCLASS + "super().save('p')", "lib.core:Base.save gained `mode`"),
    "on the class": (SUBCLASS + "core.Base.save(self, 'p')", "lib.core:Base.save gained `mode`"),
    "an inherited field": ("core.MoreOptions(old=2)", "lib.core:Options lost `old`"),
    "handed on": ("core.Runner(old=2)", "lib.core:Base.__init__ lost `old`"),
}


@pytest.mark.parametrize(("project", "cause"), CASES.values(), ids=CASES)
def test_a_call(findings, project, cause):
    said = findings("from lib import core\n" + project, OLD, NEW)
    expected = [("signature", cause)] if cause else []
    assert [(each.verdict, each.cause) for each in said if not each.is_patch] == expected


def test_the_reason_names_the_argument(findings):
    (said,) = findings("from lib.core import f\nf(1, b=2)", OLD, NEW)
    assert (said.line, said.reason) == (2, "lib.core:f no longer takes `b`")


@pytest.mark.parametrize(
    ("hook", "verdicts"),
    [("dataclass(cls)", []), ("print(cls)", ["signature"])],
    ids=["it writes a constructor", "it does not"],
)
def test_an_inherited_constructor_beside_a_hook_for_subclasses(findings, hook, verdicts):
    old = "class Config:\n    def __init__(self, size=1): ..."
    new = f"""
        from dataclasses import dataclass
        class Base:
            def __init__(self): ...
            def __init_subclass__(cls):
                {hook}
        class Config(Base):
            size: int = 1
    """
    project = """
        from lib.core import Config
        class Mine(Config):
            def __init__(self):
                super().__init__(size=2)
    """
    assert [said.verdict for said in findings(project, old, new)] == verdicts


TAKES_SIZE = "class Base:\n    def __init__(self, size=1): ...\n"
PLAIN = "class Base:\n    def __init__(self): ...\n"
HOOKED = PLAIN + "    def __init_subclass__(cls):\n        other.prepare(cls)\n"
WITH_METACLASS = "class Meta(type): ...\n" + PLAIN.replace("Base", "Base(metaclass=Meta)")
MINE = "class Mine({}):\n    size: int\n"
OWN_HOOK = "class Own(Base):\n    def __init_subclass__(cls): ...\n"
OWN_METACLASS = "class Own(Base, metaclass=other.Meta): ...\n"
HEIRS = {
    "a hook may read its annotations": (MINE.format("Base"), HOOKED, False),
    "a metaclass may": (MINE.format("Base"), WITH_METACLASS, False),
    "a base that is not at hand may": (MINE.format("Base, other.Model"), PLAIN, False),
    "its own hook may": (OWN_HOOK + MINE.format("Own"), PLAIN, False),
    "its own metaclass may": (OWN_METACLASS + MINE.format("Own"), PLAIN, False),
    "its decorator may": ("@other.model\n" + MINE.format("Base"), PLAIN, False),
    "it has a constructor": (MINE.format("Base") + "    def __init__(self, size): ...\n", PLAIN, False),
    "it still binds": (MINE.format("Base"), TAKES_SIZE + "x = 1", False),
    "it has no annotations": ("class Mine(Base): ...\n", HOOKED, True),
    "nothing reads its annotations": (MINE.format("Base"), PLAIN, True),
    "nor those of its own base": ("class Own(Base):\n    x: int = 1\nclass Mine(Own): ...\n", PLAIN, True),
    "it is abstract": (MINE.format("Base, metaclass=abc.ABCMeta"), PLAIN, True),
}  # fmt: skip


@pytest.mark.parametrize(("classes", "new", "is_broken"), HEIRS.values(), ids=HEIRS)
def test_a_call_of_a_subclass_that_inherits_its_constructor(findings, classes, new, is_broken):
    project = f"import abc, other\nfrom lib.core import Base\n{classes}Mine(size=2)"
    said = findings(project, TAKES_SIZE, new)
    assert [each.verdict for each in said] == (["signature"] if is_broken else [])


def test_a_call_that_only_an_unread_decorator_could_have_saved(findings):
    new = "def f(a): ..."
    assert (
        findings("from lib.core import f\nf(1, b=2)", f"import other\n@other.wrap\n{new}", new)
        == []
    )
