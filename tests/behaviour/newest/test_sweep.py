import re
import subprocess
import sys
from pathlib import Path

SWEEP = Path(__file__).parents[3] / "tools/sweep.py"


def test_a_seeded_sample_of_the_sweep():
    done = subprocess.run([sys.executable, SWEEP, "--sample=80"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) right", done.stdout)[1]) > 500
