"""`rewrite(Trainer._inner_training_loop)` on transformers 4.47.0, and on altered copies of it."""

import inspect
import io
import pdb
import shutil
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch
import transformers.trainer
from transformers import Trainer, TrainingArguments

from rewriter import plan, rewrite, status

STOCK = "delay_optimizer_creation = is_sagemaker_mp_enabled() or self.is_fsdp_xla_enabled"
FIXED = f"{STOCK} or self.is_fsdp_enabled"
PACKAGE = Path(transformers.__file__).parent


class ClauseReached(Exception):
    pass


class Tripwire(Trainer):
    """Raises when `is_fsdp_enabled` is read by the training loop before it has an optimizer."""

    @property
    def is_fsdp_enabled(self):
        if sys._getframe(1).f_code.co_name == "_inner_training_loop" and self.optimizer is None:
            raise ClauseReached
        return False

    @is_fsdp_enabled.setter
    def is_fsdp_enabled(self, value):
        pass


class Model(torch.nn.Linear):
    def forward(self, x):
        return {"loss": super().forward(x).sum()}


@pytest.fixture
def make_trainer(tmp_path):
    arguments = TrainingArguments(tmp_path, max_steps=1, report_to=[], use_cpu=True)
    return lambda: Tripwire(Model(1, 1), arguments, train_dataset=[{"x": torch.ones(1)}])


def test_the_diff_changes_one_statement():
    lines = plan(Trainer._inner_training_loop).diff.splitlines()[2:]
    changed = [line for line in lines if line.startswith(("+", "-"))]
    assert changed == [f"-        {STOCK}", f"+        {FIXED}"]


def test_second_call_undo_and_namespace():
    code = Trainer._inner_training_loop.__code__
    module, members = dict(vars(transformers.trainer)), dict(vars(Trainer))
    with rewrite(Trainer._inner_training_loop) as report:
        assert report.outcome == "applied"
        assert Trainer._inner_training_loop.__code__ is not code
        with rewrite(Trainer._inner_training_loop) as second:
            assert second.outcome == "already-applied"
        assert [result.transform for result in status()] == ["fsdp-delay-optimizer"]
        assert vars(transformers.trainer) == module
        assert vars(Trainer) == members
    assert Trainer._inner_training_loop.__code__ is code
    assert status() == []


def test_an_earlier_instance_of_an_earlier_subclass_runs_the_new_code(make_trainer):
    assert make_trainer().train().global_step == 1
    trainer = make_trainer()
    with rewrite(Trainer._inner_training_loop), pytest.raises(ClauseReached):
        trainer.train()


def test_tracebacks_getsource_and_pdb_show_the_rewritten_line(make_trainer):
    with rewrite(Trainer._inner_training_loop):
        assert FIXED in inspect.getsource(Trainer._inner_training_loop)
        with pytest.raises(ClauseReached) as caught:
            make_trainer().train()
        assert traceback.extract_tb(caught.tb)[-2].line == FIXED
        shown = io.StringIO()
        debugger = pdb.Pdb(stdin=io.StringIO("up\nlist\nquit\n"), stdout=shown, readrc=False)
        debugger.reset()
        debugger.interaction(None, caught.tb)
    assert f"->\t        {FIXED}" in shown.getvalue().replace(">>", "->")


@pytest.fixture
def copy(toy):
    """A copy of the package, ahead of the installed one on the path of child processes."""
    shutil.copytree(PACKAGE, toy.root / "transformers", copy_function=shutil.copy2)
    return toy.root / "transformers/trainer.py"


def test_a_rewrapped_and_commented_statement_still_applies(toy, copy):
    wrapped = (
        "delay_optimizer_creation = (  # why\n"
        "            is_sagemaker_mp_enabled()  # one\n"
        "            # between\n"
        "            or (self.is_fsdp_xla_enabled)  # two\n"
        "        )"
    )
    copy.write_text(copy.read_text().replace(STOCK, wrapped))
    shown = toy.script("""
        import inspect, rewriter, transformers
        loop = transformers.Trainer._inner_training_loop
        print(rewriter.rewrite(loop).outcome, inspect.getsource(loop))
    """)
    assert shown.startswith("applied")
    assert wrapped.replace("  # two", " or self.is_fsdp_enabled  # two") in shown


def test_a_renamed_variable_raises_and_changes_nothing(toy, copy):
    copy.write_text(copy.read_text().replace("delay_optimizer_creation", "late_optimizer"))
    shown = toy.script("""
        import rewriter, transformers
        loop = transformers.Trainer._inner_training_loop
        code = loop.__code__
        try:
            rewriter.rewrite(loop)
        except rewriter.RewriteError as error:
            print(loop.__code__ is code, error)
    """)
    assert shown.startswith("True fsdp-delay-optimizer drifted on transformers 4.47.0")
    assert "nearest, transformers/trainer.py:2254\n    late_optimizer = " in shown


def test_patch_accepts_the_diff(toy, copy):
    diff = toy.command("diff", "fsdp-delay-optimizer", text=False).stdout
    subprocess.run(["patch", "-p1", "--fuzz=0"], input=diff, cwd=toy.root, check=True)
    assert copy.read_text() == (PACKAGE / "trainer.py").read_text().replace(STOCK, FIXED)
    assert "not-needed" in toy.command("diff", "fsdp-delay-optimizer").stderr
