"""`rewriter derive` of every function that differs between published releases, and of a long one.

With --time, only the long one. The exit status is 1 if a target is missed.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import environments

environments.enter("base")
sys.path.append(str(environments.ROOT / "tests/support"))

import release_pairs  # noqa: E402
from release_pairs import plain_body  # noqa: E402
from rewriter.locate import find_functions  # noqa: E402
from rewriter.model import Target  # noqa: E402
from rewriter.releases.index import Index  # noqa: E402

LONG = "transformers.trainer:Trainer._inner_training_loop"
LONG_RELEASES = "4.46.3", "4.47.0"
RUNS = 5

LEAST_EXACT = 0.95  # The share of functions with the same header.
LARGEST_SIZE = 3
MOST_SECONDS = 2


@dataclass(frozen=True)
class Job:
    package: str
    versions: tuple[str, str, str]  # As in `release_pairs.PAIRS`.
    module: str


@dataclass(frozen=True)
class Row:
    """How one changed function fared."""

    has_same_header: bool
    outcome: str
    size: float
    # On the release before the older one. None if there is no transform, or no such function.
    applies_before: bool | None = None
    differs_before: bool = False


@cache
def shelves(package, versions):
    with Index() as index:
        made = [release_pairs.shelf(index, package, version) for version in versions]
        assert all(shelf.source(package) for shelf in made)  # Fetched while the index is open.
    return made


def judge_module(job: Job) -> list[Row]:
    before, old, new = shelves(job.package, job.versions)
    changes = release_pairs.changed_functions(old, new, job.module)
    return [judge_function(changed, before) for changed in changes]


def judge_function(changed, release_before) -> Row:
    judged = release_pairs.judge(changed)
    original = changed.original
    if judged.outcome == "wrong":
        print(f"wrong: {original}", flush=True)
    earlier = find_functions(release_before, original.target) if judged.transform else []
    if not earlier:
        return Row(changed.has_same_header, judged.outcome, judged.size)
    return Row(
        changed.has_same_header,
        judged.outcome,
        judged.size,
        applies_before=release_pairs.applies(judged.transform, release_before),
        differs_before=plain_body(earlier[-1].text) != plain_body(original.function.text),
    )


def judge_package(package: str) -> list[Row]:
    jobs = []
    for versions in release_pairs.PAIRS[package]:
        _, old, new = shelves(package, versions)
        modules = release_pairs.changed_modules(old, new, package)
        jobs += [Job(package, versions, module) for module in modules]
    shelves.cache_clear()  # A worker must not share an open wheel's file position.
    with ProcessPoolExecutor() as pool:
        return [row for rows in pool.map(judge_module, jobs, chunksize=8) for row in rows]


def meets_targets(package: str) -> bool:
    """Print the figures for all of a package's pairs of releases."""
    rows = judge_package(package)
    wrong = sum(row.outcome == "wrong" for row in rows)
    alike = [row for row in rows if row.has_same_header]
    outcomes = Counter(row.outcome for row in alike)
    exact = outcomes["exact"] / len(alike)
    size = statistics.median(row.size for row in alike if row.outcome == "exact")
    tried = [row for row in alike if row.applies_before is not None]
    applying = [row for row in tried if row.applies_before]
    differing = sum(row.differs_before for row in tried)
    applying_and_differing = sum(row.differs_before for row in applying)
    print(
        f"{package}: {len(rows)} functions, {len(alike)} with the same header: "
        f"{dict(outcomes)}, {exact:.1%} exact (at least {LEAST_EXACT:.0%}); "
        f"{wrong} wrong of all; median size {size:.2f} (at most {LARGEST_SIZE}); "
        f"on the release before, {len(applying)} of {len(tried)} apply, "
        f"and {applying_and_differing} of the {differing} whose function differs there",
        flush=True,
    )
    return not wrong and exact >= LEAST_EXACT and size <= LARGEST_SIZE


def is_fast_enough() -> bool:
    """Print how long the whole command takes for a long function."""
    target = Target.parse(LONG)
    older, _ = LONG_RELEASES
    old, new = shelves("transformers", LONG_RELEASES)
    times = []
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "trainer.py")
        copy.write_bytes(new.source(target.module).data)
        command = [sys.executable, "-m", "rewriter", "derive", LONG, f"{copy}:{target.qualname}"]
        command.append(f"--release=transformers=={older}")
        for _ in range(RUNS):
            # A text that the cache has not seen.
            copy.write_text(f"{copy.read_text('utf-8')}# {random.random()}\n", "utf-8")
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    lines = find_functions(old, target)[0].text.count("\n")
    seconds = statistics.median(times)
    print(f"{lines} lines: {seconds:.2f} s (at most {MOST_SECONDS}), the whole command")
    return seconds <= MOST_SECONDS


def main() -> int:
    met = [is_fast_enough()]
    if "--time" not in sys.argv:
        met += [meets_targets(package) for package in release_pairs.PAIRS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
