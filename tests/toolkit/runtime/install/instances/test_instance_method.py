"""`only_instance=True`."""

import copy
import functools
import pickle
import types

import pytest

from rewriter import (
    DriftError,
    Part,
    RewriteError,
    Transform,
    add_parameter,
    assign,
    override,
    plan,
    replace,
    restore,
    rewrite,
    status,
    wrap,
)

LIBRARY = """
class Base:
    def forward(self, x):
        return 0

class Model(Base):
    def __init__(self, weight):
        self.weight = weight
    def forward(self, x):
        y = x * self.weight
        return y
    def other(self):
        return 1
    def __len__(self):
        return 1
    @classmethod
    def make(cls):
        return 1
    @staticmethod
    def plain():
        return 1

class Child(Model):
    pass

class Slotted:
    __slots__ = ()
    def forward(self):
        return 1
"""
PLUS_ONE = replace("return y", "return y + 1")
TENFOLD = replace("x * self.weight", "10 * $MATCH")


@pytest.fixture
def lib(toy):
    return toy.load(LIBRARY)


def with_super(self, x):
    return super().forward(x) + x * self.weight + 1


@pytest.mark.parametrize(
    "edit", [PLUS_ONE, override(with_super), wrap(lambda original, *a, **k: original(*a, **k) + 1)]
)
def test_one_object_changes(lib, edit):
    model, second, stock = lib.Child(2), lib.Child(2), lib.Model.forward.__code__
    earlier = model.forward
    assert (
        plan(model.forward, edit, only_instance=True).outcome == "applies" and model.forward(1) == 2
    )
    with rewrite(model.forward, edit, only_instance=True):
        assert (model.forward(1), earlier(x=1), lib.Model.forward(self=model, x=1)) == (3, 3, 3)
        assert (second.forward(1), lib.Model(2).forward(1)) == (2, 2)
        assert rewrite(model.forward, edit, only_instance=True).outcome == "already-applied"
        assert [(r.outcome, "one instance" in r.notes[0]) for r in status()] == [("applied", True)]
    assert (model.forward(1), vars(model), status()) == (2, {"weight": 2}, [])
    assert lib.Model.forward.__code__ is stock


@pytest.mark.parametrize(
    "copied", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_runs_it_bound_to_itself_and_keeps_it(lib, copied):
    model, stock = lib.Model(2), lib.Model.forward.__code__
    with rewrite(model.forward, PLUS_ONE, only_instance=True):
        twin = copied(model)
        twin.weight = 5
        assert (twin.forward(1), model.forward(1)) == (6, 3)
        with rewrite(twin.forward, TENFOLD, only_instance=True):
            assert (twin.forward(1), model.forward(1)) == (51, 3)
    assert (twin.forward(1), model.forward(1)) == (6, 2)
    restore(twin.forward, only_instance=True)
    assert twin.forward(1) == 5 and lib.Model.forward.__code__ is stock


def test_a_pickle_runs_it_in_another_process_or_says_why_not(lib, toy):
    model = lib.Model(2)
    rewrite(model.forward, replace("return y", "return y + n", bind={"n": 5}), only_instance=True)
    script = f"import pickle, lib; print(pickle.loads({pickle.dumps(model)!r}).forward(1), lib.Model(2).forward(1))"
    assert toy.script(script) == "7 2\n"
    toy.write("lib", LIBRARY.replace("return y", "return +y"))
    assert "DriftError" in toy.python("-c", script).stderr


def test_it_lies_on_the_changes_of_the_class_whenever_those_come(lib):
    model, second = lib.Model(2), lib.Model(2)
    own = rewrite(model.forward, PLUS_ONE, add_parameter("extra=0"), only_instance=True)
    with rewrite(lib.Model.forward, TENFOLD):
        assert (model.forward(1, extra=1), second.forward(1)) == (21, 20)
        restore(lib.Model.forward)
        assert (model.forward(1), second.forward(1)) == (3, 2)
    with rewrite(lib.Model.forward, TENFOLD):
        own.undo()
        assert model.forward(1) == 20


@pytest.mark.parametrize("edit", [replace("return y", "return -y"), override(with_super)])
def test_a_change_of_the_class_may_not_break_or_hide_it(lib, edit):
    model = lib.Model(2)
    rewrite(
        model.forward,
        Transform("own", target="lib:Model.forward", edits=PLUS_ONE),
        only_instance=True,
    )
    with pytest.raises(DriftError, match="own"):
        rewrite(lib.Model.forward, edit)
    assert (model.forward(1), lib.Model(2).forward(1)) == (3, 2)


def hook(model):
    inner = model.forward
    model.forward = functools.update_wrapper(
        functools.partial(lambda _, x: -inner(x), model), inner
    )


def rebound(model):
    inner = model.forward.__func__
    model.forward = types.MethodType(functools.wraps(inner)(lambda self, x: -inner(self, x)), model)


def bare(model):
    inner = model.forward
    model.forward = lambda x: -inner(x)


@pytest.mark.parametrize("wrapper", [hook, rebound, bare])
@pytest.mark.parametrize("is_first", [False, True])
def test_it_lies_beneath_wrappers_on_the_instance(lib, wrapper, is_first):
    model = lib.Model(2)
    if is_first:
        wrapper(model)
    with rewrite(model.forward, PLUS_ONE, only_instance=True):
        if not is_first:
            wrapper(model)
        assert (model.forward(1), lib.Model(2).forward(1)) == (-3, 2)
    assert model.forward(1) == -2


TWO = Transform(
    "two",
    parts=[
        Part(target="lib:Model.forward", edits=PLUS_ONE),
        Part(target="lib:Model.other", edits=replace("1", "2")),
    ],
)


@pytest.mark.parametrize(
    ("what", "change", "message"),
    [
        ("Model(1).__len__", replace("1", "2"), "cannot change __len__"),
        ("Slotted().forward", replace("1", "2"), "Slotted has no __dict__"),
        ("Model(1).make", replace("1", "2"), "not a class method"),
        ("Model(1).plain", replace("1", "2"), "takes an object's method"),
        ("Model.forward", PLUS_ONE, "takes an object's method"),
        ("Model(1)", PLUS_ONE, "takes an object's method"),
        ("'lib:Model.forward'", PLUS_ONE, "takes an object's method"),
        ("Model(1).forward", assign(len), r"use override\(\)"),
        ("Model(1).forward", TWO, "changes lib:Model.other too"),
        ("Model(1).forward", replace("nothing", "2"), "no match"),
    ],
)
def test_a_wrong_call_changes_nothing(lib, what, change, message):
    stock = lib.Model.forward.__code__
    with pytest.raises(RewriteError, match=message):
        rewrite(eval(what, vars(lib)), change, only_instance=True)
    assert status() == [] and lib.Model.forward.__code__ is stock


@pytest.mark.parametrize(
    ("method", "note"),
    [
        ("__getstate__(self): return {}", "may run stock"),
        ("to_dict(self): return dict(self.__dict__)", "before saving"),
    ],
)
def test_a_class_that_keeps_its_own_state_is_noted(toy, method, note):
    one = toy.load(f"class C:\n    def {method}\n    def f(self): return 1").C()
    assert note in plan(one.f, replace("1", "2"), only_instance=True).results[0].notes[1]


def test_no_getattr_is_asked_and_the_class_is_left_as_it_was(toy):
    lib = toy.load(
        "class C:\n    def __getattr__(self, name): return self.f()\n    def f(self): return 1"
    )
    one, names = lib.C(), list(vars(lib.C))
    with rewrite(one.f, replace("1", "2"), only_instance=True):
        assert (one.x, lib.C().x) == (2, 1)
    assert list(vars(lib.C)) == names
