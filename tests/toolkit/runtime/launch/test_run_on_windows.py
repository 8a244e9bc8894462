"""The way that `rewriter run` takes on Windows, taken here."""

import os
import signal
import subprocess
import sys

import pytest

PATCHES = """
from rewriter import Transform, replace
fix = Transform("fix", target="lib:f", edits=replace("'stock'", "'rewritten'"))
"""
# The platform is only feigned to the command's own module, since the standard library would then
# look for modules that only Windows has.
AS_ON_WINDOWS = """
import sys, types
from rewriter.commands import main, run
run.sys = types.SimpleNamespace(**vars(sys) | {"platform": "win32"})
sys.exit(main())
"""


@pytest.fixture
def start(toy):
    toy.write("lib", "def f():\n    return 'stock'\n")
    toy.write("patches", PATCHES)

    def start(*command):
        return subprocess.Popen(
            [sys.executable, "-c", AS_ON_WINDOWS, "run", "patches:fix", "--", *command],
            env=toy.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


def test_the_job_is_a_child_with_our_streams_and_gives_its_status(start):
    script = "import lib, os; print(lib.f(), input(), os.getppid()); raise SystemExit(7)"
    with start(sys.executable, "-c", script) as job:
        assert job.communicate("in\n", timeout=60) == (f"rewritten in {job.pid}\n", "")
    assert job.returncode == 7


def test_ctrl_c_is_left_to_the_child(start):
    script = """
import os, time
try:
    print(os.getppid(), flush=True)
    # Python handles a signal that arrives just before a sleep only after that sleep.
    for _ in range(3000):
        time.sleep(0.01)
except KeyboardInterrupt:
    print("saved", input())
    raise SystemExit(5)
"""
    with start(sys.executable, "-c", script) as job:
        parent = int(job.stdout.readline())
        os.killpg(job.pid, signal.SIGINT)  # As a console does: to every process of the job.
        assert job.communicate("all\n", timeout=60) == ("saved all\n", "")
    assert (parent, job.returncode) == (job.pid, 5)


def test_a_command_that_is_not_found(start):
    with start("no-such-command") as job:
        _, error = job.communicate(timeout=60)
    assert error == "rewriter: cannot run no-such-command: No such file or directory\n"
    assert job.returncode == 2
