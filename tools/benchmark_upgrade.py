"""`rewriter upgrade` of axolotl right after its audit, beside that audit with only wheels cached.

The upgrade is a dry run, which does all that `--write` does but the writing.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmark_audit import COPIES, Bench, Cost, grows_within_bounds, is_within, median, show

MOST_OF_AUDIT = 1.0


def audit_and_upgrade(bench: Bench, project: Path) -> tuple[Cost, Cost]:
    return bench.cold_audit(project), bench.rewriter("upgrade", project)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        rounds = [audit_and_upgrade(bench, bench.project) for _ in range(options.rounds)]
        audit, upgrade = map(median, zip(*rounds, strict=True))
        show("The audit, with only the wheels cached", audit)
        show("The upgrade after it", upgrade)
        share = upgrade.seconds / audit.seconds
        met = [is_within("time, as a multiple of the audit's", share, MOST_OF_AUDIT)]
        _, large = audit_and_upgrade(bench, bench.enlarged_project())
        show(f"The upgrade at {COPIES} times the size", large)
        met.append(grows_within_bounds(upgrade, large))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
