"""The README's first screen, run as it is written, in the environment that it names."""

import os
import re
import subprocess
import sys
from pathlib import Path

import doc_examples

README = doc_examples.ROOT / "README.md"


def test_the_repair_prints_what_is_shown():
    script, shown = (doc_examples.blocks(README, language)[0] for language in ("python", "text"))
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == shown, done.stderr


def test_the_golden_file_holds_what_is_shown(tmp_path, wheels):
    (block,) = (text for text in doc_examples.blocks(README, "console") if "$ pytest" in text)
    doc_examples.write_files(README, tmp_path)
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def run(command):
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=activated, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    update, look = re.findall(r"(?m)^\$ (.*)", block)
    run(update)
    assert run(look) == block.partition(f"{look}\n")[2]
    assert "1 passed" in run("pytest -q test_fsdp.py")
