"""Times ORPO's steady step on XLA's CPU device: stock trl 0.10.1, `orpo-xla`, and trl 0.11.

Exits with 1 if a target is missed. Takes about three minutes, most of it compiling.
"""

import json
import statistics
import subprocess
import sys
from typing import Any

import environments

SCRIPT = environments.ROOT / "tests/support/orpo_training.py"
WARM_UP = 2
STOCK_STEPS = 5
STEPS = 78
STOCK, REWRITTEN, PORT = "stock 0.10.1", "orpo-xla on 0.10.1", "stock 0.11.0"

Run = dict[str, Any]
VARIANTS: dict[str, tuple[str, Run]] = {
    STOCK: ("xla", {"steps": STOCK_STEPS}),
    PORT: ("xla-trl-0-11", {"steps": STEPS}),
    REWRITTEN: ("xla", {"steps": STEPS, "transforms": ["orpo-xla"]}),
}


def observe(name: str) -> Run:
    environment, options = VARIANTS[name]
    print(f"Running {name}", file=sys.stderr, flush=True)
    done = subprocess.run(
        [environments.ensure(environment), SCRIPT, json.dumps(options | {"layers": 2})],
        env=environments.variables(environment),
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    observed: Run = json.loads(done.stdout.splitlines()[-1])[0]
    return observed


def steady(runs: list[Run], key: str) -> list[float]:
    return [value for run in runs for value in run[key][WARM_UP:]]


def main() -> int:
    results: dict[str, list[Run]] = {name: [] for name in VARIANTS}
    # Mirrored, so that a rising or falling load weighs on all alike.
    for name in (REWRITTEN, PORT, STOCK, PORT, REWRITTEN):
        results[name].append(observe(name))
    seconds = {name: statistics.median(steady(runs, "seconds")) for name, runs in results.items()}
    print("Device: XLA's CPU, not a TPU.")
    print(f"Medians for a step after the first {WARM_UP}, logging at every step:")
    counts = ("compilations", "executions", "transfers")
    print(f"{'':20}{'seconds':>9}", *(f"{count:>13}" for count in counts))
    for name, runs in results.items():
        medians = (f"{statistics.median(steady(runs, count)):13g}" for count in counts)
        print(f"{name:20}{seconds[name]:9.4f}", *medians)

    losses = zip(results[STOCK][0]["losses"], results[REWRITTEN][0]["losses"], strict=False)
    gap = max(abs(stock - ours) for stock, ours in losses)
    late = sum(steady(results[REWRITTEN], "compilations"))
    speed_up = seconds[STOCK] / seconds[REWRITTEN]
    ratio = seconds[REWRITTEN] / seconds[PORT]
    checks = {
        f"{speed_up:.0f} times as fast as stock (at least 200)": speed_up >= 200,
        f"{ratio:.2f} of trl 0.11's time (at most 1)": ratio <= 1,
        f"{late:g} compilations after the second step (none)": late == 0,
        f"losses within {gap:.1e} of stock (1e-4)": gap <= 1e-4,
    }
    for text, met in checks.items():
        print("met   " if met else "MISSED", text)
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
