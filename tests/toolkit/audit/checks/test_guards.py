"""What keeps a broken use from being an alarm, and what does not."""

import pytest

NEW = "class Options:\n    def __getattr__(self, name): ...\nsettings = Options()\n"
OLD = f"{NEW}def gone(): ...\n"
CASES = {
    "a variable of the environment": (
        "if os.environ.get('DEBUG'):\n    core.gone()",
        "target-missing",
    ),
    "a library's setting": (
        "if getattr(core.settings, 'X', 0):\n    core.gone()",
        "target-missing",
    ),
    "an except that exits": (
        "try:\n    core.gone()\nexcept AttributeError:\n    sys.exit(1)",
        "target-missing",
    ),
    "a greatest version of what is not at hand": (
        "import other\nif other.BUILD < 300:\n    core.gone()",
        "unknown",
    ),
    "a least version of it": (
        "import other\nif other.BUILD < 300:\n    pass\nelse:\n    core.gone()",
        "target-missing",
    ),
    "a doubt on the only way in": (
        "def f():\n    core.gone()\nif input() or input() == '1.2':\n    f()",
        "unknown",
    ),
    "a doubt on another way in": (
        "def f():\n    core.gone()\n"
        "if input() == '1.2':\n    f()\nif hasattr(core, 'Options') and input():\n    f()",
        "target-missing",
    ),
    "an except": ("try:\n    core.gone()\nexcept AttributeError:\n    pass", "guarded"),
    "a test of the name": ("if hasattr(core, 'gone'):\n    core.gone()", "guarded"),
}


@pytest.mark.parametrize(("text", "verdict"), CASES.values(), ids=CASES)
def test_guards(findings, text, verdict):
    found = findings(f"import os, sys\nfrom lib import core\n{text}", OLD, NEW)
    assert [said.verdict for said in found] == [verdict]


def test_a_mock_in_a_test_supplies_nothing_to_the_program(findings):
    project = {
        "app.py": "from lib.core import gone",
        "test_app.py": "from unittest import mock\nmock.patch('lib.core.gone', create=True)",
    }
    said = [(each.file, each.verdict) for each in findings(project, OLD, NEW)]
    assert said == [("app.py", "target-missing"), ("test_app.py", "holds")]


PICKED_BY_A_LOOP = """
from unittest import mock
from lib import core
TARGET = ""
for name in ["old", "new"]:
    if hasattr(core, name):
        TARGET = f"lib.core.{name}"
        break
def apply():
    mock.patch(TARGET, lambda: 0)
"""


def test_a_loop_that_picks_the_name_which_exists(findings):
    found = findings(PICKED_BY_A_LOOP, "def new(): ...", baseline=None)
    assert {said.site.path[-1]: said.verdict for said in found} == {
        "old": "guarded",
        "new": "holds",
    }


FALLBACK = "try:\n    {}\nexcept {}:\n    from lib.core import gone"
SKIP = "import pytest\nold = pytest.mark.skipif(condition={}, reason='')\n@old\ndef f():\n    core.gone()"
MARK = "import pytest\npytestmark = {}\nclass Tests:\n    def test(self):\n        core.gone()"
OTHER_GUARDS = {
    "a fallback for Python's own": (FALLBACK.format("from textwrap import fill", "ImportError"), "guarded"),
    "one for what Python has lost": (FALLBACK.format("from textwrap import lost", "ImportError"), "target-missing"),
    "one for an optional package": (FALLBACK.format("import os, other", "ImportError"), "target-missing"),
    "one for a builtin": (FALLBACK.format("ascii", "NameError"), "unknown"),
    "other errors in a variable": ("E = (OSError, KeyError)\ntry:\n    core.gone()\nexcept E:\n    pass", "target-missing"),
    "errors in a variable": ("E = (OSError, AttributeError)\ntry:\n    core.gone()\nexcept E:\n    pass", "guarded"),
    "unpacked errors": ("E = [AttributeError]\ntry:\n    core.gone()\nexcept (OSError, *E):\n    pass", "guarded"),
    "a module's other mark": (MARK.format("pytest.mark.slow"), "target-missing"),
    "a module's mark": (MARK.format("pytest.mark.skipif(core.VERSION > (1, 0))"), "unknown"),
    "one of its marks": (MARK.format("[pytest.mark.slow, pytest.mark.skipif(core.VERSION > (1, 0))]"), "unknown"),
    "Python 2": ("import six\nif six.PY2:\n    core.gone()", "unknown"),
    "Python 3": ("import six\nif six.PY3:\n    core.gone()", "target-missing"),
    "an unpacked version": ("major, minor = core.VERSION\nif major < 2:\n    core.gone()", "guarded"),
    "less than a numeral": ("if input() < '2':\n    core.gone()", "unknown"),
    "equal to a numeral": ("if input() == '2':\n    core.gone()", "target-missing"),
    "its name on an unknown object": ("def f(x):\n    if hasattr(x, 'gone'):\n        core.gone()", "unknown"),
    "another name there": ("def f(x):\n    if hasattr(x, 'size'):\n        core.gone()", "target-missing"),
    "a test that skips itself": ("def f(self):\n    if core.VERSION >= (2,):\n        self.skipTest('')\n    core.gone()", "guarded"),
    "a mark for a release": (SKIP.format("core.VERSION >= (2,)"), "unknown"),
    "a mark for a setting": (SKIP.format("input()"), "target-missing"),
}  # fmt: skip


@pytest.mark.parametrize(("text", "verdict"), OTHER_GUARDS.values(), ids=OTHER_GUARDS)
def test_guards_for_other_pythons_and_in_tests(findings, text, verdict):
    found = findings(f"from lib import core\n{text}", OLD, NEW)
    assert [said.verdict for said in found] == [verdict]


@pytest.mark.parametrize(
    ("last", "verdict"),
    [("pass", "target-missing"), ("if not hasattr(core, 'gone'): return", "guarded")],
    ids=["alone", "before a guard"],
)
def test_a_long_row_of_refusals_is_no_guard(findings, last, verdict):
    tests = (
        " and ".join(["input()", *(f"hasattr(other, 'x{row}_{each}')" for each in range(15))])
        for row in range(15)
    )
    body = [*(f"if {test}: raise ValueError" for test in tests), last, "core.gone()"]
    project = "import other\nfrom lib import core\ndef f():\n    " + "\n    ".join(body)
    assert [said.verdict for said in findings(project, OLD, NEW)] == [verdict]
