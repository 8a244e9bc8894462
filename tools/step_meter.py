"""The peak memory and the time of a trainer's steps, each variant in a fresh process."""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any


class Steps:
    """The peak memory and the time of some steps. On a CPU, memory is the resident set's growth."""

    def __init__(self, device: str, what: str) -> None:
        import torch

        self.cuda = torch.cuda if device == "cuda" else None
        self.peaks: list[int] = []
        self.seconds: list[float] = []
        if what == "memory":
            # Without native bf16, oneDNN's matmul holds an fp32 copy of its output.
            torch.backends.mkldnn.enabled = "bf16" in Path("/proc/cpuinfo").read_text()

    def begin(self) -> None:
        if self.cuda:
            self.cuda.synchronize()
            self.cuda.reset_peak_memory_stats()
        else:
            Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
            self.resident = _status("VmRSS")
        self.started = time.perf_counter()

    def end(self) -> None:
        if self.cuda:
            self.cuda.synchronize()
        self.seconds.append(time.perf_counter() - self.started)
        if self.cuda:
            self.peaks.append(self.cuda.max_memory_allocated())
        else:
            self.peaks.append(_status("VmHWM") - self.resident)

    def figures(self) -> dict[str, float]:
        """The first step, which warms up, does not count for the time."""
        seconds = statistics.median(self.seconds[1:] or self.seconds)
        return {"MiB": max(self.peaks) / 2**20, "seconds": seconds}


def meter(device: str, what: str) -> Any:
    """A callback for `Trainer`, with the `figures` of its `Steps`."""
    import transformers

    steps = Steps(device, what)

    class Meter(transformers.TrainerCallback):
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            steps.begin()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            steps.end()

        def figures(self) -> dict[str, float]:
            return steps.figures()

    return Meter()


def in_fresh_process(python: object, script: str, what: str, *arguments: object) -> Any:
    """What the script prints last when it is given `--measure` with all the arguments."""
    # glibc keeps freed chunks unless told not to, which costs time.
    tuning = {"MALLOC_MMAP_THRESHOLD_": "65536"} if what == "memory" else {}
    done = subprocess.run(
        [str(python), script, "--measure", json.dumps([what, *arguments])],
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"} | tuning,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr or f"a measurement ended with status {done.returncode}")
    return json.loads(done.stdout.splitlines()[-1])


def _status(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) * 1024
