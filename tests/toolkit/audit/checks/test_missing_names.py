"""Setting a name that the library lacks is an alarm only if some release had that name."""

import pytest

WITH = """
class Runner:
    def step(self): ...
    def execute(self): ...
    def on_end(self): ...
"""
WITHOUT = """
class Runner:
    def advance(self):
        getattr(self, "on_end", None)
    def execute(self): ...
"""
PRELUDE = "import lib.core\nfrom lib.core import Runner\ndef mine(self): ...\n"
DEAD = "Runner.step = mine\n"
USED = f"{DEAD}def f(runner):\n    runner.step()"
MISSING = "target-missing"


def verdict(findings, source, *releases, **options):
    """That of the first patch."""
    found = findings(PRELUDE + source, *releases, **options)
    return next(said.verdict for said in found if said.is_patch)


# The verdicts where the baseline has the name, where an earlier release has, where none has, and
# where only the judged release can be had.
@pytest.mark.parametrize(
    ("source", "verdicts"),
    [
        pytest.param(f"if not hasattr(Runner, 'step'):\n    {DEAD}", ["holds"] * 4, id="it tests for the absence"),
        pytest.param("Runner.on_end = mine", ["holds"] * 4, id="the class asks for it"),
        pytest.param(f"if lib.__version__ >= '3':\n    {DEAD}", ["holds", "holds", "holds", MISSING], id="only where it is gone"),
        pytest.param(DEAD, [MISSING, MISSING, "holds", MISSING], id="plain"),
        pytest.param(USED, [MISSING, "holds", "holds", "holds"], id="the project uses it"),
        pytest.param("Runner.step = Runner.execute", [MISSING, "holds", "holds", "holds"], id="an alias"),
        pytest.param(f"{DEAD}Runner.execute = mine", [MISSING, MISSING, "holds", "holds"], id="with a sibling"),
        pytest.param(f"{DEAD}Runner.advance = mine", [MISSING, "holds", "holds", "holds"], id="with its new name"),
        pytest.param("Runner.step = 2", [MISSING, MISSING, "holds", MISSING], id="data"),
    ],
)  # fmt: skip
def test_what_earlier_releases_make_of_it(findings, source, verdicts):
    assert [
        verdict(findings, source, WITH, WITH, WITHOUT),
        verdict(findings, source, WITH, WITHOUT, WITHOUT),
        verdict(findings, source, WITHOUT, WITHOUT, WITHOUT),
        verdict(findings, source, WITH, WITH, WITHOUT, baseline=None, offline=True),
    ] == verdicts


def test_a_private_name_that_a_release_had_is_no_marker(findings):
    (said,) = findings("import lib.core\nlib.core._fast = True", "_fast = False", "", baseline=None)
    assert said.reason == "lib.core has no _fast; lib 1 had it"


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        pytest.param("kernel = 5", "holds", id="a constant is put back"),
        pytest.param("kernel = None", MISSING, id="an empty one"),
        pytest.param("def load():\n    global kernel\n    kernel = 5", MISSING, id="set later"),
    ],
)
def test_a_test_for_an_empty_value(findings, old, expected):
    source = "if getattr(lib.core, 'kernel', None) is None:\n    lib.core.kernel = mine"
    assert verdict(findings, source, WITHOUT + old, WITHOUT) == expected


def test_a_baseline_without_the_name_is_enough_offline(findings):
    assert verdict(findings, DEAD, WITH, WITHOUT, WITHOUT, offline=True) == "holds"


def test_what_came_after_the_baseline_was_not_meant(findings):
    assert verdict(findings, DEAD, WITHOUT, WITH, WITHOUT, baseline=1, history=True) == "holds"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("execute_all_steps", "holds"),
        ("exec", "holds"),
        ("excute", "unknown"),
        ("saves", "unknown"),
    ],
)
def test_a_name_that_is_very_close_to_one_there(findings, name, expected):
    library = "class Base:\n    def save(self): ...\n" + WITHOUT.replace("Runner:", "Runner(Base):")
    assert verdict(findings, f"Runner.{name} = mine", library, library) == expected


@pytest.mark.parametrize(("name", "verdict"), [("notice", "holds"), ("warnings", "target-missing")])
def test_a_name_that_python_s_own_library_lacks(findings, name, verdict):
    (said,) = findings(f"import logging\nlogging.Logger.{name} = lambda self: 0", "", baseline=None)
    assert said.verdict == verdict
