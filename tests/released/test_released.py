"""What users wrote against a release, and what it wrote for them. The copies never change."""

import runpy
import shutil
import tomllib
from pathlib import Path

import pytest

import doc_examples
import shipped_goldens
from rewriter.testing import assert_golden
from shipped_goldens import FIRST_RELEASES

FIRST = Path(__file__).parent / "ce474e2"
OWN = runpy.run_path(FIRST / "own/patches.py")
PACKAGES = shipped_goldens.packages_by_transform()
GOLDEN = [path for path in sorted(FIRST.glob("golden/*.toml")) if path.stem != "releases"]


@pytest.fixture
def wheels(monkeypatch):
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)


@pytest.mark.parametrize(
    "page", doc_examples.with_scripts(doc_examples.RELEASED, heavy=False), ids=doc_examples.name
)
def test_the_examples_run(page, tmp_path):
    assert doc_examples.run_scripts(page, tmp_path, heavy=False) > 0


def test_the_configuration_opens(toy):
    (table,) = (
        b for b in doc_examples.blocks(FIRST / "docs/scheduling.md", "toml") if "apply" in b
    )
    (toy.root.parent / "pyproject.toml").write_text(table)
    patch = "from rewriter import *\n{0} = Transform('{0}', target='a:b', edits=delete('c'))\n"
    (toy.root.parent / "patches.py").write_text(patch.format("own"))
    toy.write("mypackage.patches", patch.format("quiet_logs"))
    names = [line.split()[0] for line in toy.command("list").stdout.splitlines() if line[0] != " "]
    assert names == ["Transform", "fsdp-delay-optimizer", "own", "quiet_logs"]


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_golden_files_of_shipped_transforms_pass(path, wheels):
    ranges = [f"{package}>={FIRST_RELEASES[package]}" for package in PACKAGES[path.stem]]
    assert_golden(path.stem, path, releases=ranges)


@pytest.mark.parametrize("transform", OWN["TRANSFORMS"], ids=lambda transform: transform.name)
def test_a_users_golden_files_pass_and_update_to_the_same_content(transform, wheels, tmp_path):
    old, new = (folder / f"{transform.name}.toml" for folder in (FIRST / "own", tmp_path))
    assert_golden(transform, old, releases=OWN["RELEASES"])
    shutil.copy(FIRST / "own/releases.toml", tmp_path)
    assert_golden(transform, new, releases=OWN["RELEASES"], update=True)
    for name in (old.name, "releases.toml"):
        was, now = ((each.parent / name).read_text("utf-8") for each in (old, new))
        assert tomllib.loads(now) == tomllib.loads(was)
