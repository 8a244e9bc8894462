"""Times ORPO's steady step on XLA's CPU device: stock trl 0.10.1, `orpo-xla`, and trl 0.11.

Exits with 1 if a target is missed. Takes about five minutes, most of it compiling.
"""

import json
import os
import statistics
import subprocess
import sys
from typing import Any

import environments

SCRIPT = environments.ROOT / "tests/support/orpo_training.py"
WARM_UP = 2
STOCK_STEPS = 6
STEPS = 60
ROUNDS = 3
STOCK, REWRITTEN, PORT = "stock 0.10.1", "orpo-xla on 0.10.1", "stock 0.11.0"
LOGGING = {"every step": 1, "between logs": 1000}

Run = dict[str, Any]


def observe(environment: str, *runs: Run) -> list[Run]:
    done = subprocess.run(
        [environments.ensure(environment), SCRIPT, *(json.dumps(r | {"layers": 2}) for r in runs)],
        env=environments.variables(environment),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    observed: list[Run] = json.loads(done.stdout.splitlines()[-1])
    return observed


def steady(runs: list[Run], key: str) -> list[float]:
    return [value for run in runs for value in run[key][WARM_UP:]]


def measure() -> dict[tuple[str, str], list[Run]]:
    """The fast variants take turns, with stock in their midst, so that load falls on all alike."""
    results: dict[tuple[str, str], list[Run]] = {}
    variants = [(REWRITTEN, "xla", ["orpo-xla"]), (PORT, "xla-trl-0-11", [])]
    for turn in range(ROUNDS):
        for name, environment, transforms in variants:
            options = (
                {"steps": STEPS, "transforms": transforms, "logging_steps": interval}
                for interval in LOGGING.values()
            )
            for logging, run in zip(LOGGING, observe(environment, *options), strict=True):
                results.setdefault((name, logging), []).append(run)
        if turn == ROUNDS // 2:
            results[STOCK, "every step"] = observe("xla", {"steps": STOCK_STEPS})
        variants.reverse()
    return results


def main() -> int:
    results = measure()
    seconds = {key: statistics.median(steady(runs, "seconds")) for key, runs in results.items()}
    print(f"Device: XLA's CPU, not a TPU. Load {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores.")
    print(f"Medians for each step after the first {WARM_UP}:")
    counts = ("compilations", "executions", "transfers")
    print(f"{'':20}{'logging':14}{'seconds':>9}", *(f"{count:>13}" for count in counts))
    for (name, logging), runs in results.items():
        medians = (f"{statistics.median(steady(runs, count)):13g}" for count in counts)
        print(f"{name:20}{logging:14}{seconds[name, logging]:9.4f}", *medians)

    ours = results[REWRITTEN, "every step"]
    (stock,) = results[STOCK, "every step"]
    gap = max(abs(a - b) for a, b in zip(stock["losses"], ours[0]["losses"], strict=False))
    late = sum(steady(ours, "compilations"))
    speed_up = seconds[STOCK, "every step"] / seconds[REWRITTEN, "every step"]
    checks = {
        f"{speed_up:.0f} times as fast as stock (at least 200)": speed_up >= 200,
        f"{late:g} compilations after the second step (none)": late == 0,
        f"losses within {gap:.1e} of stock (1e-4)": gap <= 1e-4,
    }
    for logging in LOGGING:
        ratio = seconds[REWRITTEN, logging] / seconds[PORT, logging]
        checks[f"{ratio:.2f} of trl 0.11's time, {logging} (at most 1)"] = ratio <= 1
    for text, met in checks.items():
        print("met   " if met else "MISSED", text)
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
