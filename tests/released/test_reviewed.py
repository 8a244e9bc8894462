"""The `reviewed=` digests that a release told its users to paste into their code."""

import importlib
import shutil
import tomllib
from pathlib import Path

import pytest

from rewriter import Transform, assign, override, plan, wrap
from rewriter.locate import Installed
from rewriter.planning.planner import Planner

OWN = Path(__file__).parent / "6d67038/own"
DIGESTS = tomllib.loads((OWN / "reviewed.toml").read_text("utf-8"))
CASES = [(edit, target) for edit, targets in DIGESTS.items() for target in targets]
EDITS = {"override": override, "wrap": wrap, "assign": assign}


def anything(*args, **kwargs):
    return None


def outcome_from_source(transform):
    (outcome,) = {decision.result.outcome for decision in Planner(Installed()).plan([transform])}
    return outcome


def outcome_once_imported(transform):
    importlib.import_module("shop")
    return plan(transform).outcome


@pytest.mark.parametrize("outcome", [outcome_from_source, outcome_once_imported])
@pytest.mark.parametrize(("edit", "target"), CASES)
def test_the_digest_is_accepted_and_no_other(edit, target, outcome, toy):
    shutil.copytree(OWN / "library", toy.root, dirs_exist_ok=True)
    toy.packages.add("shop")

    def reviewed_as(digest):
        return Transform("t", target=target, edits=[EDITS[edit](anything, reviewed=digest)])

    assert outcome(reviewed_as(DIGESTS[edit][target])) == "applies"
    assert outcome(reviewed_as("0123456789")) == "drifted"
