"""A second audit does not ask again about a use that was quiet, unless a package has changed."""

import pytest

import tiny_audit
from rewriter.audit.checks.differences import Differences

OLD = "import other\nclass C(other.Base):\n    def kept(self): ...\n    def lost(self): ..."
NEW = "import other\nclass C(other.Base):\n    def kept(self): ..."
PROJECT = "from lib.core import C\nC.kept\nC.lost"


@pytest.fixture(autouse=True)
def _same_wheels(monkeypatch, tmp_path):
    """A zip file has the time in it, so each audit would meet another release."""
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(tmp_path / "cache"))
    made, make = {}, tiny_audit._wheel
    monkeypatch.setattr(tiny_audit, "_wheel", lambda n, text: made.setdefault(n, make(n, text)))


def test_only_the_broken_use_is_looked_at_again(findings, toy, monkeypatch):
    toy.write("other", "class Base: ...")
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]
    asked, ask = [], Differences._attribute_gone
    monkeypatch.setattr(
        Differences,
        "_attribute_gone",
        lambda self, path, name: asked.append(name) or ask(self, path, name),
    )
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]
    assert asked == ["lost"]


def test_an_upgrade_of_another_package_is_noticed(findings, toy):
    toy.write("other", "class Base:\n    def lost(self): ...")
    metadata = toy.release("other", "1", "other.py") / "METADATA"
    assert findings(PROJECT, OLD, NEW) == []
    toy.write("other", "class Base: ...")
    metadata.write_text(metadata.read_text().replace("Version: 1\n", "Version: 2\n"))
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]
