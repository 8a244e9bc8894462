"""What the launcher tells the processes of a job, and what each of them does with it."""

import base64
import functools
import hashlib
import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import rewriter.runtime.status  # noqa: F401  It speaks at exit.
from rewriter.errors import RewriteError
from rewriter.loading import configuration, specs
from rewriter.model import Transform
from rewriter.runtime.schedule import scheduler

# DeepSpeed forwards the variables that start with PYTHON, and writes them into a shell command.
_VARIABLE = "PYTHON_REWRITER_JOB"  # Says that there is a job, and which process is its first.
_PREFIX = f"{_VARIABLE}_"  # One of these for each list of transforms, so that two lists add up.
_SITE = os.path.join(os.path.dirname(__file__), "site")


class Job:
    """Transforms as arguments name them. Making one loads them, and raises if one is wrong."""

    def __init__(self, named: Sequence[str]) -> None:
        known = list(sys.path)
        named = [os.fspath(each) if isinstance(each, os.PathLike) else each for each in named]
        if wrong := [each for each in named if not isinstance(each, str)]:
            raise RewriteError(
                f"another process cannot be given {wrong[0]!r}: name it, as in 'patches.py:NAME'"
            )
        named = named or configuration.configured()
        if not named:
            raise RewriteError("name a transform, or list some in [tool.rewriter] apply")
        self.transforms: list[Transform] = specs.load(named)
        # The job's processes may start in other folders.
        self.named = [specs.from_folder(spec, os.getcwd()) for spec in named]
        modules = [s.partition(":")[0] for s in named if ":" in s and not specs.is_file(s)]
        added = [os.getcwd(), *sys.path[len(known) :], *map(_folder_of, modules)]
        self.folders = list(filter(None, added)) if modules else []

    def variables(self, warns: bool, root: list[int] | None) -> dict[str, str]:
        """A job inside another adds to it."""
        outer = _lists()
        own = {"transforms": self.named, "folders": self.folders, "warns": warns}
        name = _PREFIX + hashlib.sha256(json.dumps(own).encode()).hexdigest()[:12].upper()
        every = {name: own | {"depth": len(outer)}} | outer | {_VARIABLE: {"root": root}}
        packed = {key: base64.urlsafe_b64encode(json.dumps(every[key]).encode()) for key in every}
        return {key: value.decode().rstrip("=") for key, value in packed.items()}

    def as_command(self) -> dict[str, str]:
        """The variables under which this process becomes the job."""
        paths = os.pathsep.join([_SITE, *filter(None, [os.environ.get("PYTHONPATH")])])
        return os.environ | self.variables(False, next(_lineage(), None)) | {"PYTHONPATH": paths}


def for_children(named: Sequence[str], warns: bool) -> dict[str, str]:
    known = list(sys.path)
    sys.path.append(os.getcwd())  # As under the command.
    try:
        return Job(named).variables(warns, root=None)
    finally:
        sys.path[:] = known


@functools.cache
def join() -> None:
    """Schedule the job's transforms in this process, which is just starting."""
    job: dict[str, Any] = {}

    def stop(error: RewriteError) -> None:
        _stop(f"rewriter: {error}", job.get("root"))

    try:
        job |= _read(_VARIABLE)
        lists = sorted(_lists().values(), key=lambda each: each["depth"])
        folders = dict.fromkeys(folder for each in lists for folder in each["folders"])
        sys.path += (folder for folder in folders if folder not in sys.path)
        every = specs.load(spec for each in lists for spec in each["transforms"])
        strict = specs.load(
            spec for each in lists if not each["warns"] for spec in each["transforms"]
        )
        scheduler.schedule([scheduler.Entry(each, each not in strict, stop) for each in every])
    except RewriteError as error:
        stop(error)
    except Exception:  # Python would print it and go on with stock code.
        _stop(traceback.format_exc(), job.get("root"))


def _lists() -> dict[str, Any]:
    return {name: _read(name) for name in sorted(os.environ) if name.startswith(_PREFIX)}


def _read(name: str) -> dict[str, Any]:
    try:
        text = base64.urlsafe_b64decode(os.environ.get(name, "") + "==")
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        raise RewriteError(f"the variable {name} has been damaged on its way here") from None


def _folder_of(module: str) -> str | None:
    """Where a loaded module was found, unless that is where any installed package is."""
    top = sys.modules[module.partition(".")[0]]
    place = next(iter(getattr(top, "__path__", ())), None) or getattr(top, "__file__", None) or ""
    folder = os.path.dirname(place)
    return None if os.path.basename(folder) in ("site-packages", "dist-packages") else folder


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
