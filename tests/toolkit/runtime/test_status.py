"""`status()` after other patchers have been at work, and the notes on what a change reaches."""

import functools
import gc
import importlib
import sys

import pytest

from rewriter import Transform, plan, replace, restore, rewrite, status, wrap

LIBRARY = """
import contextlib, functools

def f():
    return "stock"

@functools.lru_cache
def cached():
    return "stock"

@contextlib.contextmanager
def managed():
    yield "stock"

def decorate(func):
    return functools.wraps(func)(lambda: func())

@decorate
def plain():
    return "stock"

class C:
    def m(self):
        return "stock"

    @staticmethod
    def s():
        return "stock"

    @property
    def p(self):
        return "stock"

class Child(C):
    pass

class Alone:
    def m(self):
        return "stock"
"""
EDIT = replace("'stock'", "'rewritten'")

# A patcher's code, the target, a call, and for one that displaces the rewrite what the reason says.
PATCHERS = {
    "rebound": ("def new(): return 0\nlib.f = new", "f", "lib.f()", "rebound to patcher:new"),
    "rebound under its name": ("@functools.wraps(lib.f)\ndef new(): return 0\nlib.f = new", "f", "lib.f()", "rebound to patcher:new"),
    "rebound by a function": ("def go():\n    lib.f = functools.wraps(lib.f)(lambda: 0)\ngo()", "f", "lib.f()", "rebound to patcher:go"),
    "rebound, and kept for later": ("old = lib.f\nlib.f = lambda: 0", "f", "lib.f()", "rebound"),
    "rebound to an object": ("lib.f = functools.partial(int)", "f", "lib.f()", "an instance of functools.partial"),
    "deleted": ("del lib.f", "f", "None", "deleted"),
    "code swapped": ("lib.f.__code__ = (lambda: 0).__code__", "f", "lib.f()", "swapped the code"),
    "reloaded": ("importlib.reload(lib)", "f", "lib.f()", "lib was reloaded"),
    "reloaded behind a decorator": ("importlib.reload(lib)", "cached", "lib.cached()", "lib was reloaded"),
    "imported anew": ("del sys.modules['lib']\nimport lib", "f", "lib.f()", "lib was imported anew"),
    "method rebound": ("lib.C.m = lambda self: 0", "C.m", "lib.C().m()", "rebound"),
    "static method rebound": ("lib.C.s = staticmethod(lambda: 0)", "C.s", "lib.C.s()", "rebound"),
    "property rebound": ("lib.C.p = property(lambda self: 0)", "C.p", "lib.C().p", "rebound"),
    "class swapped": ("class New(lib.C):\n    def m(self): return 0\nlib.C = New", "C.m", "lib.C().m()", "rebound to patcher:New.m"),
    "object that only keeps it": ("class W:\n    def __init__(self, f): self.f = f\n    def __call__(self): return 0\nlib.f = W(lib.f)", "f", "lib.f()", "rebound"),
    "method that only keeps it": ("class W:\n    def __init__(self, f): self.f = f\n    def go(self): return 0\nlib.f = W(lib.f).go", "f", "lib.f()", "rebound to patcher:W.go"),
    "decorator's code swapped": ("def make(func):\n    return lambda: func and 0\nlib.plain.__code__ = make(0).__code__", "plain", "lib.plain()", "the decorator around plain"),
    "class swapped for another's factory": ("lib.C = lambda: types.SimpleNamespace(m=int)", "C.m", "lib.C().m()", "lib:C has been rebound"),
    "class swapped for its factory": ("lib.C = functools.partial(lib.C)", "C.m", "lib.C().m()", None),
    "class that delegates": ("Old = lib.C\nclass New:\n    def m(self): return Old().m()\nlib.C = New", "C.m", "lib.C().m()", None),
    "method": ("class W:\n    def __init__(self, f): self.f = f\n    def go(self): return self.call()\n    def call(self): return self.f()\nlib.f = W(lib.f).go", "f", "lib.f()", None),
    "slots": ("class W:\n    __slots__ = ('f',)\n    def __init__(self, f): self.f = f\n    def __call__(self): return self.f()\nlib.f = W(lib.f)", "f", "lib.f()", None),
    "mock": ("from unittest import mock\nlib.f = mock.Mock(wraps=lib.f)", "f", "lib.f()", None),
    "import as it runs": ("lib.old = lib.f\ndef new():\n    from lib import old\n    return old()\nlib.f = new\nsame = lib\ndel lib", "f", "same.f()", None),
    "closure": ("def around(f):\n    return lambda: f()\nlib.f = around(lib.f)", "f", "lib.f()", None),
    "global": ("old = lib.f\ndef new(): return old()\nlib.f = new", "f", "lib.f()", None),
    "global, in a comprehension": ("old = lib.f\nlib.f = lambda: [old() for _ in 'a'][0]", "f", "lib.f()", None),
    "default": ("lib.f = lambda old=lib.f: old()", "f", "lib.f()", None),
    "table": ("OLD = {'f': lib.f}\nlib.f = lambda: OLD['f']()", "f", "lib.f()", None),
    "module's attribute": ("lib.old = lib.f\nlib.f = lambda: lib.old()", "f", "lib.f()", None),
    "__wrapped__": ("@functools.wraps(lib.f)\ndef new(): return new.__wrapped__()\nlib.f = new", "f", "lib.f()", None),
    "class's attribute": ("lib.C.old = lib.C.m\nlib.C.m = lambda self: self.old()", "C.m", "lib.C().m()", None),
    "getattr": ("lib.C.old = lib.C.m\nlib.C.m = lambda self: getattr(self, 'old')()", "C.m", "lib.C().m()", None),
    "partial": ("lib.f = functools.partial(lib.f)", "f", "lib.f()", None),
    "lru_cache": ("lib.f = functools.lru_cache(lib.f)", "f", "lib.f()", None),
    "object": ("class W:\n    def __init__(self, f): self.f = f\n    def __call__(self): return self.f()\nlib.f = W(lib.f)", "f", "lib.f()", None),
    "subclass that inherits": ("class New(lib.C): pass\nlib.C = New", "C.m", "lib.C().m()", None),
    "subclass that calls super": ("class New(lib.C):\n    def m(self): return super().m()\nlib.C = New", "C.m", "lib.C().m()", None),
}  # fmt: skip


@pytest.fixture
def lib(toy):
    return toy.load(LIBRARY)


def patch(toy, code):
    return toy.load(f"import functools, importlib, sys, types, lib\n{code}\n", "patcher")


@pytest.mark.parametrize("case", PATCHERS)
def test_status_agrees_with_what_a_call_runs(toy, lib, case):
    code, name, call, cause = PATCHERS[case]
    rewrite(f"lib:{name}", EDIT)
    patcher = patch(toy, code)
    gc.collect()  # The rewritten function may have no other reference left.
    assert (eval(call, vars(patcher)) == "rewritten") == (cause is None)
    (result,) = status()
    assert result.outcome == ("foreign" if cause else "applied")
    assert (cause or "") in result.reason


@pytest.mark.parametrize(("name", "holder"), [("f", "f"), ("C.m", "C")])
def test_a_reexport_that_the_transform_names_is_looked_at_too(toy, lib, name, holder):
    front = toy.load("from lib import C, f\n", "front")
    rewrite(f"front:{name}", EDIT)
    assert status()[0].outcome == "applied"
    setattr(front, holder, lib.Alone)
    assert (
        status()[0].outcome == "foreign" and f"front:{name} has been rebound" in status()[0].reason
    )


def test_a_wrapper_that_comes_later_is_named(toy, lib):
    rewrite(lib.f, EDIT)
    patch(toy, PATCHERS["global"][0])
    (note,) = status()[0].notes
    assert note.startswith("patcher:new (") and note.endswith("stands in front of f")


def test_it_is_applied_again_when_the_name_is_given_back(lib):
    rewrite(lib.f, EDIT, wrap(lambda original: original()))
    mine, lib.f = lib.f, None
    assert status()[0].outcome == "foreign"
    lib.f = mine
    assert status()[0].outcome == "applied"


def test_what_a_reload_has_displaced_can_be_forgotten_or_redefined(lib):
    rewrite(Transform("mine", target="lib:f", edits=[EDIT]))
    importlib.reload(lib)
    rewrite(Transform("mine", target="lib:f", edits=[replace("'stock'", "'other'")]))
    assert [result.outcome for result in status()] == ["foreign", "applied"]
    restore(lib.f)
    assert (status(), lib.f()) == ([], "stock")


def test_a_module_that_has_only_left_sys_modules_is_still_rewritten(lib):
    rewrite(lib.f, EDIT)
    del sys.modules["lib"]
    assert status()[0].outcome == "applied"


@pytest.mark.parametrize("by_name", [True, False])
@pytest.mark.parametrize(("case", "doubt"), [("rebound by a function", True), ("closure", False)])
def test_a_function_that_was_in_front_already_is_named(toy, lib, case, doubt, by_name):
    patch(toy, PATCHERS[case][0])
    for result in (*rewrite("lib:f" if by_name else lib.f, EDIT).results, *status()):
        (note,) = result.notes
        assert result.outcome == "applied"
        assert note.startswith("patcher:") and "stands in front of f" in note
        assert ("does not seem to call it" in note) == doubt == (lib.f() == 0)


@pytest.mark.parametrize("name", ["f", "cached", "managed", "C.m", "C.s", "C.p"])
def test_the_librarys_own_decorators_get_no_note(lib, name):
    assert rewrite(f"lib:{name}", EDIT).results[0].notes == status()[0].notes == ()


def test_an_alternative_that_exists_and_has_no_match_is_named(toy):
    toy.load("def old():\n    return 0\ndef new():\n    return 'stock'\n")
    either = Transform("either", target=["lib:old", "lib:gone", "lib:new"], edits=[EDIT])
    for (result,) in (plan(either).results, rewrite(either).results, status()):
        assert (result.target, result.notes) == (
            "lib:new",
            ("lib:old is a target too, but has no match",),
        )


def test_a_bound_method_changes_for_all_instances(lib):
    (note,) = rewrite(lib.Alone().m, EDIT).results[0].notes
    assert "Alone.m changes for all instances" in note and lib.Alone().m() == "rewritten"


def test_a_hook_on_an_instance_leads_to_the_method_of_all(lib):
    method = lib.Alone().m
    hook = functools.update_wrapper(functools.partial(method), method)
    assert "changes for all instances" in rewrite(hook, EDIT).results[0].notes[0]


def test_an_inherited_method_changes_for_all_classes(lib):
    (note,) = rewrite(lib.Child.m, EDIT).results[0].notes
    assert (
        note == "C.m changes for all classes that inherit it: Child" and lib.C().m() == "rewritten"
    )
    assert rewrite(lib.Alone.m, EDIT).results[0].notes == ()


def test_a_reexport_changes_for_all_importers(toy, lib):
    toy.write("front", "from lib import f\n")
    (note,) = rewrite("front:f", EDIT).results[0].notes
    assert "front:f is defined as lib:f" in note and lib.f() == "rewritten"
