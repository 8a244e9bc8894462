"""The jobs of jobs.toml, and running a command in a pinned environment."""

import os
import subprocess
import tempfile
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import environments

PYTEST = ["pytest", "-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider"]
OWN_PACKAGES = ["rewriter", "pytest_rewriter", "transforms"]
# Benchmarks run without these.
FASTER = {
    "TESTS_COLLECT_RARELY": "1",  # See rare_collections.py.
    # A test runs each XLA graph a few times, and would spend half of its time optimizing it.
    "XLA_FLAGS": "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1",
}


@dataclass(frozen=True)
class Job:
    """One run of pytest. jobs.toml explains the fields."""

    environment: str
    tests: list[str]
    seconds: int
    quick: bool = False
    sample: dict[str, int] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return f"{self.environment}: {' '.join(self.tests)}"

    @property
    def left_to_others(self) -> list[str]:
        """What lies in this job's folders, and is named by another job of its environment."""
        others = [job for job in JOBS if job.environment == self.environment and job is not self]
        named = [path for job in others for path in job.tests]
        return [path for path in named if is_within(path, self.tests)]


@dataclass(frozen=True)
class Finished:
    """How a command went. `cpu_seconds` includes its child processes."""

    title: str
    passed: bool
    output: str
    seconds: float
    cpu_seconds: float


def _read_jobs() -> list[Job]:
    tables = tomllib.loads((environments.ROOT / "tools/jobs.toml").read_text("utf-8"))
    return [Job(**table) for table in tables["job"]]


JOBS = _read_jobs()


def is_within(path: str, folders: list[str]) -> bool:
    return any(PurePosixPath(path).is_relative_to(folder) for folder in folders)


def run_job(job: Job, pytest_options: list[str]) -> Finished:
    # Tests start many processes that may write no bytecode, and each would compile the toolkit.
    run_module(job.environment, ["compileall", "-q", *OWN_PACKAGES], title="compileall")
    ignored = [f"--ignore={path}" for path in job.left_to_others]
    sampled = [f"--sample={tests}={size}" for tests, size in job.sample.items()]
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--basetemp={folder}", *ignored, *sampled, *pytest_options]
        arguments = [*PYTEST, *job.tests, *options]
        return run_module(job.environment, arguments, title=job.title)


def run_module(environment: str, arguments: list[str], *, title: str) -> Finished:
    """Run `python -m ARGUMENTS` in an environment, which is made first if need be."""
    python = environments.ensure(environment)
    started = time.monotonic()
    with subprocess.Popen(
        [python, "-m", *arguments],
        cwd=environments.ROOT,
        env=environments.variables(environment) | FASTER,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        output = process.stdout.read()
        # Unlike `process.wait`, this tells how much CPU time the process has used.
        _, status, usage = os.wait4(process.pid, 0)
    return Finished(
        title=title,
        passed=status == 0,
        output=output,
        seconds=time.monotonic() - started,
        cpu_seconds=usage.ru_utime + usage.ru_stime,
    )
