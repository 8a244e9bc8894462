"""Scheduled `assign` and `define`, whose new code imports the module that they change."""

import importlib
import sys

import pytest

from rewriter import (
    DriftError,
    Part,
    RewriteWarning,
    Transform,
    assign,
    define,
    replace,
    schedule,
    status,
)

MODEL = "class Norm: ...\ndef build():\n    return Norm()\ndef size():\n    return 1\n"
SWAP = Transform(
    "swap",
    parts=[
        Part(target="lib.model:size", edits=replace("1", "2")),
        Part(target="lib.model:Norm", edits=assign(code="Fast", imports="from mine import Fast")),
    ],
)


def outcomes():
    return sorted({str(result.outcome) for result in status()})


@pytest.mark.parametrize(
    "package", ["", "from lib.model import Norm"], ids=["bare", "re-exporting"]
)
@pytest.mark.parametrize(
    "mine",
    [
        "from lib.model import Norm\nclass Fast(Norm): ...",
        "import lib.model\nclass Fast(lib.model.Norm): ...",
        "from lib import model\nclass Fast(model.Norm): ...",
    ],
)
@pytest.mark.parametrize("first", ["lib.model", "mine", "app"])
def test_every_order_of_import(toy, package, mine, first):
    toy.write("lib.model", MODEL)
    toy.write("lib.__init__", package)
    toy.write("mine", mine)
    toy.write("app", "import mine")
    with schedule(SWAP):
        assert "lib" not in sys.modules
        specs = [importlib.import_module(first).__spec__]
        model = sys.modules["lib.model"]
        assert (type(model.build()).__name__, model.size(), outcomes()) == ("Fast", 2, ["applied"])
        assert [type(spec) for spec in specs] == [importlib.machinery.ModuleSpec]
    assert (type(model.build()).__name__, model.size()) == ("Norm", 1)


def test_all_of_it_is_pending_meanwhile(toy):
    toy.write("lib.model", MODEL)
    seen = "import rewriter\nSEEN = size(), [(r.outcome, r.reason) for r in rewriter.status()]"
    toy.write("mine", f"from lib.model import Norm, size\n{seen}\nclass Fast(Norm): ...")
    schedule(SWAP)
    mine = importlib.import_module("mine")
    assert mine.SEEN == (1, [("pending", "waits for the import of mine to return")] * 2)
    assert mine.size() == 2


def test_it_may_be_scheduled_by_the_module_that_it_needs(toy):
    toy.write("lib.model", MODEL)
    edit = "assign(code='Fast', imports='from mine import Fast')"
    scheduling = f"REPORT = schedule(Transform('t', target='lib.model:Norm', edits={edit}))"
    mine = toy.load(
        f"from rewriter import *\nimport lib.model\n{scheduling}\nclass Fast(lib.model.Norm): ...",
        "mine",
    )
    assert mine.REPORT.outcome == "pending" and mine.lib.model.Norm is mine.Fast


def test_it_may_be_scheduled_while_its_own_module_runs(toy):
    toy.write(
        "plugin",
        "from rewriter import *\nschedule(Transform('t', target='lib:N', edits=assign(2)))",
    )
    assert toy.load("import plugin\nN = 1").N == 2


@pytest.mark.parametrize("on_drift", ["raise", "warn"])
def test_what_still_fails_then_is_drift(toy, on_drift):
    toy.write("lib.model", MODEL)
    toy.write("mine", "import lib.model")
    schedule(SWAP, on_drift=on_drift)
    with pytest.raises(DriftError) if on_drift == "raise" else pytest.warns(RewriteWarning):
        importlib.import_module("mine")
    assert sys.modules["lib.model"].size() == 1 and "drifted" in outcomes()


def test_an_import_that_fails_keeps_its_own_error(toy):
    toy.write("lib.model", MODEL)
    toy.write("mine", "import lib.model\n1 / 0")
    schedule(SWAP)
    with pytest.warns(RewriteWarning, match="swap drifted"), pytest.raises(ZeroDivisionError):
        importlib.import_module("mine")


def test_a_reload_installs_it_again(toy):
    toy.write("lib", "WORDS = ['a']\nclass C: ...")
    parts = [
        Part(target="lib:WORDS", edits=assign(code="[*$MATCH, 'b']")),
        Part(target="lib:C.x", edits=define(1)),
    ]
    schedule(Transform("t", parts=[*parts, Part(target="lib:NEW", edits=define(2))]))
    lib = importlib.reload(importlib.import_module("lib"))
    assert (lib.WORDS, lib.C.x, lib.NEW) == (["a", "b"], 1, 2)
    assert [result.outcome for result in status()] == ["applied"] * 3


def test_a_glob_waits_for_each_module(toy):
    for name in "ab":
        toy.write(f"zoo.{name}", f"class {name.upper()}Norm: ...")
    schedule(Transform("t", target="zoo.*:*Norm", edits=assign(int)))
    assert importlib.import_module("zoo.a").ANorm is int and "zoo.b" not in sys.modules
    assert importlib.import_module("zoo.b").BNorm is int


def test_under_rewriter_run(toy):
    toy.write("lib.model", MODEL)
    toy.write(
        "mine", "from lib.model import Norm\nclass Fast(Norm): ...\ndef size():\n    return 3"
    )
    patches = toy.write(
        "patches",
        """
        from rewriter import *
        T = Transform("t", parts=[
            Part(target="lib.model:Norm", edits=assign(code="Fast", imports="from mine import Fast")),
            Part(target="lib.model:size", edits=override("mine:size")),
        ])
        """,
    )
    script = "import mine; from lib.model import *; print(type(build()).__name__, size())"
    done = toy.command("run", patches, "--", sys.executable, "-c", script)
    assert (done.stdout, done.stderr) == ("Fast 3\n", "")
    toy.write("lib.model", MODEL.replace("class Norm", "class Other"))
    done = toy.command("run", patches, "--", sys.executable, "-c", "print('started')")
    assert (done.returncode, done.stdout) == (1, "") and "lib.model has no Norm" in done.stderr


def test_a_module_that_imports_the_new_value_is_not_changed_twice(toy):
    toy.write("lib.core", "LIMIT = 3")
    toy.write("lib.user", "from lib.core import LIMIT")
    with schedule(
        Transform("t", target=["lib.core:LIMIT", "lib.user:LIMIT"], edits=assign(code="$MATCH * 2"))
    ):
        user = importlib.import_module("lib.user")
        assert (user.LIMIT, sys.modules["lib.core"].LIMIT) == (6, 6)
    assert user.LIMIT == 3
