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


OWN_HELPER = """
def compare(package, op, bound):
    try:
        module = importlib.import_module(package)
    except ImportError:
        return False
    return op(Version(module.__version__), Version(bound))
"""
FLAGS = {
    "it excludes the release": ("ON = other.compare('lib', operator.lt, '1.5')", "guarded"),
    "it is negated": ("ON = not other.compare('lib', '>=', '1.5')", "guarded"),
    "its own helper excludes it": (OWN_HELPER + "ON = compare('lib', operator.lt, '1.5')", "guarded"),
    "it has no sign": ("ON = other.compare('lib', '0.5')", "unknown"),
    "it has no package": ("ON = other.compare('>=', '0.5')", "unknown"),
    "its sign is not known": ("ON = other.compare('lib', other.sign, '0.5')", "unknown"),
    "its arguments are in another order": ("ON = other.compare('0.5', '<=', 'lib')", "unknown"),
    "it is of what is not at hand": ("ON = other.compare('other', '<', '0.5')", "unknown"),
    "a plain comparison": ("ON = Version(lib.__version__) >= Version('0.5')", "target-missing"),
    "a function of operator": ("ON = other.compare('lib', operator.ge, '0.5rc0')", "target-missing"),
    "a sign in a string": ("ON = other.compare(lib.__version__, '>', '0.5')", "target-missing"),
    "it is set under a test": ("if Version:\n    ON = other.compare('lib', '>=', '0.5')", "target-missing"),
    "its own helper": (OWN_HELPER + "ON = compare('lib', operator.ge, '0.5')", "target-missing"),
}  # fmt: skip


@pytest.mark.parametrize(("flag", "verdict"), FLAGS.values(), ids=FLAGS)
def test_a_version_flag_from_another_module(findings, flag, verdict):
    imports = "import importlib, operator, lib, other\nfrom packaging.version import Version\n"
    project = {
        "flags.py": imports + flag,
        "app.py": "from flags import ON\nif ON:\n    from lib.core import gone",
    }
    assert [said.verdict for said in findings(project, OLD, NEW)] == [verdict]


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
    "a decorator that is given a comparison": ("import other\n@other.skip('lib', '>=', '0.5')\ndef f():\n    core.gone()", "unknown"),
    "such a mark of a module": ("import other\n" + MARK.format("other.skip('lib', '>=', '0.5')"), "unknown"),
    "a mark that is given its answer": ("import other\n" + SKIP.format("other.compare('lib', '>=', '0.5')"), "unknown"),
    "something else that is given it": ("import other\nif other.both(other.compare('lib', '<', '0.5'), 1):\n    core.gone()", "unknown"),
    "all of its answers": ("import other\nif all([other.compare('lib', '<', '0.5'), input()]):\n    core.gone()", "guarded"),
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
