"""Runs a case on both releases, and writes its truth and what ty says of it."""

import tempfile
from dataclasses import replace
from pathlib import Path

from accuracy import mutations, scratch, ty
from accuracy.cases import Case, Group
from accuracy.comparison import compare
from accuracy.truth import Side, Truth


def record(case: Case) -> Truth:
    old = scratch.build(case, scratch.baseline_pins(case))
    if case.group is not Group.MUTATIONS:
        return _record(case, old, scratch.build(case, scratch.newer_pins(case, old.pins)), [])
    chosen = mutations.choose(case, scratch.probe(case, old))
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        mutations.copy_library(case, chosen, copy)
        path = [copy if each in old.libraries else each for each in old.path]
        return _record(case, old, replace(old, libraries=[copy], path=path), chosen)


def _record(
    case: Case, old: scratch.Environment, new: scratch.Environment, mutated: list[str]
) -> Truth:
    pins = {Side.BASELINE: old.pins, Side.NEWER: new.pins}
    truth = compare(case, pins, scratch.probe(case, old), scratch.probe(case, new))
    truth = replace(truth, mutations=mutated)
    ty.record(case, old, new)
    truth.save(case)
    return truth
