"""What range requests save with an empty cache, against taking whole wheels from the same index.

    python3.11 tools/benchmark_ranges.py [--torch REQUIREMENT] [--releases REQUIREMENT]

Bytes are counted where they leave the sockets, so they include the index's pages and all headers.
The exit status is 1 if a target is missed. The whole wheels take 1.5 GB in a temporary folder.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import environments

DIFF_BYTES_SHARE = 0.05
CHECK_BYTES_SHARE = 0.25
CHECK_TIME_SHARE = 1.0

ONE_FUNCTION = """
from rewriter import Transform, insert_before

FIX = Transform(
    "fix",
    target="torch.nn.modules.linear:Linear.forward",
    edits=[insert_before("return $_", "pass")],
)
"""

# Runs `rewriter` with the arguments after the first, which is "whole" or "ranges".
COUNTED_RUN = """
import pathlib, socket, ssl, sys
from rewriter.commands import main
from rewriter.releases.index import Index

sizes = []

def counting(recv):
    def counted(*arguments):
        chunk = recv(*arguments)
        sizes.append(len(chunk))
        return chunk
    return counted

socket.socket.recv = counting(socket.socket.recv)
ssl.SSLSocket.recv = counting(ssl.SSLSocket.recv)
if sys.argv[1] == "whole":
    Index.open = Index.open_whole
status = main(sys.argv[2:])
pathlib.Path("bytes").write_text(str(sum(sizes)))
sys.exit(status)
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes_received: int
    output: bytes


def measure(mode: str, arguments: list[str]) -> Cost:
    """Run a command of rewriter with an empty cache. `mode` is "whole" or "ranges"."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "fix.py").write_text(ONE_FUNCTION)
        variables = os.environ | {"REWRITER_CACHE_DIR": os.path.join(folder, "cache")}
        command = [sys.executable, "-c", COUNTED_RUN, mode, *arguments]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, env=variables, stdout=subprocess.PIPE)
        seconds = time.perf_counter() - started
        if done.returncode not in (0, 1):  # 1 is for a transform that drifts.
            sys.exit(f"rewriter {' '.join(arguments)} failed")
        cost = Cost(seconds, int(Path(folder, "bytes").read_text()), done.stdout)
    print(
        f"{arguments[0]}, {mode}: {cost.bytes_received / 1e6:.1f} MB in {seconds:.1f} s; "
        f"load average {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return cost


def compare(*arguments: str) -> tuple[float, float]:
    """Run a command both ways. Return the ratios of ranges to whole: of bytes, and of seconds."""
    whole = measure("whole", list(arguments))
    ranges = measure("ranges", list(arguments))
    if ranges.output != whole.output or not whole.output:
        sys.exit(f"rewriter {' '.join(arguments)} prints nothing, or not the same both ways")
    return ranges.bytes_received / whole.bytes_received, ranges.seconds / whole.seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", default="torch==2.16.0")
    parser.add_argument("--releases", default="transformers>=4.36")
    options = parser.parse_args()
    diff_bytes, _ = compare("diff", "fix.py", "--release", options.torch)
    check_bytes, check_time = compare(
        "check", "fsdp-delay-optimizer", "--releases", options.releases, "--format", "json"
    )
    results = [
        ("diff, share of the bytes", diff_bytes, DIFF_BYTES_SHARE),
        ("check, share of the bytes", check_bytes, CHECK_BYTES_SHARE),
        ("check, share of the time", check_time, CHECK_TIME_SHARE),
    ]
    for label, share, target in results:
        line = f"{label}: {share:.3f} (at most {target})"
        print(line if share <= target else f"{line}: MISSED")
    return 0 if all(share <= target for _, share, target in results) else 1


if __name__ == "__main__":
    environments.enter("base")
    sys.exit(main())
