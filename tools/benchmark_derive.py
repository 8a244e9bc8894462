"""`rewriter derive` of every function that differs between published releases, and of a long one.

With --time, only the long one.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import environments

environments.enter("base")
sys.path.append(str(environments.ROOT / "tests/support"))

import release_pairs  # noqa: E402
from rewriter.locate import find_functions  # noqa: E402
from rewriter.model import Target  # noqa: E402
from rewriter.releases.index import Index  # noqa: E402

LONG = "transformers.trainer:Trainer._inner_training_loop"
LONG_RELEASES = "4.46.3", "4.47.0"


@cache
def shelves(package, versions):
    with Index() as index:
        made = [release_pairs.shelf(index, package, each) for each in versions]
        assert all(each.source(package) for each in made)  # Fetched while the index is open.
    return made


def judge_module(job):
    """For each changed function: whether its header is the same, the outcome, size and reach."""
    package, versions, module = job
    before, old, new = shelves(package, versions)
    rows = []
    for changed in release_pairs.changed_functions(old, new, module):
        judged = release_pairs.judge(changed)
        earlier = find_functions(before, changed.original.target) if judged.transform else []
        applies = release_pairs.applies(judged.transform, before) if earlier else None
        plain = [release_pairs.plain(f.text)[1] for f in (*earlier[-1:], changed.original.function)]
        differs = plain[0] != plain[-1]
        rows.append((changed.has_same_header, judged.outcome, judged.size, applies, differs))
        if judged.outcome == "wrong":
            print(f"wrong: {changed.original}", flush=True)
    return rows


def pairs() -> bool:
    missed = False
    for package, triples in release_pairs.PAIRS.items():
        jobs = [
            (package, versions, module)
            for versions in triples
            for module in release_pairs.changed_modules(*shelves(package, versions)[1:], package)
        ]
        shelves.cache_clear()  # A worker must not share an open wheel's file position.
        with ProcessPoolExecutor() as pool:
            rows = [row for each in pool.map(judge_module, jobs, chunksize=8) for row in each]
        alike = [row for row in rows if row[0]]
        outcomes = Counter(row[1] for row in alike)
        wrong = sum(row[1] == "wrong" for row in rows)
        size = statistics.median(row[2] for row in alike if row[1] == "exact")
        reach = [row[3:] for row in alike if row[3] is not None]
        moved = [applies for applies, differs in reach if differs]
        print(
            f"{package}: {len(rows)} functions, {len(alike)} with the same header: "
            f"{dict(outcomes)}, {outcomes['exact'] / len(alike):.1%} exact (at least 95%); "
            f"{wrong} wrong of all; median size {size:.2f} (at most 3); "
            f"on the release before, {sum(each[0] for each in reach)} of {len(reach)} apply, "
            f"and {sum(moved)} of the {len(moved)} whose function differs there",
            flush=True,
        )
        missed |= bool(wrong) or outcomes["exact"] < 0.95 * len(alike) or size > 3
    return missed


def long_function() -> bool:
    target = Target.parse(LONG)
    old, new = shelves("transformers", LONG_RELEASES)
    lines = find_functions(old, target)[0].text.count("\n")
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "trainer.py")).write_bytes(new.source(target.module).data)
        command = [sys.executable, "-m", "rewriter", "derive", LONG, f"{copy}:{target.qualname}"]
        command.append(f"--release=transformers=={LONG_RELEASES[0]}")
        times = []
        for _ in range(5):
            # A text that the cache has not seen.
            copy.write_text(f"{copy.read_text('utf-8')}# {random.random()}\n", "utf-8")
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            times.append(time.perf_counter() - started)
    print(f"{lines} lines: {statistics.median(times):.2f} s (at most 2), the whole command")
    return statistics.median(times) > 2


if __name__ == "__main__":
    sys.exit(long_function() | ("--time" not in sys.argv and pairs()))
