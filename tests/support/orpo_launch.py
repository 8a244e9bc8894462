"""Starts orpo_training.py on the plain CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("orpo_training.py")


def on_cpu(**runs):
    """What each named run observed. They share one process, since importing trl is slow."""
    done = subprocess.run(
        [sys.executable, SCRIPT, *map(json.dumps, runs.values())],
        # Where torch_xla is installed, accelerate takes its device even under `use_cpu=True`.
        env=os.environ | {"USE_TORCH_XLA": "0"},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    return dict(zip(runs, json.loads(done.stdout.splitlines()[-1]), strict=True))
