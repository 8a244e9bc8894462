"""A seeded sample of what `tools/sweep_lm.py` does for every model."""

import importlib
import random
from collections import Counter
from pathlib import Path

TOOLS = Path(__file__).parents[3] / "tools"


def test_a_sample_of_all_models(monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    sweep = importlib.import_module("sweep_lm")
    sample = random.Random(0).sample(sweep.targets(), 20)
    judged = {target: sweep.compare(target) for target in sample}
    counts = Counter(comparison.grade for comparison in judged.values())
    assert counts["wrong"] == 0 and counts["stock"] <= 1 and counts["saves"] >= 17, judged
