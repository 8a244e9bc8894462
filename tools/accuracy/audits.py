"""Runs of `rewriter audit` on a case."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import environments
from accuracy import alarms, mutations, scratch
from accuracy.alarms import Alarm
from accuracy.cases import Case, Group
from accuracy.truth import Question, Side, Truth

STALE = "stale-copy"
# What each verdict says no to. Running cannot tell a stale copy, or find a patch's anchor.
QUESTIONS = {
    "target-missing": Question.EXISTS,
    "anchor-missing": None,
    "signature": Question.BINDS,
    "blocked": Question.INSTALLS,
    "unreached": Question.REACHED,
    STALE: None,
}


def file_of(case: Case) -> Path:
    """Where the alarms are kept. Those of the held-out half are evidence, and are committed."""
    if case.group is Group.HELD_OUT:
        return case.group.folder / "audit" / f"{case.name}.json"
    return environments.HOME / "alarms" / case.group / f"{case.name}.json"


def record(case: Case, truth: Truth, environment: str) -> None:
    """Audit the project on the baseline and on the newer release, and keep the alarms."""
    baselines = [f"--baseline={pin}" for pin in case.baselines]
    if case.group is Group.MUTATIONS:
        with tempfile.TemporaryDirectory() as folder:
            packages = scratch.make_venv(Path(folder))
            mutations.copy_library(case, truth.mutations, packages)
            found = _run(case, Side.NEWER, [f"--python={folder}", *baselines], environment)
    else:
        older = [f"--release={pin}" for pin in case.baselines]
        newer = [f"--release={pin}" for pin in case.releases]
        if case.group is not Group.AXOLOTL:  # There, the audit has to find them by itself.
            newer += baselines
        found = _run(case, Side.BASELINE, older, environment)
        found += _run(case, Side.NEWER, newer, environment)
    alarms.save(file_of(case), found)


def _run(case: Case, side: Side, options: list[str], environment: str) -> list[Alarm]:
    python = environments.ensure(environment)
    command = [python, "-m", "rewriter", "audit", case.project, *options, "--format=json"]
    variables = environments.variables(environment)
    run = subprocess.run(command, env=variables, capture_output=True, text=True)
    if not run.stdout:
        # It then has raised no alarm, and each break of the case counts as missed.
        print(f"failed: {case.name} {side}: {run.stderr.strip()[-400:]}", file=sys.stderr)
        return []
    return [_alarm(side, row) for row in json.loads(run.stdout) if row["verdict"] in QUESTIONS]


def _alarm(side: Side, row: dict[str, Any]) -> Alarm:
    verdict, target = row["verdict"], row["target"]
    question = QUESTIONS[verdict]
    name = re.split(r"[:.]", target.removesuffix(".__init__"))[-1]
    reason = target
    if question:  # The other reasons quote source, which no fixture may hold.
        reason += f": {row['reason']}"
    cause = row.get("cause") or target
    return Alarm(side, row["path"], row["line"], verdict, question, name, cause, reason)
