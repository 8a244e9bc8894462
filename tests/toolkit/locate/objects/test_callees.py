"""Whether a call binds, held against making that call."""

import ast
import random

import pytest

from rewriter.locate import Installed
from rewriter.locate.objects.argument_fit import Callee, Passed, misfit_of
from rewriter.locate.objects.surface import Surface
from rewriter.locate.parameters import parameters_of
from rewriter.model import Target

PRELUDE = "import dataclasses, functools, typing\nfrom dataclasses import dataclass, field\n"
WRAPPER = """
def deco({}):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            {}
            return function({}*args, **kwargs)
        return wrapper
    return decorate
"""
PLAIN = WRAPPER.format("", "pass", "")
RENAMING = WRAPPER.format("old, new", "if old in kwargs: kwargs[new] = kwargs.pop(old)", "")
HELPED = WRAPPER.format("", "kwargs = clean(kwargs)", "") + "@deco()\ndef f(a=1): ...\n"
POPPING = "def clean(old):\n    new = old.copy()\n    new.pop({!r}, None)\n    return new"
BASE = "class B:\n    def __init__(self, a=1): ...\n"

# Whether `f(<keyword>=1)` is refused. None where source cannot tell.
CASES = {
    "a decorator that adds an argument": (WRAPPER.format("", "pass", "1, ") + "@deco()\ndef f(a, b): ...", "b", None),
    "a decorator that filters": (WRAPPER.format("", "kwargs = {}", "") + "@deco()\ndef f(): ...", "b", None),
    "a metaclass that is called": ("class M(type):\n    def __call__(cls, **kw): ...\nclass f(metaclass=M): ...", "b", None),
    "a helper that filters": (HELPED + "def clean(old):\n    return {k: old[k] for k in old if k == 'a'}", "b", None),
    "a helper that takes it out": (HELPED + POPPING.format("b"), "b", False),
    "a decorator that renames it": (RENAMING + "@deco('b', 'a')\ndef f(a): ...", "b", False),
    "either of two defs": ("if len('x'):\n    def f(b): ...\nelse:\n    def f(): ...", "b", False),
    "kept in **kwargs": ("def f(**kwargs): ...", "b", False),
    "taken out before it is handed on": (BASE + "class f(B):\n    def __init__(self, **kw):\n        kw.pop('b')\n        super().__init__(**kw)", "b", False),
    "handed to a base that takes it": (BASE + "class f(B):\n    def __init__(self, **kw):\n        super().__init__(**kw)", "a", False),
    "handed on in a diamond": (BASE + "class L(B):\n    def __init__(self, **kw):\n        super().__init__(**kw)\nclass R(B):\n    def __init__(self, b): ...\nclass f(L, R): ...", "b", False),
    "an inherited field": ("@dataclass\nclass B:\n    a: int = 1\n@dataclass\nclass f(B):\n    b: int = 1", "a", False),
    "a class method": ("class C:\n    @classmethod\n    def m(cls, a): ...\nf = C.m", "a", False),
    "no such parameter": ("def f(a=1): ...", "b", True),
    "a required one lacks": ("def f(a, b): ...", "b", True),
    "under a plain decorator": (PLAIN + "@deco()\ndef f(a=1): ...", "b", True),
    "under a decorator that renames another": (RENAMING + "@deco('c', 'a')\ndef f(a=1): ...", "b", True),
    "a helper that takes another out": (HELPED + POPPING.format("c"), "b", True),
    "beside a hook that sets other names": ("class A:\n    def __init_subclass__(cls):\n        setattr(cls, str(cls), 1)\nclass f(A):\n    def __init__(self): ...", "b", True),
    "under a cache": ("@functools.lru_cache(maxsize=1)\ndef f(a=1): ...", "b", True),
    "a class without __init__": ("class f: ...", "b", True),
    "an inherited __init__": (BASE + "class f(B): ...", "b", True),
    "handed to a base that refuses it": (BASE + "class f(B):\n    def __init__(self, **kw):\n        super().__init__(**kw)", "b", True),
    "no such field": ("@dataclass\nclass f:\n    a: int = 1", "b", True),
    "a field that is no parameter": ("@dataclass\nclass f:\n    b: int = field(default=1, init=False)", "b", True),
    "a class variable": ("@dataclass\nclass f:\n    b: typing.ClassVar[int] = 1", "b", True),
    "a named tuple": ("class f(typing.NamedTuple):\n    a: int = 1", "b", True),
    "an instance that is called": ("class C:\n    def __call__(self, a=1): ...\nf = C()", "b", True),
}  # fmt: skip


def is_refused(function, passed):
    try:
        function(*[1] * passed.positional, **dict.fromkeys(passed.keywords, 1))
    except TypeError:
        return True
    return False


@pytest.mark.parametrize(("source", "keyword", "expected"), CASES.values(), ids=CASES)
def test_a_call_with_a_keyword(toy, source, keyword, expected):
    live = toy.load(PRELUDE + source).f
    surface, passed = Surface(Installed()), Passed(keywords=(keyword,))
    fit = surface.callees.fit(surface.thing_at(Target("lib", "f")), passed)
    assert (fit.surely_fails if fit and fit.is_clear else None) is expected
    assert is_refused(live, passed) is bool(expected)


def random_function(chance):
    """The text of a lambda, which may have any kind of parameter."""
    while True:
        parts = ["a", "b", "/", "c", "d=1", chance.choice(["*", "*rest"]), "e", "f=1", "**more"]
        text = f"lambda {', '.join(part for part in parts if chance.random() < 0.6)}: 0"
        try:
            return ast.parse(text, mode="eval").body, eval(text)
        except SyntaxError:
            continue


def test_arguments_bind_as_in_python():
    chance = random.Random(1)
    for _ in range(2000):
        node, live = random_function(chance)
        keywords = tuple(name for name in "abcdefg" if chance.random() < 0.3)
        passed = Passed(chance.randint(0, 5), keywords)
        callee = Callee(Target("lib", "f"), tuple(parameters_of(node.args)))
        said = misfit_of(callee, passed) is not None
        assert said == is_refused(live, passed), (ast.unparse(node), passed)
