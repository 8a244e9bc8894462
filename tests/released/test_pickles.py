"""Patched instances and transforms that a release pickled with the standard library.

tests/behaviour/in_force/test_released_pickles.py has what needs cloudpickle, dill or datasets.
"""

import json
from pathlib import Path

PICKLES = Path(__file__).parent / "6d67038/pickles"


def test_they_load_and_do_what_they_did(toy):
    done = toy.python(PICKLES / "read.py", "pickle")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == json.loads((PICKLES / "pickle.json").read_text("utf-8"))
