"""Two runs of the type checker ty on a case. Its alarms are the errors that the upgrade adds."""

import json
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from accuracy import alarms, scratch
from accuracy.alarms import Alarm
from accuracy.cases import Case
from accuracy.truth import Question, Side

# The rules that claim a break, and what each says no to. The others are about the types of values.
QUESTIONS = {
    "import-not-found": Question.EXISTS,
    "missing-module-member": Question.EXISTS,
    "missing-attribute": Question.EXISTS,
    "missing-union-attribute": Question.EXISTS,
    "missing-argument": Question.BINDS,
    "unknown-argument": Question.BINDS,
    "too-many-positional-arguments": Question.BINDS,
    "incompatible-method-override": Question.BINDS,
    "lost-keyword-for-regular-parameter": Question.BINDS,
    "invalid-explicit-override": Question.REACHED,
}


def file_of(case: Case) -> Path:
    return case.group.folder / "ty" / f"{case.name}.json"


def load(case: Case) -> list[Alarm]:
    """The added errors that claim a break. The file has the others too."""
    return [each for each in alarms.load(file_of(case)) if each.question]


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
    return [_alarm(row) for row in json.loads(run.stdout)]


def _alarm(row: dict[str, Any]) -> Alarm:
    rule, place = row["check_name"], row["location"]
    message = row["description"].removeprefix(f"{rule}: ")
    message = message.replace(f"{scratch.HOME}/packages/", "")[:200]  # No fixture has such a path.
    question = QUESTIONS.get(rule)
    if "is not defined on `None`" in message:
        question = None
    quoted = re.findall(r"`([\w.]+)`", message) or [""]
    name_comes_first = message.startswith(("Attribute ", "Unresolved attribute "))
    name = (quoted[0] if name_comes_first else quoted[-1]).rpartition(".")[2]
    line = place["positions"]["begin"]["line"]
    return Alarm(Side.NEWER, place["path"], line, rule, question, name, message, "")
