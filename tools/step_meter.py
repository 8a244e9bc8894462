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


def meter(device: str, what: str) -> Any:
    """A callback for `Trainer`. On a CPU, memory is the growth of the resident set in a step."""
    import torch
    import transformers

    on_cuda = device == "cuda"
    if what == "memory":
        # Without native bf16, oneDNN's matmul holds an fp32 copy of its output.
        torch.backends.mkldnn.enabled = "bf16" in Path("/proc/cpuinfo").read_text()
    peaks, seconds = [], []

    class Meter(transformers.TrainerCallback):
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            if on_cuda:
                torch.cuda.synchronize()
                torch.cuda.reset_peak_memory_stats()
            else:
                Path("/proc/self/clear_refs").write_text("5")  # Resets VmHWM.
                self.resident = _status("VmRSS")
            self.started = time.perf_counter()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            if on_cuda:
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - self.started)
            peaks.append(
                torch.cuda.max_memory_allocated() if on_cuda else _status("VmHWM") - self.resident
            )

        def figures(self) -> dict[str, float]:
            """The first step, which warms up, does not count for the time."""
            return {"MiB": max(peaks) / 2**20, "seconds": statistics.median(seconds[1:] or seconds)}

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
