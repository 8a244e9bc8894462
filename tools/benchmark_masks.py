"""What a site rewritten by static-masks costs off the static path: eagerly, on the CPU.

    python3.11 tools/benchmark_masks.py

Each idiom runs on a million elements, stock and rewritten by turns, on one thread. The figure is
the median ratio within rounds of four runs, in CPU time. Exits with 1 if one is above the target.
"""

import statistics
import sys
import time
import timeit
from pathlib import Path
from typing import Any

import environments

TARGET = 1.1
ROUNDS = 9  # At least. A quick idiom gets more, since its times scatter more.


def store_in_dict(table: dict[str, int], key: str) -> None:
    table[key] = 0


def copy_in_dict(table: dict[str, int], key: str) -> None:
    table[key] = table[key]


def main() -> int:
    import torch

    sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
    from mask_idioms import IDIOMS, rewritten

    torch.set_num_threads(1)
    torch.manual_seed(0)
    x, y, chance = torch.rand(3, 1000, 1000)
    mask = chance < 0.5

    def seconds(function: Any) -> float:
        target = x.clone()
        start = time.thread_time()
        function(target, y, mask)
        return time.thread_time() - start

    worst = 0.0
    print(f"{'Idiom':28}{'Stock, ms':>10}{'Ratio':>8}")
    for stock in IDIOMS:
        static = rewritten(stock)
        rounds = []
        for _ in range(max(ROUNDS, min(100, int(0.05 / seconds(stock))))):
            # Successive allocations take turns in memory, so each gets an odd and an even one.
            a, b, c, d = map(seconds, (stock, static, static, stock))
            rounds.append(((a + d) / 2, (b + c) / 2))
        ratio = statistics.median(after / before for before, after in rounds)
        worst = max(worst, ratio)
        before = statistics.median(before for before, _ in rounds)
        print(f"{stock.__name__:28}{1000 * before:10.2f}{ratio:8.3f}")
    print(f"Worst ratio: {worst:.3f} (target: {TARGET})")
    for site in (store_in_dict, copy_in_dict):
        before, after = (
            min(
                timeit.repeat("f(t, 'a')", globals={"f": f, "t": {"a": 0}}, number=1000, repeat=200)
            )
            for f in (site, rewritten(site))
        )
        print(f"{site.__name__}: {1000 * (after - before):.2f} microseconds more")
    return int(worst > TARGET)


if __name__ == "__main__":
    environments.enter("torch")
    sys.exit(main())
