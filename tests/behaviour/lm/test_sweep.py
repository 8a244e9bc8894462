"""A seeded sample of what `tools/sweep_lm.py` does for every model."""

import random
import runpy
from collections import Counter
from pathlib import Path

SWEEP = runpy.run_path(Path(__file__).parents[3] / "tools/sweep_lm.py")


def test_a_sample_of_all_models():
    sample = random.Random(0).sample(SWEEP["targets"](), 20)
    judged = {target: SWEEP["judge"](target) for target in sample}
    counts = Counter(outcome for outcome, _ in judged.values())
    assert counts["wrong"] == 0 and counts["stock"] <= 1 and counts["saves"] >= 17, judged
