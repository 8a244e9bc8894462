"""Times `rewriter check` on a cold and on a warm cache, and `pip download` on the same releases.

    python3.11 tools/benchmark_check.py [TRANSFORM] [--releases REQUIREMENT]

The exit status is 1 if a target is missed. The cold cache takes over 1 GB in a temporary folder.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import environments

WARM_SECONDS_A_RELEASE = 0.1
WARM_MIB = 300


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mib: float
    output: bytes


def measure(*arguments: str, cache: str) -> Cost:
    variables = os.environ | {"REWRITER_CACHE_DIR": cache}
    started = time.perf_counter()
    command = [sys.executable, "-m", *arguments]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    allowed = (0, 1) if arguments[0] == "rewriter" else (0,)  # A transform may drift.
    if os.waitstatus_to_exitcode(status) not in allowed:
        sys.exit(f"{' '.join(arguments)} failed")
    mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, mib, output)


def one_round(transform: str, releases: str) -> tuple[int, Cost, Cost, float]:
    check = ("rewriter", "check", transform, "--releases", releases, "--format", "json")
    with tempfile.TemporaryDirectory() as folder:
        cold, warm = measure(*check, cache=folder), measure(*check, cache=folder)
        assert cold.output == warm.output
        found = list(dict.fromkeys(each["release"] for each in json.loads(cold.output)))
        # pip takes one release of a package at a time.
        download = ("pip", "download", "-q", "--no-deps", "--no-cache-dir", "-d", folder)
        fifth = found[4::5]
        pip = sum(measure(*download, release, cache=folder).seconds for release in fifth)
    print(
        f"{len(found)} releases: cold {cold.seconds:.1f} s, warm {warm.seconds:.1f} s "
        f"({warm.cpu_seconds:.1f} s of CPU); "
        f"pip on {len(fifth)}: {pip:.1f} s; load average {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return len(found), cold, warm, pip


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("transform", nargs="?", default="fsdp-delay-optimizer")
    parser.add_argument("--releases", default="transformers>=4.36")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    rounds = [one_round(options.transform, options.releases) for _ in range(options.rounds)]
    each = statistics.median(warm.seconds / count for count, _, warm, _ in rounds)
    mib = max(warm.mib for _, _, warm, _ in rounds)
    ratio = statistics.median(cold.seconds / pip for _, cold, _, pip in rounds)
    results = {
        f"warm: {each:.3f} s a release (at most {WARM_SECONDS_A_RELEASE})": (
            each <= WARM_SECONDS_A_RELEASE
        ),
        f"warm: {mib:.0f} MiB at the peak (at most {WARM_MIB})": mib <= WARM_MIB,
        f"cold: {ratio:.2f} of pip's time for a fifth of the releases (under 1)": ratio < 1,
    }
    for line, met in results.items():
        print(line if met else f"{line}: MISSED")
    return not all(results.values())


if __name__ == "__main__":
    environments.enter("base")
    sys.exit(main())
