"""A second audit asks the libraries nothing again, unless a package has changed."""

import pytest

import tiny_audit
from rewriter.audit.checks.differences import Differences

OLD = "import other\nclass C(other.Base):\n    def kept(self): ...\n    def lost(self): ..."
NEW = "import other\nclass C(other.Base):\n    def kept(self): ..."
PROJECT = "from lib.core import C\nC.kept\nC.lost"
WITH, WITHOUT = "class Base:\n    def lost(self): ...", "class Base:\n    def last(self): ..."


@pytest.fixture(autouse=True)
def _same_wheels(monkeypatch, tmp_path):
    """A zip file has the time in it, so each audit would meet another release."""
    monkeypatch.setenv("REWRITER_CACHE_DIR", str(tmp_path / "cache"))
    made, make = {}, tiny_audit._wheel
    monkeypatch.setattr(
        tiny_audit, "_wheel", lambda n, text: made.setdefault((n, text), make(n, text))
    )


def test_only_what_an_edit_has_added_is_asked(findings, toy, monkeypatch):
    toy.write("other", WITHOUT)
    (before,) = findings(PROJECT, OLD, NEW)
    asked, ask = [], Differences._attribute_gone
    monkeypatch.setattr(
        Differences,
        "_attribute_gone",
        lambda self, path, name: asked.append(name) or ask(self, path, name),
    )
    (after,) = findings(f"x = 1\n{PROJECT}\nC.last", OLD, NEW)
    assert (before.line, after.line, after.finding) == (3, 4, before.finding)
    assert asked == ["last"]


def test_verdicts_follow_the_rest_of_the_project(findings, toy):
    toy.write("other", WITHOUT)
    assert [said.line for said in findings({"a.py": PROJECT, "b.py": ""}, OLD, NEW)] == [3]
    supplier = "from lib.core import C\nC.lost = lambda self: 1"
    assert "a.py" not in [
        said.file for said in findings({"a.py": PROJECT, "b.py": supplier}, OLD, NEW)
    ]


@pytest.mark.parametrize(
    ("edited", "fixed"),
    [
        pytest.param("other", {}, id="a module"),
        pytest.param("other.base", {"other.__init__": "from .base import Base"}, id="a package"),
    ],
)
def test_an_edit_of_an_installed_package_is_noticed(findings, toy, edited, fixed):
    for module, text in fixed.items():
        toy.write(module, text)
    toy.write(edited, WITH)
    assert findings(PROJECT, OLD, NEW) == []
    toy.write(edited, WITHOUT)
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]


def test_a_newly_installed_package_is_noticed(findings, toy):
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]
    toy.write("other", WITH)
    assert findings(PROJECT, OLD, NEW) == []


def test_another_build_of_the_same_version_is_noticed(findings, toy):
    toy.write("other", WITHOUT)
    assert [said.line for said in findings(PROJECT, OLD, NEW)] == [3]
    assert findings(PROJECT, OLD, OLD) == []
