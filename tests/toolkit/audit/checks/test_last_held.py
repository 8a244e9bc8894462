"""With `--history`, a broken site's reason names the last release on which it held."""

import pytest

WITH, WITHOUT = "def f(x): ...", ""
WIDER = "def f(x, y): ..."
PATCH = "import lib.core\nlib.core.f = lambda x: 0"
IMPORT = "from lib.core import f"


@pytest.mark.parametrize(
    ("source", "releases", "baseline", "said"),
    [
        pytest.param(PATCH, [WITH, WITH, WITHOUT, WITHOUT], None, "it last held on lib 2, and broke in 3", id="a name"),
        pytest.param(PATCH, [WITH, WIDER, WIDER], None, "it last held on lib 1, and broke in 2", id="a signature"),
        pytest.param(PATCH, [WIDER, WIDER], None, "it held on no release in --history", id="never"),
        pytest.param(IMPORT, [WITH, WITH, WITHOUT, WITHOUT], 1, "it last held on lib 2, and broke in 3", id="a use"),
        pytest.param(IMPORT, [WITH, WITH, WITHOUT, WITHOUT], 2, "it last held on lib 2, and broke in 3", id="a use, since the baseline"),
    ],
)  # fmt: skip
def test_the_last_clause(findings, source, releases, baseline, said):
    (found,) = findings(source, *releases, baseline=baseline, history=True)
    assert found.reason.split("; ")[-1] == said


def test_without_a_history_nothing_is_said(findings):
    assert findings(PATCH, WITH, WITHOUT)[0].reason == "lib.core has no f"
