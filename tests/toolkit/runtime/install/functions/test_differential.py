"""A rewritten function against the same file edited on disk, each in a process of its own."""

import json
import subprocess
import sys

import pytest

import differential_cases


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("differential")
    command = [sys.executable, "-B", differential_cases.__file__]
    return {
        mode: json.loads(subprocess.check_output([*command, folder / mode, mode], timeout=300))
        for mode in ("stock", "edited", "rewritten")
    }


@pytest.mark.parametrize("case", differential_cases.CASES)
def test_a_rewrite_equals_an_edit_of_the_file(observed, case):
    stock, edited, rewritten = (observed[mode][case] for mode in observed)
    assert "failure" not in edited, edited["failure"]
    assert "failure" not in rewritten, rewritten["failure"]
    assert stock["result"] != edited["result"]
    assert rewritten == edited
