"""DeepSpeed's own multi-node runner, with stand-ins for `pdsh` and `ssh` that stay on this machine."""

import os
import sys
from pathlib import Path

import pytest

import fsdp_launch

PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="lib:f", edits=[replace("'stock'", "'rewritten'")])
"""
# As on another node, the command gets a shell and none of the caller's variables.
PDSH = """#!{python}
import subprocess, sys
at = sys.argv.index("-w")
hosts, command = sys.argv[at + 1].split(","), " ".join(sys.argv[at + 2 :])
for rank in range(len(hosts)):
    subprocess.run(["sh", "-c", command.replace("%n", str(rank))], env={variables!r}, check=True)
"""


@pytest.mark.parametrize("patched", [False, True])
def test_workers_on_other_nodes_run_the_rewrite(toy, tmp_path, patched):
    toy.write("lib", "def f():\n    return 'stock'\n")
    train = toy.write("train", "import lib, os\nprint('rank', os.environ['RANK'], lib.f())")
    (tmp_path / "my patches").mkdir()
    (tmp_path / "my patches/the fix.py").write_text(PATCHES)
    (tmp_path / "hosts").write_text("127.0.0.1 slots=1\nlocalhost slots=1\n")
    (tmp_path / "bin").mkdir()
    machine = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "DS_ACCELERATOR": "cpu"}
    for name, text in {
        "pdsh": PDSH.format(python=sys.executable, variables=machine),
        "ssh": "#!/bin/sh\n",
    }.items():
        (tmp_path / "bin" / name).write_text(text)
        (tmp_path / "bin" / name).chmod(0o755)
    runner = [sys.executable, Path(sys.executable).with_name("deepspeed"), "--hostfile", "hosts"]
    runner += ["--master_addr", "127.0.0.1", "--master_port", fsdp_launch.free_port(), train]
    variables = machine | {
        "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    before = ["-m", "rewriter", "run", "my patches/the fix.py", "--", sys.executable] * patched
    done = toy.python(*before, *runner[1:], env=variables)
    ranks = [line for line in done.stdout.splitlines() if line.startswith("rank")]
    assert ranks == [f"rank {n} {'rewritten' if patched else 'stock'}" for n in (0, 1)], done.stderr
