"""tools/jobs.toml leaves no test out."""

import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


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
