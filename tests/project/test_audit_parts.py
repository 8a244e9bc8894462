"""Each idiom and each check has a test file of its name, and a row in the reference."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
AUDIT = ROOT / "rewriter/audit"
IDIOMS = sorted((AUDIT / "sites/idioms").glob("[a-z]*.py"))
CHECKS = [path for path in sorted(AUDIT.glob("checks/*.py")) if "\n@check(" in path.read_text()]


@pytest.mark.parametrize("module", [*IDIOMS, *CHECKS], ids=lambda path: path.stem)
def test_it_is_tested_and_documented(module):
    tests = ROOT / "tests/toolkit/audit" / module.parent.relative_to(AUDIT)
    assert (tests / f"test_{module.name}").is_file()
    assert f"\n| `{module.stem}` |" in (ROOT / "docs/reference/audit.md").read_text()
