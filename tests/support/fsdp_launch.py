"""Starts fsdp_training.py under torchrun, on loopback."""

import json
import socket
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).with_name("fsdp_training.py")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(port, ranks=2, nodes=1, node=0):
    return [
        *("torchrun", "--master-addr=127.0.0.1", f"--master-port={port}"),
        *(f"--nproc-per-node={ranks}", f"--nnodes={nodes}", f"--node-rank={node}"),
    ]


def train(folder, *flags, launcher=()):
    """What a run of two ranks observed."""
    command = [*launcher, *torchrun(free_port()), SCRIPT, folder, *flags]
    status, output = finish(start(command))
    written = (folder / "observed.json").exists()
    if not written or (status and "KeyError" not in observed(folder).get("checkpoint", "")):
        raise RuntimeError(f"training failed:\n{output}")
    return observed(folder)


def start(command, **options):
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process):
    try:
        output, _ = process.communicate(timeout=240)
    except subprocess.TimeoutExpired:
        process.terminate()  # Killed, torchrun would leave its ranks behind.
        output, _ = process.communicate()
    return process.returncode, output


def observed(folder):
    return json.loads((folder / "observed.json").read_text())
