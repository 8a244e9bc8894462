"""coverage.py and typeguard beside rewriter."""

import json

import pytest

LIBRARY = """
def f(x: int) -> int:
    if x < 0:
        raise ValueError
    return x

def never():
    a = 1
    return a
"""


@pytest.mark.parametrize(
    "edit",
    [
        "insert_before('if $_:', 'a = 1\\nb = 2\\nc = 3\\nd = 4\\ne = 5')",
        "delete('if $_:\\n    $$$_')",
    ],
)
def test_coverage_credits_no_line_that_did_not_run(toy, edit):
    toy.write("lib", LIBRARY)
    program = toy.write(
        "program", f"import lib\nfrom rewriter import *\nrewrite(lib.f, {edit})\nlib.f(1)"
    )
    assert toy.python("-m", "coverage", "run", "--source", "lib", program).returncode == 0
    (report,) = json.loads(toy.python("-m", "coverage", "json", "-o", "-").stdout)["files"].values()
    assert report["executed_lines"] == [1, 6]


@pytest.mark.parametrize(
    ("source", "last"),
    [(LIBRARY, "met foreign code"), (LIBRARY.replace(": int) -> int", ")"), "2")],
)
def test_typeguards_hook_comes_later(toy, source, last):
    toy.write("lib", source)
    done = toy.python(
        "-c",
        "from rewriter import *; import typeguard\n"
        "schedule(Transform('fix', target='lib:f', edits=replace('return x', 'return 2')))\n"
        "typeguard.install_import_hook('lib'); import lib; print(lib.f(1))",
    )
    assert last in (done.stdout or done.stderr)
