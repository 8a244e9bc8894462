"""A seeded sample of what tools/benchmark_derive.py does for every changed function."""

import itertools
import random
import statistics
from collections import Counter

import pytest

import release_pairs
import shipped_goldens
from rewriter.releases.index import Index

MODULES, FUNCTIONS = 8, 15  # At most, of each pair.


def sample(index, package, older, newer):
    chance = random.Random(f"{package} {older}")
    old, new = (release_pairs.shelf(index, package, each) for each in (older, newer))
    modules = sorted(new.modules(f"{package}.**"))
    chance.shuffle(modules)
    # Only as many are read as it takes to find enough that have changed.
    differing = (module for module in modules if release_pairs.has_changed(old, new, module))
    changed = [
        each
        for module in itertools.islice(differing, MODULES)
        for each in release_pairs.changed_functions(old, new, module)
    ]
    return chance.sample(changed, min(FUNCTIONS, len(changed)))


@pytest.mark.parametrize("package", release_pairs.PAIRS)
def test_the_newer_function_is_derived_from_the_older(package, monkeypatch):
    monkeypatch.setenv("REWRITER_CACHE_DIR", shipped_goldens.USER_CACHE)
    with Index() as index:
        every = [
            c for _, *pair in release_pairs.PAIRS[package] for c in sample(index, package, *pair)
        ]
        judged = [(each.has_same_header, release_pairs.judge(each)) for each in every]
    assert [each.said for _, each in judged if each.outcome == "wrong"] == []
    alike = [each for has_same_header, each in judged if has_same_header]
    outcomes = Counter(each.outcome for each in alike)
    assert len(alike) >= 15 and outcomes["exact"] >= 0.95 * len(alike), outcomes
    assert statistics.median(each.size for each in alike if each.transform) <= 3
