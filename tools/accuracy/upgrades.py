"""Runs `rewriter upgrade --write` on a case, and then the upgraded project on the newer release."""

import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Self

import environments
from accuracy import scratch
from accuracy.cases import Case, Group
from accuracy.comparison import compare
from accuracy.line_map import LineMap, overlap
from accuracy.probe.observations import Observation, Outcome, Report, Span
from accuracy.truth import Side, Truth, write_json


class After(StrEnum):
    """What running shows of a statement on the newer release, once the project is upgraded."""

    WORKS = "works"
    FAILS = "fails"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Statement:
    """It goes by its line in the original project."""

    path: str
    line: int
    after: After
    about: str = ""  # The cause of a break, or the verdict that upgrade has mended.


@dataclass(frozen=True)
class Upgrade:
    breaks: list[Statement]  # Those of the case's truth.
    mended: list[Statement]  # Those that upgrade says it has mended.
    spoiled: list[Statement]  # They fail now, and did not before the upgrade.

    def save(self, case: Case) -> None:
        write_json(file_of(case), asdict(self))

    @classmethod
    def load(cls, case: Case) -> Self:
        data = json.loads(file_of(case).read_text("utf-8"))
        return cls(**{name: [Statement(**row) for row in rows] for name, rows in data.items()})


def file_of(case: Case) -> Path:
    """Where a run is kept. Those of the held-out half are evidence, and are committed."""
    if case.group is Group.HELD_OUT:
        return case.group.folder / "upgrade" / f"{case.name}.json"
    return environments.HOME / "upgrades" / case.group / f"{case.name}.json"


def record(case: Case) -> None:
    truth = Truth.load(case)
    old, new = (scratch.build(case, truth.pins[side]) for side in Side)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "project")
        shutil.copytree(old.project, copy, ignore=shutil.ignore_patterns("__pycache__"))
        rows = _upgrade(case, copy)
        lines = LineMap(old.project, copy)
        state = State(truth)
        if lines.changed_files:
            path = [copy if each == new.project else each for each in new.path]
            report = scratch.probe(case, replace(new, project=copy, path=path))
            state = state_after(case, truth, scratch.probe(case, old), report, lines)
    before = State(truth)
    mended = [row for row in rows if row["action"] == "mended"]
    Upgrade(
        breaks=[state.of(each.span, each.cause) for each in truth.breaks],
        mended=[state.of(Span(r["path"], r["line"], r["line"]), r["verdict"]) for r in mended],
        spoiled=[state.of(span) for span in state.failing if not before.fails_at(span)],
    ).save(case)


def _upgrade(case: Case, project: Path) -> list[dict]:
    options = [f"--release={pin}" for pin in case.releases]
    options += [f"--baseline={pin}" for pin in case.baselines]
    command = [environments.ensure("base"), "-m", "rewriter", "upgrade", project, *options]
    run = subprocess.run(
        [*command, "--write", "--format=json"],
        env=environments.variables("base"),
        capture_output=True,
        text=True,
    )
    if not run.stdout:  # It then has mended nothing.
        print(f"failed: {case.name}: {run.stderr.strip()[-400:]}", file=sys.stderr)
        return []
    return json.loads(run.stdout)


class State:
    """Which statements fail on the newer release, and which were seen to work."""

    def __init__(self, truth: Truth, more_failing: tuple[Span, ...] = ()) -> None:
        failures = [*truth.breaks, *truth.others[Side.NEWER]]
        self.failing = list(dict.fromkeys([*(each.span for each in failures), *more_failing]))
        self._fine = {answer.span for answer in truth.fine[Side.NEWER]}

    def fails_at(self, span: Span) -> bool:
        return any(overlap(span, each) for each in self.failing)

    def of(self, span: Span, about: str = "") -> Statement:
        after = After.NOT_RUN
        if self.fails_at(span):
            after = After.FAILS
        elif any(overlap(span, each) for each in self._fine):
            after = After.WORKS
        return Statement(span.path, span.first, after, about)


def state_after(
    case: Case, truth: Truth, baseline: Report, upgraded: Report, lines: LineMap
) -> State:
    """Compares the upgraded project on the newer release with the original on the baseline."""
    unmatched: dict[tuple[str, str, str], list[Observation]] = {}
    for each in baseline.observations:
        unmatched.setdefault((each.span.path, each.kind, each.name), []).append(each)
    observations, new_and_failing = [], []
    for seen in upgraded.observations:
        if seen.span.path not in lines.changed_files:
            observations.append(seen)
            continue
        span = lines.back(seen.span)
        namesakes = unmatched.get((span.path, seen.kind, seen.name), [])
        partner = next((each for each in namesakes if overlap(each.span, span)), None)
        if partner is not None:
            namesakes.remove(partner)
            observations.append(replace(seen, key=partner.key, span=partner.span))
            continue
        observations.append(replace(seen, key=f"upgraded:{seen.key}", span=span))
        is_guarded = seen.caught or seen.checked
        if seen.outcome is Outcome.FAILS and seen.kind != "override" and not is_guarded:
            new_and_failing.append(span)
    raised = [replace(each, span=lines.back(each.span)) for each in upgraded.raised]
    report = replace(upgraded, observations=observations, raised=raised)
    return State(compare(case, truth.pins, baseline, report), tuple(new_and_failing))
