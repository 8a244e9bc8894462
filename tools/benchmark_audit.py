"""`rewriter audit` of an upgrade of axolotl, side by side with two runs of the type checker ty.

Both tools see the same files: the project, and the two libraries at its pins and at newer releases.
Each figure is the median of some rounds, in which the tools take turns.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import environments

PROJECT = "axolotl==0.17.0"
PACKAGE = "axolotl"
EDITED_FILE = "axolotl/monkeypatch/llama_attn_hijack_flash.py"
BASELINES = ["transformers==5.9.0", "trl==1.5.1"]
RELEASES = ["transformers==5.27.1", "trl==1.20.0"]
TY = "ty==1.5.0"
COPIES = 10

MOST_OF_TY_COLD = 2.0
MOST_OF_TY_AFTER_EDIT = 0.5
MOST_MIB = 500
MOST_GROWTH = 12


@dataclass(frozen=True)
class Cost:
    seconds: float
    mib: float  # The peak of the largest process.


class Bench:
    """A scratch folder with ty, the project, the libraries for ty, and a cache for the audit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.project = folder / "project"
        self.python = environments.ensure("base")
        self.cache = folder / "cache"
        venv.create(folder / "empty", symlinks=True)
        self._unpack([TY], folder / "tools")
        self._unpack([PROJECT], folder / "wheel")
        self._unpack(BASELINES, folder / "old")
        self._unpack(RELEASES, folder / "new")
        shutil.copytree(folder / "wheel" / PACKAGE, self.project / PACKAGE)
        (self.project / "requirements.txt").write_text("\n".join(BASELINES))
        self.audit(self.project)  # This fetches the releases.

    def audit(self, project: Path) -> Cost:
        return self.rewriter("audit", project)

    def rewriter(self, subcommand: str, project: Path) -> Cost:
        command = [self.python, "-m", "rewriter", subcommand, project, "--python=empty"]
        return self._measure([*command, *(f"--release={each}" for each in RELEASES)])

    def cold_audit(self, project: Path) -> Cost:
        """With only the releases' files in the cache."""
        shutil.rmtree(self.cache / "code")
        return self.audit(project)

    def audit_after_edit(self) -> Cost:
        with (self.project / EDITED_FILE).open("a") as file:
            file.write(f"\nEDITED_AT = {time.time_ns()}\n")
        return self.audit(self.project)

    def ty_twice(self) -> Cost:
        command = [self.folder / "tools/bin/ty", "check", "--project=project", "--python=empty"]
        old, new = (
            self._measure([*command, "--output-format=concise", f"--extra-search-path={side}"])
            for side in ("old", "new")
        )
        return Cost(old.seconds + new.seconds, max(old.mib, new.mib))

    def enlarged_project(self) -> Path:
        """Copies of the project, each under its own name, so that none shares work."""
        large = self.folder / "large"
        for number in range(COPIES):
            name = f"{PACKAGE}{number}"
            for path in (self.project / PACKAGE).rglob("*.py"):
                copy = large / name / path.relative_to(self.project / PACKAGE)
                copy.parent.mkdir(parents=True, exist_ok=True)
                text = path.read_bytes().replace(PACKAGE.encode(), name.encode())
                copy.write_bytes(text + f"\n# {name}\n".encode())
        shutil.copy(self.project / "requirements.txt", large)
        return large

    def _unpack(self, requirements: list[str], target: Path) -> None:
        pip = [str(self.python), "-m", "pip", "install", "--quiet", "--only-binary=:all:"]
        flags = ["--no-deps", "--no-compile", f"--target={target}"]
        subprocess.run([*pip, *flags, *requirements], check=True)

    def _measure(self, command: Sequence[str | Path]) -> Cost:
        """Run a command that must report errors, which both tools do with the exit status 1."""
        variables = environments.variables("base") | {"REWRITER_CACHE_DIR": str(self.cache)}
        log = self.folder / "output"
        with log.open("wb") as sink:
            started = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=self.folder, env=variables, stdout=sink, stderr=sink
            )
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
        output = log.read_text("utf-8")
        if os.waitstatus_to_exitcode(status) != 1 or "Traceback (most recent" in output:
            sys.exit(f"{command[0]} has failed:\n{output[-2000:]}")
        return Cost(seconds, usage.ru_maxrss / 1024)


def median(costs: Sequence[Cost]) -> Cost:
    """The median time, and the most memory."""
    return Cost(statistics.median(each.seconds for each in costs), max(each.mib for each in costs))


def is_within(title: str, figure: float, limit: float) -> bool:
    verdict = "" if figure <= limit else ": MISSED"
    print(f"    {title}: {figure:.2f} (at most {limit}){verdict}", flush=True)
    return figure <= limit


def show(title: str, cost: Cost) -> None:
    print(f"{title}: {cost.seconds:.1f} s, {cost.mib:.0f} MiB", flush=True)


def grows_within_bounds(small: Cost, large: Cost) -> bool:
    """Print how time and memory grow with the project, and say whether both meet the target."""
    of_time = is_within("growth of time", large.seconds / small.seconds, MOST_GROWTH)
    of_memory = is_within("growth of memory", large.mib / small.mib, MOST_GROWTH)
    return of_time and of_memory


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        rounds = [
            (bench.ty_twice(), bench.cold_audit(bench.project), bench.audit_after_edit())
            for _ in range(options.rounds)
        ]
        ty, cold, edited = map(median, zip(*rounds, strict=True))
        show("Two runs of ty", ty)
        show("The audit, with only the wheels cached", cold)
        met = [
            is_within("time, as a multiple of ty's", cold.seconds / ty.seconds, MOST_OF_TY_COLD),
            is_within("MiB", cold.mib, MOST_MIB),
        ]
        show("The audit, after one edited file", edited)
        share = edited.seconds / ty.seconds
        met.append(is_within("time, as a multiple of ty's", share, MOST_OF_TY_AFTER_EDIT))
        large = bench.cold_audit(bench.enlarged_project())
        show(f"The audit at {COPIES} times the size, with only the wheels cached", large)
        met.append(grows_within_bounds(cold, large))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
