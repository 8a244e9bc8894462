"""An import that works on the baseline, and not on the judged release."""

import pytest

OLD = {
    "lib/core.py": "def kept(): ...\ndef lost(): ...",
    "lib/old/__init__.py": "",
    "lib/old/tools.py": "def tool(): ...\ndef other(): ...",
}
NEW = {"lib/core.py": "def kept(): ...", "lib/tools.py": "def tool(): ..."}

CASES = {
    "still there": ("from lib.core import kept", []),
    "never there": ("from lib.core import typo\nimport lib.typo", []),
    "never in the module that is gone": ("from lib.old.tools import typo", []),
    "only for types": ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import lib.old", []),
    "caught": ("try:\n    import lib.old\nexcept ImportError:\n    pass", [(2, "guarded", "lib.old is gone")]),
    "a name": ("from lib.core import kept, lost", [(1, "target-missing", "lib.core:lost is gone")]),
    "in a function": ("def f():\n    from lib.core import lost", [(2, "target-missing", "lib.core:lost is gone")]),
    "one package is one cause": (
        "import lib.old.tools\nfrom lib import old\nfrom lib.old.tools import other\nfrom lib.old import tools",
        [(line, "target-missing", "lib.old is gone") for line in (1, 2, 3, 4)],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("project", "expected"), CASES.values(), ids=CASES)
def test_an_import(findings, project, expected):
    said = findings(project, OLD, NEW)
    assert [(each.line, each.verdict, each.cause) for each in said] == expected


def test_the_reason_says_where_the_name_went(findings):
    (said,) = findings("from lib.old.tools import tool", OLD, NEW)
    assert said.reason == "lib.old.tools:tool is gone; it has moved to lib.tools:tool"


def test_without_a_baseline_no_import_is_judged(findings):
    assert findings("from lib.core import lost", OLD, NEW, baseline=None) == []
