"""Peak memory and time of a `DPOTrainer` step, stock and with `dpo-low-memory`.

Each figure comes from a fresh process. The exit status is 1 if a target is missed.
"""

import argparse
import importlib.metadata
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import environments
import step_meter

ENVIRONMENTS = ["dpo", "trl-1-13", "newest"]
VARIANTS = ["stock", "dpo-low-memory"]
MOST_MEMORY = 0.40
MOST_TIME = 1.0
PROMPT_TOKENS = 16


def measure(what: str, variant: str, tokens: int, device: str) -> dict[str, Any]:
    sys.path.append(str(environments.ROOT / "tests/support"))
    import dpo_training
    from rewriter import rewrite

    on_cuda, meter = device == "cuda", step_meter.meter(device, what)
    if variant != "stock":
        rewrite(variant)
    steps = 20 if on_cuda else 1 if what == "memory" else 4
    policy, reference = (dpo_training.model(n, 128_000 if on_cuda else 65_536) for n in (0, 1))
    rows = dpo_training.pairs(2 * steps, [PROMPT_TOKENS], [tokens - PROMPT_TOKENS - 1])
    options = {"max_steps": steps, "use_cpu": not on_cuda, "bf16": not on_cuda, "fp16": on_cuda}
    with tempfile.TemporaryDirectory() as folder:
        trainer = dpo_training.trainer(
            folder, policy, reference, rows, options=options, callbacks=[meter]
        )
        loss = trainer.train().training_loss
    return {"trl": importlib.metadata.version("trl"), "loss": loss} | meter.figures()


def compare(python: str, tokens: int, device: str, timed: bool) -> dict[str, Any]:
    """Both variants on one case, as pairs of figures. CUDA gives memory and time in one run."""

    def both(what: str) -> list[Any]:
        return [
            step_meter.in_fresh_process(python, __file__, what, variant, tokens, device)
            for variant in VARIANTS
        ]

    memory = both("memory" if device == "cpu" else "both")
    times = memory if device == "cuda" else both("time") if timed else []
    return {
        "trl": memory[0]["trl"],
        "tokens": tokens,
        "MiB": [each["MiB"] for each in memory],
        "seconds": [each["seconds"] for each in times],
        "loss": [each["loss"] for each in memory],
    }


def report(row: dict[str, Any], device: str) -> bool:
    """Print a row, and say whether it meets the targets, which are set for the CPU."""
    stock, lean = row["MiB"]
    met = lean <= MOST_MEMORY * stock
    line = f"trl {row['trl']:7} {row['tokens']:5} tokens  {stock:6.0f} -> {lean:5.0f} MiB"
    line += f" ({lean / stock:.3f})  loss differs by {abs(row['loss'][0] - row['loss'][1]):.0e}"
    if row["seconds"]:
        stock, lean = row["seconds"]
        met &= lean <= MOST_TIME * stock
        line += f"  {stock:.3f} -> {lean:.3f} s ({lean / stock:.2f})"
    met |= device != "cpu"
    print(line if met else f"{line}  MISSED", flush=True)
    return bool(met)


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "dpo"})
    releases = list(dict.fromkeys(row["trl"] for row in rows))
    figure, panels = plt.subplots(
        1, len(releases), figsize=(8, 2.8), sharey=True, squeeze=False, layout="constrained"
    )
    for panel, release in zip(panels[0], releases, strict=True):
        own = [row for row in rows if row["trl"] == release]
        tokens = [row["tokens"] for row in own]
        panel.plot(tokens, [row["MiB"] for row in own], "o-", label=VARIANTS)
        panel.set(title=f"trl {release}", xlabel="Tokens in a sequence", xlim=0)
    panels[0][0].set(ylabel="Peak MiB in a step", ylim=0)
    panels[0][0].legend(frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--environments", nargs="+", choices=ENVIRONMENTS, default=ENVIRONMENTS)
    where.add_argument("--here", action="store_true", help="use this interpreter and its trl")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--tokens", nargs="+", type=int, default=[512, 1024, 2048], help="a CPU times the first"
    )
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        print(json.dumps(measure(*options.measure)))
        return 0
    if min(options.tokens) < 2 * PROMPT_TOKENS:
        parser.error(f"--tokens takes lengths from {2 * PROMPT_TOKENS}")
    if options.device == "cuda" and not options.here:
        parser.error("the pinned environments have no CUDA: add --here")
    if not options.here:
        environments.enter("benchmarks")  # It has matplotlib.
    pythons = [sys.executable] if options.here else map(environments.ensure, options.environments)
    rows, met = [], True
    for python in pythons:
        for tokens in options.tokens:
            rows.append(compare(str(python), tokens, options.device, tokens == options.tokens[0]))
            met &= report(rows[-1], options.device)
    if options.plot:
        plot(rows, options.plot)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
