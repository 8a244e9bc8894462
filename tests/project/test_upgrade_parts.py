"""Each mend has a test file of its name, and a row in the reference."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MENDS = sorted((ROOT / "rewriter/upgrade/mends").glob("[a-z]*.py"))


@pytest.mark.parametrize("module", MENDS, ids=lambda path: path.stem)
def test_it_is_tested_and_documented(module):
    assert (ROOT / f"tests/toolkit/upgrade/mends/test_{module.name}").is_file()
    assert f"\n| `{module.stem}` |" in (ROOT / "docs/reference/upgrade.md").read_text()
