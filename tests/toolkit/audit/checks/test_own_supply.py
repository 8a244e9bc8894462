"""A use is not broken where the project itself supplies what it needs."""

import pytest

from rewriter.audit.sites.site import Use

OLD = {"lib/core.py": "def lost(): ...\ndef f(a): ...\nclass C:\n    def m(self): ...", "lib/old.py": "x = 1"}  # fmt: skip
NEW = "def f(): ...\nclass C: ...\nclass Other: ..."
PRELUDE = "import sys, types\nfrom lib import core\n"

# The lines of the broken uses. Each case starts at line 3.
CASES = {
    "set first": ("core.lost = len\ncore.lost", []),
    "set where it lacks": ("if not hasattr(core, 'lost'):\n    core.lost = len\nfrom lib.core import lost", []),
    "set before a function runs": ("def g():\n    core.lost()\ncore.lost = len", []),
    "a method": ("core.C.m = len\ncore.C().m", []),
    "a module": ("sys.modules['lib.old'] = types.ModuleType('old')\nfrom lib.old import x", []),
    "a function that is replaced": ("core.f = lambda a: a\ncore.f(1)", []),
    "read first": ("print(core.lost)\ncore.lost = len", [3]),
    "set on something else": ("core.Other.m = len\ncore.C().m", [4]),
}  # fmt: skip


@pytest.mark.parametrize(("project", "lines"), CASES.values(), ids=CASES)
def test_a_use_beside_a_patch(findings, project, lines):
    said = findings(PRELUDE + project, OLD, NEW)
    assert [each.line for each in said if isinstance(each.site, Use)] == lines
