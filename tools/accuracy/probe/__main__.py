"""Import a project, try each of its uses of a library, call its patchers, and write a report."""

import gc
import json
import os
import sys
import warnings
from pathlib import Path

from accuracy.probe import sandbox
from accuracy.probe.changes import Changes
from accuracy.probe.files import Library, Project
from accuracy.probe.runner import Runner
from accuracy.probe.survey import Survey


def main() -> None:
    order = json.loads(sys.argv.pop())
    sandbox.enter()
    sys.path += order["path"]  # After the standard library, as installed packages are.
    gc.disable()  # Nearly all that is made here stays in use, so collecting only costs time.
    warnings.simplefilter("ignore")
    project = Project(Path(order["project"]), order["skip"])
    library = Library([Path(folder) for folder in order["libraries"]])
    changes = Changes(project, library)
    runner = Runner(project, library, changes)
    exec(order["setup"], {})
    runner.import_all()

    # Uses come before the patchers: a patch that sets a removed name would hide its loss.
    survey = Survey(project, library, changes)
    survey.try_uses()
    runner.call_patchers(order["patchers"], order["calls"])
    survey.try_patches()
    Path(order["report"]).write_text(survey.report(runner.raised, runner.called).to_json())
    os._exit(0)  # The project's threads and exit handlers have nothing to add.


main()
