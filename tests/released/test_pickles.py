"""Patched instances and transforms that a release pickled with the standard library.

tests/behaviour/in_force/test_released_pickles.py has what needs cloudpickle, dill or datasets.
"""

import json
import pickle
from pathlib import Path

PICKLES = Path(__file__).parent / "6d67038/pickles"


def test_they_load_and_do_what_they_did(toy):
    done = toy.python(PICKLES / "read.py", "pickle")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((PICKLES / "pickle.json").read_text("utf-8"))


def test_a_pickled_report_loads_with_its_diff():
    """`pickle.dumps(plan("scales:weigh", replace("x + 1", "x + 2")))`, beside scales.py."""
    report = pickle.loads((PICKLES / "report.pickle").read_bytes())
    assert (report.outcome, report.results[0].target) == ("applies", "scales:weigh")
    assert "-    y = x + 1\n+    y = x + 2\n" in report.diff
