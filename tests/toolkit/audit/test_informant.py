"""The other Python that `--python` names."""

import shutil
import sys
from contextlib import closing

import pytest

from rewriter import RewriteError
from rewriter.audit import informant
from rewriter.audit.informant import Informant, Whereabouts


def test_what_it_prints_at_its_start_is_passed_over(toy, monkeypatch):
    toy.write("sitecustomize", "print('hello'); print('no line end', end='')")
    toy.write("größe", "raise SystemExit(9)")
    monkeypatch.setenv("PYTHONPATH", str(toy.root))
    with closing(Informant(sys.executable)) as python:
        assert python.whereabouts("größe") == Whereabouts(str(toy.root / "größe.py"), [])
        assert python.whereabouts("absent") == Whereabouts(None, [])


@pytest.mark.parametrize("program", ["echo", "true", "false"])
def test_another_program_is_refused(program):
    with pytest.raises(RewriteError, match="neither a Python nor a virtual environment"):
        Informant(shutil.which(program))


def test_a_program_that_never_answers_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(informant, "_SECONDS_TO_ANSWER", 0.05)
    program = tmp_path / "silent"
    program.write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o755)
    with pytest.raises(RewriteError, match="cannot be used"):
        Informant(str(program))
