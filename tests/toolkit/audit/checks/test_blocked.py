"""Patches that fit, but that a broken import or read keeps from being installed."""

import pytest

NEW = "class Runner:\n    def step(self): ...\nclass Other: ...\nclass Third(Runner): ...\n"
OLD = NEW.replace("Other: ...", "Other:\n    def step(self): ...") + "def gone(): ...\n"
PRELUDE = "import lib.core\nfrom lib.core import Runner, Other\n"
PATCH = "Runner.step = lambda self: 0"
BROKEN = "from lib.core import gone"


def blocked(found):
    return [(said.file, said.line) for said in found if said.verdict == "blocked"]


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(f"{PATCH}\n{BROKEN}", id="the patch comes first"),
        pytest.param(f"{BROKEN}\ndef f(x):\n    x.step = lambda self: 0", id="an unknown object"),
        pytest.param(f"def f():\n    {PATCH}\n    {BROKEN}", id="it comes first in a function"),
        pytest.param(f"def f():\n    {BROKEN}\n{PATCH}", id="in another function"),
        pytest.param(f"if input():\n    {BROKEN}\n{PATCH}", id="in a branch"),
        pytest.param(f"x = input() and lib.core.gone\n{PATCH}", id="in a part of an expression"),
        pytest.param(f"try:\n    {BROKEN}\nexcept ImportError:\n    pass\n{PATCH}", id="caught"),
        pytest.param(f"def f():\n    cls = Other if input() else lib.core.Third\n    cls.step\n    {PATCH}", id="one of two values"),
        pytest.param(
            "def put(cls):\n    old = cls.step\n    cls.step = lambda self: old(self)\n"
            "def f():\n    put(Runner)\ndef g():\n    put(Other)",
            id="a helper that fails for another target",
        ),
    ],
)  # fmt: skip
def test_what_blocks_nothing(findings, source):
    assert blocked(findings(PRELUDE + source, OLD, NEW)) == []


@pytest.mark.parametrize(
    ("source", "line"),
    [
        pytest.param(f"{BROKEN}\n{PATCH}", 4, id="an import"),
        pytest.param(f"saved = lib.core.gone\n{PATCH}", 4, id="a read"),
        pytest.param(f"def f():\n    from lib.core import Runner, gone\n    {PATCH}", 5, id="with its class"),
        pytest.param(f"def f():\n    {PATCH}\n{BROKEN}", 4, id="below its function"),
        pytest.param(f"def put(new):\n    {BROKEN}\n    Runner.step = new\nput(lambda self: 0)", 6, id="in its helper"),
    ],
)  # fmt: skip
def test_what_blocks(findings, source, line):
    assert blocked(findings(PRELUDE + source, OLD, NEW)) == [("patches.py", line)]


def test_a_module_that_cannot_be_imported_blocks_its_importers(findings):
    project = {
        "app/__init__.py": "",
        "app/low.py": BROKEN,
        "app/middle.py": "from app import low",
        "app/high.py": f"{PRELUDE}import app.middle\n{PATCH}",
        "app/careful.py": f"{PRELUDE}try:\n    import app.middle\nexcept ImportError: ...\n{PATCH}",
        "app/apart.py": f"{PRELUDE}def f():\n    import app.middle\n{PATCH}",
    }
    (said,) = (said for said in findings(project, OLD, NEW) if said.verdict == "blocked")
    assert (said.file, said.cause) == ("app/high.py", "lib.core:gone is gone")
    assert said.reason.startswith(
        "it cannot be installed, since app/low.py:1, which the import at app/high.py:3 leads to, fails"
    )
