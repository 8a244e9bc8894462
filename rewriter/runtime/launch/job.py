"""What the launcher tells the processes of a job, and what each of them does with it."""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import NoReturn

from rewriter.errors import RewriteError
from rewriter.loading import specs
from rewriter.runtime.schedule import scheduler

_VARIABLE = "REWRITER_JOB"
_SITE = os.path.join(os.path.dirname(__file__), "site")


def environment(named: list[str], folders: list[str]) -> dict[str, str]:
    """The variables under which this process becomes the job. A job inside another adds to it."""
    outer = json.loads(os.environ.get(_VARIABLE, "{}"))
    job = {
        "transforms": [*outer.get("transforms", []), *named],
        "folders": [*outer.get("folders", []), *folders],
        "root": next(_lineage(), None),
    }
    paths = [_SITE, *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {_VARIABLE: json.dumps(job), "PYTHONPATH": os.pathsep.join(paths)}


def join() -> None:
    """Schedule the job's transforms in this process, which is just starting."""
    job = json.loads(os.environ.get(_VARIABLE, "{}"))
    root = job.get("root")

    def stop(error: RewriteError) -> None:
        _stop(f"rewriter: {error}", root)

    try:
        sys.path += (folder for folder in job.get("folders", []) if folder not in sys.path)
        scheduler.schedule(specs.load(job.get("transforms", [])), stop)
    except RewriteError as error:
        stop(error)
    except Exception:  # Python would print it and go on with stock code.
        _stop(traceback.format_exc(), root)


def _stop(message: str, root: list[int] | None) -> NoReturn:
    with suppress(Exception):
        print(message, file=sys.stderr, flush=True)
    with suppress(Exception):
        sys.stdout.flush()
    # A parent may ignore this exit, or replace its worker for ever, as a pool does.
    if root and root in list(_lineage())[1:]:
        with suppress(OSError):
            os.kill(root[0], signal.SIGTERM)
    os._exit(1)


def _lineage() -> Iterator[list[int]]:
    """The id and start time of this process and of each above it, where /proc tells them."""
    process = os.getpid()
    with suppress(OSError):
        while process:
            with open(f"/proc/{process}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
            yield [process, int(fields[19])]
            process = int(fields[1])
