"""`rewriter audit` of axolotl 0.21.0: time and memory, with history, and at ten times the size."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import environments

PROJECT, RELEASE = "axolotl==0.21.0", "--release=transformers==5.27.1"
HISTORY, RELEASES = "--history=transformers>=5.20,<=5.27.1", 15  # Before the one that is judged.
COPIES = 10


def main() -> int:
    python = environments.ensure("base")
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        variables = environments.variables("base") | {"REWRITER_CACHE_DIR": str(cache)}

        def audit(*arguments: str, cold: bool = False) -> tuple[float, float]:
            """Seconds, and the MiB of its largest process."""
            if cold:
                shutil.rmtree(cache / "code")
            started = time.perf_counter()
            command = [python, "-m", "rewriter", "audit", RELEASE, *arguments]
            quiet = subprocess.DEVNULL
            child = subprocess.Popen(command, env=variables, stdout=quiet, stderr=quiet)
            _, status, usage = os.wait4(child.pid, 0)
            assert os.waitstatus_to_exitcode(status) == 1, "it found no dead patch"
            return time.perf_counter() - started, usage.ru_maxrss / 1024

        audit(PROJECT, HISTORY)  # Fetches the wheels.
        for path in (cache / "releases").glob("*.whl"):
            with zipfile.ZipFile(path) as wheel:
                for copy in range(COPIES) if "axolotl/__init__.py" in wheel.namelist() else ():
                    for name in (each for each in wheel.namelist() if each.endswith(".py")):
                        # Under its own name, so that no copy shares another's work.
                        own = f"axolotl{copy}"
                        place = Path(folder, "large", name.replace("axolotl", own))
                        place.parent.mkdir(parents=True, exist_ok=True)
                        text = wheel.read(name).replace(b"axolotl", own.encode())
                        place.write_bytes(text + f"\n# {own}\n".encode())
        missed = False
        for title, cold in (("Only the wheels cached", True), ("Run again", False)):
            seconds, memory = audit(PROJECT, cold=cold)
            each = (audit(PROJECT, HISTORY, cold=cold)[0] - seconds) / RELEASES
            if not cold:
                audit(f"{folder}/large")
            large = audit(f"{folder}/large", cold=cold)
            growth = large[0] / seconds, large[1] / memory
            print(
                f"{title}: {seconds:.1f} s (at most 5), {memory:.0f} MiB (at most 500), "
                f"{each:.2f} s a release of history (at most 0.2); {COPIES} times the size takes "
                f"{growth[0]:.1f} times the time and {growth[1]:.1f} times the memory (at most 12)",
                flush=True,
            )
            missed |= seconds > 5 or memory > 500 or each > 0.2 or max(growth) > 12
            if cold:
                audit(PROJECT, HISTORY)
    return missed


if __name__ == "__main__":
    sys.exit(main())
