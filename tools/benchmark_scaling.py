"""How time and memory grow from 500 lines of a function to 5,000, and how soon limits refuse.

    python3.11 tools/benchmark_scaling.py

Time is the least processor time of three runs without a cache; memory is tracemalloc's peak. Both
count the rewrite and its diff.
"""

import gc
import importlib
import itertools
import os
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

import environments

environments.enter("base")

from rewriter import RewriteError, delete, insert_after, plan, replace, rewrite  # noqa: E402

RUNS = ", ".join(f"$$$R{number}" for number in range(6))
EDITS = {
    "one expression": replace("g(0, $X)", "g(1, $X)"),
    "every call": replace("g($$$A)", "h(x, $$$A)", count="all", bind={"h": max}),
    "an insertion at every call": insert_after("$V = g($$$_)", "assert $V\nx += 1", count="all"),
    "a deletion of every call": delete("$_ = g($$$_)", count="all"),
    "a block around the whole": replace(
        "x = 0\n$$$B\nreturn $R", "with g:\n    $$$B\n    return $R"
    ),
    "drift": replace("v = g(1, 2, 3)", "pass"),
}
PAST_LIMITS = {
    "a pattern of 1 MB": lambda: replace("a + " * 250_000 + "a", "a"),
    "runs that are used twice": lambda: replace(f"[{RUNS}, {RUNS}, 0]", "0"),
    "output that doubles 40 times": lambda: replace("g($X)", "[$X, $X]", count="all"),
}
_numbers = itertools.count()


def function(folder: Path, body: str) -> Any:
    name = f"generated{next(_numbers)}"
    (folder / f"{name}.py").write_text(f"g = max\ndef f(x):\n    x = 0\n{body}    return x\n")
    os.environ["REWRITER_CACHE_DIR"] = str(folder / f"cache-{name}")
    importlib.invalidate_caches()
    return importlib.import_module(name).f


def measure(folder: Path, lines: int, edit: object, meter: Callable[[], float]) -> float:
    line = "    v{0} = g({0}, x)\n    x += {1}\n"
    subject = function(folder, "".join(line.format(n, next(_numbers)) for n in range(lines // 2)))
    gc.collect()
    tracemalloc.reset_peak()
    before = meter()
    report = plan(subject, edit) if edit is EDITS["drift"] else rewrite(subject, edit)
    assert report.diff or report.outcome == "drifted"
    used = meter() - before
    report.undo()
    return used


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sys.path.append(name)
        print(f"{'':28}{'500':>9}{'5,000':>12}  time  memory (at most 15)")
        for title, edit in EDITS.items():
            measure(folder, 10, edit, time.process_time)  # Pays for the imports.
            small, large = (
                min(measure(folder, lines, edit, time.process_time) for _ in range(3))
                for lines in (500, 5000)
            )
            tracemalloc.start()
            least, most = (
                measure(folder, lines, edit, lambda: tracemalloc.get_traced_memory()[1])
                for lines in (500, 5000)
            )
            tracemalloc.stop()
            times = f"{small * 1000:6.0f} ms {large * 1000:8.0f} ms"
            print(f"{title:28}{times} {large / small:5.1f} {most / least:7.1f}")
        for title, make in PAST_LIMITS.items():
            subject = function(folder, f"    x = {list(range(200))}, {'g(' * 40}0{')' * 40}\n")
            started = time.process_time()
            try:
                plan(subject, make())
            except RewriteError:
                print(f"{title}: refused in {time.process_time() - started:.2f} s (at most 1)")
            else:
                sys.exit(f"{title}: not refused")


if __name__ == "__main__":
    main()
