"""A patch's target: there, gone, out of sight, or no patch's target at all."""

import pytest

OLD = """
TABLE = {"eager": len, "flash": max}
LIMIT = 1
def clip(x): ...
class Runner:
    def step(self): ...
    def run(self): ...
class Legacy:
    def step(self): ...
config = Runner()
"""
NEW = """
TABLE = {"eager": len}
LIMIT = 1
class Runner:
    def run(self): ...
config = Runner()
"""
PRELUDE = "import sys, lib.core\nfrom lib.core import Runner\ndef mine(self): ...\n"


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("lib.core.config.size = 2", id="an object's data"),
        pytest.param("Runner._patched = True", id="a marker"),
        pytest.param("lib.core.__app_patch = True", id="a marker on a module"),
        pytest.param("class Pin: ...\nRunner._pin = Pin()", id="a private tag"),
        pytest.param("Runner._saved = Runner.run", id="an original under a private name"),
        pytest.param("Runner._patched = True\ndel Runner._patched", id="a marker is deleted"),
        pytest.param("Runner._calls = 0\nRunner._calls += 1", id="a marker is read"),
        pytest.param("lib.core._own = {}\nlib.core._own['a'] = mine", id="a table of its own"),
    ],
)
@pytest.mark.parametrize("baseline", [1, None])
@pytest.mark.parametrize("offline", [False, True])
def test_what_is_no_site(findings, source, baseline, offline):
    assert findings(PRELUDE + source, OLD, NEW, baseline=baseline, offline=offline) == []


def test_an_original_that_is_saved_and_put_back_under_any_name(findings):
    source = (
        "Runner.kept = Runner.run\nRunner.run = mine\ndef undo():\n    Runner.run = Runner.kept"
    )
    (said,) = findings(PRELUDE + source, OLD, NEW)
    assert (said.line, said.verdict, said.context.releases.opened) == (5, "holds", [])


@pytest.mark.parametrize(
    ("source", "verdict", "cause"),
    [
        pytest.param("Runner.run = mine", "holds", None, id="there"),
        pytest.param("lib.core.TABLE['mine'] = mine", "holds", None, id="a new entry"),
        pytest.param("sys.modules['lib.extra'] = sys", "holds", None, id="a new module"),
        pytest.param("Runner.step = mine", "target-missing", "lib.core:Runner.step is gone", id="a method"),
        pytest.param("lib.core.Legacy.step = mine", "target-missing", "lib.core:Legacy is gone", id="its class"),
        pytest.param("del lib.core.clip", "target-missing", "lib.core:clip is gone", id="a deletion"),
        pytest.param("Runner.run = Runner.step", "target-missing", "lib.core:Runner.step is gone", id="what it installs"),
        pytest.param("import nowhere\nnowhere.f = mine", "unavailable", None, id="not at hand"),
        pytest.param("def f(name):\n    setattr(Runner, f'on_{name}', mine)", "unknown", None, id="computed"),
    ],
)  # fmt: skip
def test_targets(findings, source, verdict, cause):
    patches = [said for said in findings(PRELUDE + source, OLD, NEW) if said.is_patch]
    assert [(said.verdict, said.cause) for said in patches] == [(verdict, cause)]


def test_a_module_that_another_has_imported_is_no_object(findings):
    library = {
        "lib/core.py": "from lib import nn",
        "lib/nn/__init__.py": "from lib.nn.layers import *",
        "lib/nn/layers.py": "class Norm: ...",
    }
    (said,) = findings("import lib.core, other\nlib.core.nn.Norm = other.Norm", library)
    assert said.verdict == "holds"


def test_to_register_with_a_class_that_is_gone_is_a_broken_read(findings):
    (said,) = findings(PRELUDE + "lib.core.Legacy.register('mine', mine)", OLD, NEW)
    assert (said.is_patch, said.verdict) == (False, "target-missing")


def test_to_register_under_no_known_key_is_no_patch(findings):
    assert findings(PRELUDE + "lib.core.Legacy.register(mine, mine)", OLD, NEW, baseline=None) == []


def test_a_read_needs_no_look_back(findings):
    source = "old = Runner.step\nRunner.step = lambda self: old(self)"
    (said,) = findings(PRELUDE + source, OLD, NEW, baseline=None)
    assert (said.reason, said.context.releases.opened) == ("lib.core:Runner has no step", [])


def test_any_distribution_may_add_to_a_namespace(findings):
    project = "from lib.plugins import other\nother.step = lambda: 0"
    (said,) = findings(project, {"lib/plugins/first.py": ""})
    assert said.verdict == "unknown"
