"""The call on releases that do not have the fault. It runs in the environment of each."""

import warnings

import transformers
from packaging.version import Version
from transformers import Trainer

from rewriter import rewrite, status


def test_the_call_is_quiet_and_changes_nothing(caplog, capfd):
    codes = {name: getattr(each, "__code__", None) for name, each in vars(Trainer).items()}
    with warnings.catch_warnings(action="error"):
        report = rewrite(Trainer._inner_training_loop)
    assert report.outcome == "not-needed"
    assert report.diff == ""
    assert status() == []
    assert all(getattr(vars(Trainer)[name], "__code__", None) is codes[name] for name in codes)
    assert not caplog.records
    assert capfd.readouterr() == ("", "")
    moved = Version(transformers.__version__) >= Version("5.3")
    (result,) = report.results
    assert ("_prepare_for_training" if moved else "_inner_training_loop") in result.reason
