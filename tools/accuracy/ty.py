"""Two runs of the type checker ty on a case. Its alarms are the errors that the upgrade adds."""

import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from accuracy import alarms, scratch
from accuracy.alarms import Alarm
from accuracy.cases import Case
from accuracy.truth import Question, Side

# What each rule says no to.
QUESTIONS = {
    "unresolved-import": Question.EXISTS,
    "unresolved-attribute": Question.EXISTS,
    "missing-argument": Question.BINDS,
    "unknown-argument": Question.BINDS,
    "too-many-positional-arguments": Question.BINDS,
    "invalid-method-override": Question.BINDS,
}


def file_of(case: Case) -> Path:
    return case.group.folder / "ty" / f"{case.name}.json"


def record(case: Case, old: scratch.Environment, new: scratch.Environment) -> None:
    # A message names types, which an upgrade may respell. So only the place and the rule count.
    known = Counter((each.path, each.line, each.verdict) for each in _check(old))
    added = []
    for each in _check(new):
        key = (each.path, each.line, each.verdict)
        known[key] -= 1
        if known[key] < 0:
            added.append(each)
    alarms.save(file_of(case), added)


def _check(environment: scratch.Environment) -> list[Alarm]:
    with tempfile.TemporaryDirectory() as folder:
        others = [each for each in environment.path if each != environment.project]
        packages = scratch.make_venv(Path(folder))
        (packages / "case.pth").write_text("\n".join(map(str, others)))
        settings = Path(folder, "ty.toml")
        settings.write_text(f'[environment]\nroot = ["{environment.project}"]\n')
        command = [scratch.tool("ty"), "check", f"--python={folder}", f"--config-file={settings}"]
        command += ["--output-format=gitlab", "--no-respect-ignore-files", "--exit-zero", "."]
        run = subprocess.run(command, cwd=environment.project, capture_output=True, check=True)
    found = []
    for row in json.loads(run.stdout):
        rule, path = row["check_name"], row["location"]["path"]
        line = row["location"]["positions"]["begin"]["line"]
        message = row["description"].removeprefix(f"{rule}: ")[:200]
        quoted = re.findall(r"`([\w.]+)`", message)
        name = quoted[-1].rpartition(".")[2] if quoted else ""
        found.append(
            Alarm(Side.NEWER, path, line, rule, QUESTIONS.get(rule), name, message, message)
        )
    return found
