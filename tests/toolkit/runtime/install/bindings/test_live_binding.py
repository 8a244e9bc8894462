"""`assign` and `define`."""

import functools
import importlib
import itertools
import subprocess
import threading

import pytest

from rewriter import (
    DriftError,
    Part,
    RewriteError,
    RewriteWarning,
    Transform,
    assign,
    define,
    override,
    plan,
    replace,
    restore,
    rewrite,
    status,
    wrap,
)

LIBRARY = """
import collections, dataclasses, enum, math, types
from collections.abc import MutableMapping

LIMIT = 3
SUPPORTED = ["a"]
BACKENDS = {"eager": len, "sdpa": abs}
COUNTS = collections.defaultdict(int)
FIXED = types.MappingProxyType({"a": 1})
PAIR = (1, 2)

class Kind(enum.Enum):
    A = 1
    B = 2

BY_KIND = {Kind.A: "a"}

class Layered(MutableMapping):
    shared = {"sdpa": "shared"}
    def __init__(self): self.local = {}
    def __getitem__(self, key): return (self.shared | self.local)[key]
    def __setitem__(self, key, value): self.local[key] = value
    def __delitem__(self, key): del self.local[key]
    def __iter__(self): return iter(self.shared | self.local)
    def __len__(self): return len(self.shared | self.local)

class Refusing(dict):
    def __setitem__(self, key, value): raise RuntimeError("use register()")

class Making(dict):
    def __getitem__(self, key): return super().__getitem__(key)()

MAKING = Making(a=list)

@dataclasses.dataclass
class Options:
    rate: int = 1

class Deaf(dict):
    def __contains__(self, key): return True
    def __getitem__(self, key): return "always"

class Slotted:
    __slots__ = ("size",)

REGISTRY, REFUSING, DEAF, slotted = Layered(), Refusing(a=1), Deaf(), Slotted()

def clip(x):
    return min(x, LIMIT)

class Base:
    rate = 1
    __secret = 1
    def run(self):
        return "base"
    @classmethod
    def make(cls):
        return cls.__name__

class Norm(Base):
    def forward(self):
        return "stock"

class Other(Base):
    pass

def build():
    return Norm()
"""


@pytest.fixture
def lib(toy):
    return toy.load(LIBRARY)


def snapshot(lib):
    holders = [vars(lib), vars(lib.Base), vars(lib.Norm), lib.REGISTRY.local, lib.BACKENDS]
    holders += [lib.COUNTS, lib.BY_KIND, lib.MAKING, dict(dict.items(lib.DEAF)), lib.Layered.shared]
    return [[(key, id(value)) for key, value in each.items()] for each in holders], getattr(
        lib.clip, "__code__", None
    )


@pytest.mark.parametrize(
    ("target", "edit", "expression", "expected"),
    [
        ("LIMIT", assign(5), "clip(9)", 5),
        ("LIMIT", assign(None), "LIMIT", None),
        ("LIMIT", assign("LIMIT + 1"), "LIMIT", "LIMIT + 1"),
        ("LIMIT", assign(code="$MATCH * 2 + math.floor(1.5)"), "LIMIT", 7),
        ("LIMIT", assign(code="\r\n\t  ($MATCH +  # More.\r\n 1)\r\n"), "LIMIT", 4),
        ("SUPPORTED", assign(code="[*$MATCH, '$MATCH']"), "SUPPORTED", ["a", "$MATCH"]),
        ("clip", assign(code="lambda x: -$MATCH(x)"), "clip(9)", -3),
        ("clip", assign(code="neg", imports="from operator import neg"), "clip(9)", -9),
        (
            "clip",
            assign(code="math", imports="from operator import neg as math"),
            "clip(9), math.e > 2",
            (-9, True),
        ),
        ("Norm", assign(code="Other"), "type(build()).__name__", "Other"),
        ("Norm.rate", assign(code="$MATCH + 1"), "Norm.rate, Base.rate, Other.rate", (2, 1, 1)),
        ("Base.rate", assign(5), "Norm.rate", 5),
        ("Norm.cool_down", define(code="lambda self: self.rate"), "Norm().cool_down()", 1),
        ("Norm.__call__", define(code="lambda self: 4"), "Norm()()", 4),
        ("NEW", define(code="LIMIT + 1"), "NEW", 4),
        (
            'BACKENDS["eager"]',
            assign(code="max"),
            "BACKENDS['eager'](1, 2), [*BACKENDS]",
            (2, ["eager", "sdpa"]),
        ),
        ("BACKENDS[ 'a:*.b]' ]", define(1), "BACKENDS['a:*.b]']", 1),
        ("BY_KIND[Kind.B]", define("b"), "BY_KIND[Kind.B]", "b"),
        ("COUNTS[1, 'x']", define(2), "dict(COUNTS)", {(1, "x"): 2}),
        ("MAKING['a']", assign(dict), "MAKING['a']", {}),
        ("LIMIT", assign({"k": ({2, 1}, [len], set())}), "LIMIT", {"k": ({1, 2}, [len], set())}),
        ("REGISTRY['sdpa']", assign("mine"), "REGISTRY['sdpa']", "mine"),
        ("REGISTRY.shared['new']", define("mine"), "Layered()['new']", "mine"),
    ],
)
def test_it_acts_as_its_diff_does_and_undo_leaves_no_trace(
    lib, toy, target, edit, expression, expected
):
    before = snapshot(lib)
    assert plan(f"lib:{target}", edit).outcome == "applies" and snapshot(lib) == before
    with rewrite(f"lib:{target}", edit) as report:
        assert eval(expression, vars(lib)) == expected
        assert [(each.outcome, each.diff) for each in status()] == [("applied", report.diff)]
        assert rewrite(f"lib:{target}", edit).outcome == "already-applied"
    assert (snapshot(lib), status()) == (before, [])
    subprocess.run(["patch", "-sp1"], input=report.diff, text=True, cwd=toy.root, check=True)
    assert eval(expression, vars(importlib.reload(lib))) == expected


@pytest.mark.parametrize(
    "source", [b"", b"x = 1", b"\xef\xbb\xbfx = 1\r\n", b"# coding: latin-1\nx = '\xe9'\n"]
)
def test_the_diff_fits_a_file_however_it_was_saved(toy, source):
    path = toy.write("lib", source)
    parts = (
        "[Part(target='lib:A', edits=define(1)), Part(target='lib:B', edits=define(code='A + 1'))]"
    )
    patches = toy.write("patches", f"from rewriter import *\nT = Transform('t', parts={parts})")
    diff = toy.command("diff", patches, text=False).stdout
    subprocess.run(["patch", "--binary", "-sp1"], input=diff, cwd=toy.root, check=True)
    assert path.read_bytes().startswith(source) and importlib.import_module("lib").B == 2


def test_values_in_a_class_are_those_of_its_body(lib):
    def run(self):
        return f"mine, {super().run()}"

    rewrite("lib:Norm.run", assign(run))
    rewrite("lib:Norm.size", define(functools.cached_property(lambda self: 7)))
    rewrite("lib:Norm.make", assign(code="$MATCH"))
    rewrite("lib:Base.__secret", assign(2))
    assert (lib.Norm().run(), lib.Norm().size, lib.Base._Base__secret) == ("mine, base", 7, 2)
    assert type("Sub", (lib.Norm,), {}).make() == "Sub"


def test_a_class_or_a_function_may_stand_for_its_name(lib):
    stock = lib.Norm
    rewrite(lib.Norm, assign(lib.Other))
    rewrite(lib.clip, assign(abs))
    assert (lib.Norm, lib.clip) == (lib.Other, abs)
    restore(stock)
    restore(lib.clip)
    assert (lib.Norm, lib.clip(9), status()) == (stock, 3, [])


def test_a_module_without_source():
    import math

    with rewrite("math:tau", assign(code="$MATCH // 1")) as report:
        assert (math.tau, report.diff) == (6, "")
    assert math.tau > 6


def test_only_the_named_module_changes_and_the_others_are_named(lib, toy):
    user = toy.load("from lib import LIMIT, Norm as N\n", "user")
    toy.load("LIMIT = 3\n", "unrelated")
    assert rewrite("user:LIMIT", assign(9)).outcome == "applied"
    assert (user.LIMIT, lib.LIMIT) == (9, 3)
    restore("user:LIMIT")
    assert rewrite("lib:LIMIT", assign(9)).results[0].notes == (
        "still holding the old LIMIT: user:LIMIT",
    )
    assert plan("lib:Norm", assign(int)).results[0].notes == ("still holding the old Norm: user:N",)
    assert (
        plan(Transform("t", target=["lib:Norm", "user:N"], edits=assign(int))).results[0].notes
        == ()
    )


def test_an_inherited_value_is_changed_once(toy):
    lib = toy.load("class A:\n    n = 1\nclass B(A): ...")
    rewrite("lib:*.n", assign(code="$MATCH + 1"))
    rewrite("lib:*.new", define(1))
    assert (lib.A.n, lib.B.n, vars(lib.B)["new"]) == (2, 2, 1)


def test_an_abstract_method_can_be_supplied(toy):
    lib = toy.load("import abc\nclass A(abc.ABC):\n    @abc.abstractmethod\n    def m(self): ...")
    with rewrite("lib:A.m", assign(lambda self: 1)):
        assert lib.A().m() == 1
    with pytest.raises(TypeError, match="abstract"):
        lib.A()


def test_notes_on_what_may_surprise(lib):
    assert "keep the old default" in plan("lib:Options.rate", assign(2)).results[0].notes[0]
    assert "no plain dict" in plan("lib:REGISTRY['x']", define(1)).results[0].notes[0]
    assert "was a classmethod" in plan("lib:Base.make", assign(lambda cls: 1)).results[0].notes[0]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_undo_in_any_order_evaluates_later_layers_again(lib, order):
    stock, left = lib.SUPPORTED, ["x", "y", "z"]
    reports = [rewrite("lib:SUPPORTED", assign(code=f"[*$MATCH, {word!r}]")) for word in left]
    for index in order:
        reports[index].undo()
        left.remove("xyz"[index])
        assert ["a", *left] == lib.SUPPORTED
    assert lib.SUPPORTED is stock


def test_code_is_evaluated_once(lib):
    seen = []
    edit = assign(code="log($MATCH) or 5", bind={"log": seen.append})
    plan("lib:LIMIT", edit)
    rewrite("lib:LIMIT", edit)
    rewrite("lib:LIMIT", assign(code="$MATCH + 1")).undo()
    assert (seen, lib.LIMIT) == ([3], 5)


def test_what_someone_else_has_changed_is_foreign_and_is_left(lib):
    report = rewrite("lib:LIMIT", assign(5))
    lib.LIMIT = 7
    assert [(each.outcome, "another value" in each.reason) for each in status()] == [
        ("foreign", True)
    ]
    with rewrite("lib:LIMIT", assign(code="$MATCH + 1")):
        assert lib.LIMIT == 8
    with pytest.warns(RewriteWarning, match="lib:LIMIT is left as it is"):
        report.undo()
    assert (lib.LIMIT, status()) == (7, [])


def test_an_undo_that_another_change_needs_is_refused(lib):
    first = rewrite(Transform("first", target="lib:EXTRA", edits=define(2)))
    for target, edit in [("lib:EXTRA", assign(3)), ("lib:clip", replace("LIMIT", "EXTRA"))]:
        with rewrite(Transform("second", target=target, edits=edit)):
            with pytest.raises(DriftError, match="undoing first would make second drift"):
                first.undo()
            assert hasattr(lib, "EXTRA")
    divides = rewrite("lib:LIMIT", assign(4)), rewrite("lib:LIMIT", assign(code="1 / ($MATCH - 3)"))
    with pytest.raises(DriftError, match="ZeroDivisionError"):
        divides[0].undo()
    assert lib.LIMIT == 1


def test_parts_see_the_parts_before_them(lib):
    parts = [
        Part(target="lib:clip", edits=replace("LIMIT", "TABLE['b']")),
        Part(target="lib:TABLE", edits=define(code="{}")),
        Part(target="lib:TABLE['a']", edits=define(1)),
        Part(target="lib:TABLE['b']", edits=define(code="TABLE['a'] + 1")),
    ]
    before = snapshot(lib)
    with rewrite(Transform("all", parts=parts)):
        assert lib.clip(9) == 2
    assert snapshot(lib) == before


GOOD = [
    Part(target="lib:clip", edits=replace("LIMIT", "0")),
    Part(target="lib:SUPPORTED", edits=assign([])),
    Part(target="lib:BACKENDS['mine']", edits=define(1)),
]


@pytest.mark.parametrize(
    ("target", "edit", "message"),
    [
        (
            "LIMIT",
            replace("3", "4"),
            r"no `def` for LIMIT, but the assignment at line 4\. .*use assign\(\)",
        ),
        ("LIMIT", override(len), r"use assign\(\)"),
        (
            "LIMITS",
            assign(1),
            r"lib has no LIMITS; the nearest there: LIMIT\. To add it, use define\(\)",
        ),
        ("Norm.forwards", assign(1), "lib:Norm has no forwards; the nearest there: forward"),
        ("BACKENDS['spda']", assign(1), "has no entry 'spda'; the nearest there: 'sdpa'"),
        ("COUNTS['x']", assign(1), "has no entry 'x'"),
        ("Gone.x", define(1), "lib has no Gone"),
        ("BY_KIND[Kind.C]", define(1), "lib has no Kind.C"),
        (
            "LIMIT",
            define(1),
            r"lib:LIMIT exists already, from lib.py:4\. To replace it, use assign\(\)",
        ),
        ("Norm.run", define(1), "lib:Norm.run exists already, from lib.py:"),
        ("BACKENDS['sdpa']", define(1), "exists already"),
        ("FIXED['a']", assign(2), "FIXED is a mappingproxy, which is a read-only table"),
        ("PAIR[0]", assign(2), "read-only table"),
        ("REFUSING['a']", assign(2), r"refuses this value: RuntimeError: use register\(\)"),
        ("DEAF['a']", assign(2), "does not give it back"),
        ("LIMIT['a']", define(2), "no table"),
        ("Kind.A", assign(2), "is read-only"),
        ("collections.OrderedDict.x", define(2), "written in C"),
        ("slotted.other", define(2), "without a __dict__"),
        ("LIMIT", assign(code="missing + 1"), "would read the name missing"),
        ("LIMIT", assign(code="1 / 0"), "`1 / 0` raised ZeroDivisionError"),
        ("LIMIT", assign(code="x", imports="from math import x"), "`from math import x` fails"),
    ],
)
def test_what_does_not_fit_says_why_and_changes_nothing(lib, target, edit, message):
    before = snapshot(lib)
    transform = Transform("t", parts=[*GOOD, Part(target=f"lib:{target}", edits=edit)])
    with pytest.raises(DriftError, match=message):
        rewrite(transform)
    with pytest.warns(RewriteWarning, match=message):
        assert rewrite(transform, on_drift="warn").outcome == "drifted"
    assert (snapshot(lib), status()) == (before, [])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: assign(), "either a value or code="),
        (lambda: define(1, code="1"), "either a value or code="),
        (lambda: assign(1, imports="import os"), "only with code="),
        (lambda: define(1, reviewed=""), "has no option 'reviewed'"),
        (lambda: rewrite("lib:LIMIT", assign(code="x = 1")), "one expression"),
        (lambda: rewrite("lib:LIMIT", assign(code="1) + (2")), "is not Python"),
        (lambda: rewrite("lib:LIMIT", assign(code="$X")), r"no hole but \$MATCH"),
        (lambda: rewrite("lib:NEW", define(code="$MATCH")), "no old value"),
        (lambda: rewrite("lib:NEW*", define(1)), "the new name in full"),
        (lambda: rewrite("lib:BACKENDS[f()]", assign(1)), r"one \[KEY\]"),
        (lambda: rewrite("lib:BACKENDS['a']['b']", assign(1)), r"one \[KEY\]"),
        (lambda: rewrite("lib:BACKENDS[[]]", assign(1)), r"one \[KEY\]"),
        (lambda: rewrite("lib:BACKENDS['a'", assign(1)), r"one \[KEY\]"),
        (lambda: rewrite("lib:BACKENDS['sdpa']", wrap(len)), "is a table's entry"),
        (lambda: rewrite("lib:clip", assign(1), replace("a", "b")), "cannot share a target"),
        (lambda: rewrite(3, assign(1)), "give a target string"),
    ],
)
def test_a_wrong_call(lib, call, message):
    before = snapshot(lib)
    with pytest.raises(RewriteError, match=message):
        call()
    assert snapshot(lib) == before


def around(original, *args, **kwargs):
    return -original(*args, **kwargs)


@pytest.mark.parametrize(
    ("assigned", "edited", "edit"),
    [
        ("clip", "clip", replace("LIMIT", "0")),
        ("clip", "clip", override(lambda x: 0)),
        ("clip", "clip", wrap(around)),
        ("Norm", "Norm.forward", replace("'stock'", "'edited'")),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_one", [False, True])
def test_it_hides_no_change_of_a_function(lib, assigned, edited, edit, order, is_one):
    parts = [
        Part(target=f"lib:{assigned}", edits=assign(lib.Other)),
        Part(target=f"lib:{edited}", edits=edit),
    ]
    first, second = (
        Transform(name, parts=[part])
        for name, part in zip(["one", "two"], parts[::order], strict=True)
    )
    if not is_one:
        rewrite(first)
    before = snapshot(lib)
    with pytest.raises(DriftError, match="would hide") as raised:
        rewrite(Transform("one and two", parts=parts[::order]) if is_one else second)
    assert "one" in str(raised.value) and "two" in str(raised.value)
    assert (snapshot(lib), len(status())) == (before, not is_one)


@pytest.mark.parametrize("order", [1, -1])
def test_what_keeps_the_old_code_running_hides_nothing(lib, order):
    changes = [
        ("lib:Norm", assign(code="type('Fast', ($MATCH,), {})")),
        ("lib:Norm.forward", replace("'stock'", "'edited'")),
        ("lib:clip", assign(code="lambda x: 10 * $MATCH(x)")),
        ("lib:clip", wrap(around)),
    ]
    for target, edit in changes[::order]:
        rewrite(target, edit)
    assert (lib.build().forward(), lib.clip(1)) == ("edited", -10)
    assert [each.outcome for each in status()] == ["applied"] * 4


@pytest.fixture
def models(toy):
    toy.write("zoo.shared", "def mask(): ...\nclass Base:\n    flag = False")
    for name in ("A", "B"):
        source = (
            f"from zoo.shared import Base, mask\nclass {name}Norm(Base): ...\nT = {{'{name}': 1}}"
        )
        toy.write(f"zoo.model_{name.lower()}", source)
    toy.write("zoo.model_c", "import no_such_module")
    return [importlib.import_module(f"zoo.model_{name}") for name in "ab"]


@pytest.mark.parametrize(
    ("glob", "edit", "names"),
    [
        ("*Norm", assign(1), ["a:ANorm", "b:BNorm"]),
        ("mask", assign(1), ["a:mask", "b:mask"]),
        ("*Norm.flag", assign(True), ["a:ANorm.flag", "b:BNorm.flag"]),
        ("*Norm.extra", define(1), ["a:ANorm.extra", "b:BNorm.extra"]),
        ("T['B']", assign(2), ["b:T['B']"]),
        ("T['*']", define(2), ["a:T['*']", "b:T['*']"]),
    ],
)
def test_globs(models, glob, edit, names):
    results = rewrite(f"zoo.model_*:{glob}", edit).results
    assert [(r.target, r.outcome) for r in results] == [
        (f"zoo.model_{n}", "applied") for n in names
    ]
    restore(f"zoo.model_*:{glob}")
    assert status() == []


def test_under_a_glob_each_fits_or_drifts_alone(models):
    with pytest.warns(RewriteWarning, match="exists already"):
        report = rewrite("zoo.model_*:T['A']", define(2), on_drift="warn")
    assert [r.outcome for r in report.results] == ["drifted", "applied"]
    with pytest.raises(DriftError, match="nothing fits"):
        rewrite("zoo.model_*:*Norm.gone", assign(1))


def test_a_list_holds_alternatives(lib):
    report = rewrite(
        Transform("t", target=["lib:OLD_LIMIT", "gone:LIMIT", "lib:LIMIT"], edits=assign(5))
    )
    assert ([r.target for r in report.results], lib.LIMIT) == (["lib:LIMIT"], 5)


@pytest.mark.parametrize(
    ("target", "edit", "guard", "outcome"),
    [
        ("SUPPORTED", assign([]), {"unless": "[$$$_, 'a', $$$_]"}, "not-needed"),
        ("SUPPORTED", assign([]), {"unless": "'b'"}, "applies"),
        ("Norm.run", define(len), {"unless": "def run($$$_):"}, "not-needed"),
        ("Norm.rate", assign(2), {"where": "def forward($$$_):"}, "applies"),
        ("Other.rate", assign(2), {"where": "def forward($$$_):"}, "not-needed"),
    ],
)
def test_unless_and_where_read_the_code_behind_it(lib, target, edit, guard, outcome):
    assert plan(Transform("t", target=f"lib:{target}", edits=edit, **guard)).outcome == outcome


def test_threads_lose_no_layer(lib):
    def work(number):
        for _ in range(20):
            rewrite("lib:SUPPORTED", assign(code="[*$MATCH, n]", bind={"n": -number})).undo()
        rewrite("lib:SUPPORTED", assign(code="[*$MATCH, n]", bind={"n": number}))

    threads = [threading.Thread(target=work, args=[number]) for number in range(1, 5)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    assert sorted(lib.SUPPORTED[1:]) == [1, 2, 3, 4]
