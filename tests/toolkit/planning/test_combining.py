"""Several changes, several targets, several threads."""

import builtins
import gc
import inspect
import logging
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from rewriter import (
    Part,
    RewriteError,
    Transform,
    add_parameter,
    insert_before,
    plan,
    replace,
    restore,
    rewrite,
    status,
)

SOURCE = """
def f():
    out = []
    return out

def g():
    return 1

class OneAttention:
    def __init__(self):
        self.q = 1
    def forward(self):
        return self.q

class OddAttention:
    def __init__(self):
        self.q = 1
    def forward(self):
        return 0

class OtherAttention:
    def forward(self):
        return 0
"""


@pytest.fixture
def lib(toy):
    return toy.load(SOURCE)


def appends(name, **options):
    edit = insert_before("return out", f"out.append({name!r})")
    return Transform(name, target="lib:f", edits=[edit], **options)


def outcomes(report):
    return {result.target: result.outcome for result in report.results}


def test_order_is_by_after_then_by_installation(lib):
    for transform in (appends("z", after="*"), appends("a", after="c"), appends("b"), appends("c")):
        rewrite(transform)
    assert lib.f() == ["b", "c", "a", "z"]
    assert inspect.getsource(lib.f).count("append") == 4
    assert [result.transform for result in status()] == ["z", "a", "b", "c"]


def test_a_cycle_is_refused(lib):
    rewrite(appends("a", after="b"))
    with pytest.raises(RewriteError, match="cycle: a after b after a"):
        rewrite(appends("b", after="a"))
    assert lib.f() == ["a"]


def test_an_equal_change_is_installed_once(lib):
    code = lib.f.__code__

    def call(log):
        return rewrite(lib.f, insert_before("return out", "log(out)", bind={"log": log}))

    one, other = [], []
    first, second = call(one.append), call(one.append)
    assert (first.outcome, second.outcome) == ("applied", "already-applied")
    assert call(other.append).outcome == "applied"
    second.undo()
    lib.f()
    assert one == other == [[]]
    restore(lib.f)
    first.undo()
    assert lib.f.__code__ is code


def test_a_name_has_one_definition(lib):
    rewrite(appends("a"))
    with pytest.raises(RewriteError, match="another transform named a"):
        rewrite(Transform("a", target="lib:g", edits=[replace("1", "2")]))
    assert lib.g() == 1


def test_conflicts_name_both_and_change_nothing(lib):
    def on_g(name, old, new, **options):
        return Transform(name, target="lib:g", edits=[replace(old, new)], **options)

    first = rewrite(on_g("first", "1", "2", after="early"))
    with pytest.raises(RewriteError, match=r"(?s)late drifted.*first, which runs first"):
        rewrite(on_g("late", "1", "3"))
    with pytest.raises(RewriteError, match="early drifted: it would make first drift"):
        rewrite(on_g("early", "1", "4"))
    second = rewrite(on_g("second", "2", "5"))
    with pytest.raises(RewriteError, match="undoing first would make second drift"):
        first.undo()
    assert lib.g() == 5
    second.undo()
    first.undo()
    assert lib.g() == 1


def test_a_new_default_is_evaluated_once(lib):
    made = []
    other = rewrite(appends("a"))
    rewrite(lib.f, add_parameter("k=make(1)", bind={"make": made.append}))
    other.undo()
    rewrite(appends("b"))
    assert made == [1]
    restore("lib:f")
    assert lib.f.__kwdefaults__ is None


def test_given_names_serve_the_new_code_alone(toy):
    module = toy.load("sep = 'mine'\ndef f(json):\n    return sep, json, 0\n")
    before = dict(vars(module))
    edit = replace(
        "0",
        "(sep, json.dumps(1), os.path.sep)",
        imports=["import json, os.path", "from os import sep"],
    )
    rewrite(module.f, edit)
    assert module.f("own") == ("mine", "own", ("/", "1", "/"))
    assert vars(module) == before
    assert module.f.__code__.co_varnames == ("json",)


def test_bound_objects_live_as_long_as_the_code(toy):
    module = toy.load("def f():\n    return lambda: 0\n")
    names = set(vars(builtins))
    thing = type("Thing", (), {})()
    alive = weakref.ref(thing)
    with rewrite(module.f, replace("0", "thing", bind={"thing": thing})):
        made = module.f()
    del thing
    gc.collect()
    assert made() is alive() is not None
    del made
    gc.collect()
    assert alive() is None
    assert set(vars(builtins)) <= names


def test_alternatives(lib):
    either = Transform("either", target=["lib:gone", "lib:f", "lib:g"], edits=[replace("1", "2")])
    with rewrite(lib.f, either) as report:
        assert outcomes(report) == {"lib:g": "applied"}
        assert lib.g() == 2
    neither = Transform("neither", target=["lib:gone", "lib:f"], edits=[replace("1", "2")])
    assert outcomes(plan(neither)) == {"lib:f": "drifted"}


def test_another_function_replaces_the_target(lib):
    one = Transform("one", target="lib:g", edits=[replace("return $_", "return 9")])
    rewrite(lib.f, one)
    assert (lib.f(), lib.g()) == (9, 1)


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("from .inner import C as D", "pkg:D.f"),
        ("from pkg.inner import *\nfrom os import *", "pkg:C.f"),
        ("from . import inner", "pkg:inner.C.f"),
        ("import pkg.inner as other", "pkg:other.C.f"),
    ],
)
def test_a_target_may_be_a_reexport(toy, line, target):
    toy.write("pkg.inner", "class C:\n    def f(self):\n        return 1\n")
    toy.write("pkg.__init__", line)
    assert outcomes(rewrite(target, replace("1", "2"))) == {"pkg.inner:C.f": "applied"}
    assert sys.modules["pkg.inner"].C().f() == 2


def test_a_glob_goes_on_past_programs_and_files_that_do_not_parse(toy):
    toy.write("pkg.__main__", "def f(): return 1\nraise SystemExit")
    toy.write("pkg.exits", "def f(): return 1\nraise SystemExit")
    toy.write("pkg.broken", "def f(: return 1")
    healthy = toy.load("def f(): return 1", "pkg.healthy")
    with pytest.warns(match="cannot parse pkg/broken.py|cannot be imported"):
        report = rewrite("pkg.*:f", replace("1", "2"), on_drift="warn")
    assert outcomes(report) == {
        "pkg.broken:f": "drifted",
        "pkg.exits:f": "drifted",
        "pkg.healthy:f": "applied",
    }
    assert healthy.f() == 2


def test_under_a_glob_each_function_is_a_unit(lib):
    glob = Transform(
        "glob", target="lib:*Attention.forward", edits=[replace("self.q", "7")], where="self.q = $_"
    )
    with pytest.raises(RewriteError, match=r"OddAttention\.forward has no match"):
        rewrite(glob)
    assert lib.OneAttention().forward() == 1
    with pytest.warns(match="OddAttention"):
        report = rewrite(glob, on_drift="warn")
    assert outcomes(report) == {
        "lib:OneAttention.forward": "applied",
        "lib:OddAttention.forward": "drifted",
        "lib:OtherAttention.forward": "not-needed",
    }
    assert report.outcome == "drifted"
    assert lib.OneAttention().forward() == 7


def test_a_glob_imports_only_modules_that_it_selects_from(toy):
    toy.write("pkg.a.modeling_a", "def f():\n    return 1\n")
    toy.write("pkg.b.modeling_b", "raise SystemExit\n")
    toy.write("pkg.c.modeling_c", "import absent\ndef f():\n    return 1\n")
    report = plan("pkg.*.modeling_*:f", replace("1", "2"))
    assert outcomes(report) == {"pkg.a.modeling_a:f": "applies", "pkg.c.modeling_c:f": "drifted"}
    assert "cannot be imported" in report.results[1].reason


def test_parts_come_and_go_together(toy, lib, recwarn):
    toy.release("lib", "2.0")
    parts = [
        Part(target="lib:f", edits=[replace("[]", "[0]")]),
        Part(target="lib:g", edits=[replace("1", "2")]),
        Part(target="lib:old", edits=[replace("1", "2")], requires="lib<2"),
    ]
    assert outcomes(rewrite(Transform("parts", parts=parts))) == {
        "lib:f": "applied",
        "lib:g": "applied",
    }
    assert not recwarn
    restore(lib.g)
    assert (lib.f(), lib.g()) == ([], 1)


def test_not_needed_quotes_the_line_and_logs_it(lib, caplog):
    caplog.set_level(logging.INFO, "rewriter")
    report = rewrite(appends("a", unless="out = $_"))
    assert report.outcome == "not-needed"
    assert caplog.messages == ["a is not needed: f has `out = []`, lib.py:2"]
    assert str(report) == "a  lib:f  not-needed\n    f has `out = []`, lib.py:2"


def test_a_plan_changes_nothing_and_has_the_real_diff(lib):
    code = lib.f.__code__
    planned = plan(lib.f, appends("a"), appends("b"))
    assert (planned.outcome, lib.f.__code__, status()) == ("applies", code, [])
    assert planned.diff == rewrite(lib.f, appends("a"), appends("b")).diff
    assert planned.diff.count("+    out.append") == 2


def test_threads_lose_no_change(lib):
    code = lib.f.__code__

    def owner(number):
        for _ in range(5):
            with rewrite(appends(f"passing{number}")):
                assert f"passing{number}" in lib.f()
        return rewrite(appends(f"kept{number}"))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            reports = list(pool.map(owner, range(6)))
            assert sorted(lib.f()) == [f"kept{number}" for number in range(6)]
            list(pool.map(lambda report: report.undo(), reports))
    finally:
        sys.setswitchinterval(interval)
    assert lib.f.__code__ is code
