"""The golden files that each release wrote, for its shipped transforms and for a user's own."""

import runpy
import shutil
import tomllib
from pathlib import Path

import pytest

from rewriter.testing import assert_golden

HERE = Path(__file__).parent
SHIPPED = [path for path in sorted(HERE.glob("*/golden/*.toml")) if path.stem != "releases"]


def users_transforms():
    """A case for each transform in each release's own/patches.py."""
    cases = []
    for file in sorted(HERE.glob("*/own/patches.py")):
        patches, folder = runpy.run_path(file), file.parent
        for transform in patches["TRANSFORMS"]:
            name = f"{folder.parent.name}/{transform.name}"
            cases.append(pytest.param(transform, patches["RELEASES"], folder, id=name))
    return cases


def read(path):
    return tomllib.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_golden_files_of_shipped_transforms_pass(path, golden_comparison):
    comparison = golden_comparison(path)
    assert_golden(path.stem, comparison.path, releases=comparison.releases)


@pytest.mark.parametrize(("transform", "releases", "folder"), users_transforms())
def test_a_users_golden_files_pass_and_update_to_the_same_content(
    transform, releases, folder, wheels, tmp_path
):
    name = f"{transform.name}.toml"
    assert_golden(transform, folder / name, releases=releases)
    shutil.copy(folder / "releases.toml", tmp_path)
    assert_golden(transform, tmp_path / name, releases=releases, update=True)
    assert read(tmp_path / name) == read(folder / name)
    assert read(tmp_path / "releases.toml") == read(folder / "releases.toml")
