"""Rewritten code that a release pickled by value, and the fingerprints that `datasets` gave it."""

import json
import shutil
from pathlib import Path

import pytest

import rewriter

PICKLES = Path(__file__).parents[2] / "released/6d67038/pickles"


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def recorded(name):
    return json.loads((PICKLES / f"{name}.json").read_text("utf-8"))


@pytest.mark.parametrize("tool", ["cloudpickle", "dill", "dill-recurse"])
def test_pickles_load_and_do_what_they_did(toy, tool):
    assert printed(toy.python(PICKLES / "read.py", tool)) == recorded(tool)


def test_fingerprints_are_the_same(toy, tmp_path):
    # dill pickles a module by name only if it lies in site-packages.
    installed = tmp_path / "site-packages"
    shutil.copytree(Path(rewriter.__file__).parent, installed / "rewriter")
    done = toy.python(PICKLES / "write.py", "fingerprints", env={"PYTHONPATH": str(installed)})
    assert printed(done) == recorded("fingerprints")
