import json
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("release", "outcome"), [("0.25.0", "out-of-range"), ("0.26.0", "applies")]
)
def test_the_accelerate_releases_whose_wrapper_is_known(release, outcome, wheels):
    command = ["diff", "dpo-low-memory", "--release", f"accelerate=={release}", "--format", "json"]
    done = subprocess.run([sys.executable, "-m", "rewriter", *command], capture_output=True)
    assert {result["outcome"] for result in json.loads(done.stdout)} == {outcome}, done.stderr


def test_the_package_and_the_declaration_import_no_torch():
    script = "import sys, rewriter_transforms.dpo; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
