"""tools/jobs.toml leaves no test out."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SEEDED = "tests/toolkit/locate/test_hierarchies.py::test_methods_are_found_where_python_finds_them"


@pytest.fixture
def jobs(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    return importlib.import_module("jobs")


def files_that_no_job_runs(jobs, folder, selected):
    missed = []
    for file in sorted((ROOT / folder).rglob("test_*.py")):
        path = file.relative_to(ROOT).as_posix()
        naming = [job for job in selected if jobs.is_within(path, job.tests)]
        if all(jobs.is_within(path, job.left_to_others) for job in naming):
            missed.append(path)
    return missed


def test_every_test_file_runs_in_some_job(jobs):
    assert files_that_no_job_runs(jobs, "tests", jobs.JOBS) == []


def test_the_quick_jobs_run_all_the_toolkits_tests(jobs):
    quick = [job for job in jobs.JOBS if job.quick]
    assert files_that_no_job_runs(jobs, "tests/toolkit", quick) == []


def test_every_path_that_a_job_names_exists(jobs):
    named = {path for job in jobs.JOBS for path in job.tests}
    assert [path for path in sorted(named) if not (ROOT / path).exists()] == []


def test_every_test_that_a_job_samples_exists(jobs):
    for job in jobs.JOBS:
        for prefix in job.sample:
            path, _, test = prefix.partition("::")
            assert jobs.is_within(path, job.tests), prefix
            assert f"def {test.partition('[')[0]}" in (ROOT / path).read_text("utf-8"), prefix


def test_what_one_job_leaves_out_runs_whole_in_another(jobs):
    left_out = {prefix for job in jobs.JOBS for prefix, size in job.sample.items() if size == 0}
    for prefix in left_out:
        path = prefix.partition("::")[0]
        unsampled = [job for job in jobs.JOBS if not any(path in named for named in job.sample)]
        assert any(jobs.is_within(path, job.tests) for job in unsampled), prefix


def test_a_sample_is_seeded_and_whole_undoes_it():
    def collected(*options):
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q", SEEDED, *options]
        printed = subprocess.check_output([*command, "-p", "no:cacheprovider"], cwd=ROOT, text=True)
        return [line for line in printed.splitlines() if line.startswith(SEEDED)]

    option = f"--sample={SEEDED}=3"
    sample, whole = collected(option), collected(option, "--whole")
    assert len(sample) == 3 < len(whole)
    assert collected(option) == sample
