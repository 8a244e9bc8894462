"""The environment variables that carry a job's transforms to each of its processes.

DeepSpeed forwards the variables that start with PYTHON, and writes them into a shell command. So
ours start that way, and each holds JSON in base64, which needs no quoting.
"""

import base64
import hashlib
import json
import os
from typing import Any, NotRequired, TypedDict

from rewriter.errors import RewriteError
from rewriter.runtime.launch.lineage import Process

_JOB = "PYTHON_REWRITER_JOB"  # Says that there is a job, and which process is its first.
_LIST_PREFIX = f"{_JOB}_"  # One of these for each list of transforms, so that two lists add up.
_DIGEST_LENGTH = 12


class TransformList(TypedDict):
    """What one `rewriter run` or `child_environment` has asked for."""

    transforms: list[str]  # As a command's arguments name them.
    folders: list[str]  # What has to be on `sys.path` to load them.
    warns: bool  # Whether drift is only warned of.
    depth: int  # How many lists the job had before this one.
    # Only under `--strict`: the launcher's working directory, in which a library may lie.
    strict_from: NotRequired[str]


def encode(
    transforms: list[str], folders: list[str], warns: bool, root: Process | None, strict: bool
) -> dict[str, str]:
    """The variables for a job with these transforms, and with those of any job around it.

    `TransformList` explains the first three arguments. `root` is the job's first process, if it has
    one that a failure is to end. With `strict`, being out of range or unavailable is a failure.
    Before they are encoded, the variables look like this:

        PYTHON_REWRITER_JOB               {"root": [4321, 99]}
        PYTHON_REWRITER_JOB_1A2B3C4D5E6F  {"transforms": ["fix"], ..., "depth": 0}
    """
    new_list = {"transforms": transforms, "folders": folders, "warns": warns}
    if strict:
        new_list["strict_from"] = os.getcwd()
    outer_lists = _lists_by_variable()
    contents: dict[str, object] = dict(outer_lists)
    # If a job around this one has the same list, that stays, with its depth.
    contents.setdefault(_variable_for(new_list), new_list | {"depth": len(outer_lists)})
    contents[_JOB] = {"root": [root.id, root.start_time] if root else None}
    return {name: _encoded(content) for name, content in contents.items()}


def _variable_for(transform_list: object) -> str:
    """The name of a list's variable. It has a hash of the list, so equal lists share a variable."""
    digest = hashlib.sha256(json.dumps(transform_list).encode()).hexdigest()
    return _LIST_PREFIX + digest[:_DIGEST_LENGTH].upper()


def transform_lists() -> list[TransformList]:
    """The lists of the job that this process is in, the outermost first."""
    return sorted(_lists_by_variable().values(), key=lambda listed: listed["depth"])


def root_process() -> Process | None:
    """The process that `rewriter run` became, if the job was started that way."""
    root = _read(_JOB).get("root")
    return Process(*root) if root else None


def _lists_by_variable() -> dict[str, TransformList]:
    return {name: _read(name) for name in sorted(os.environ) if name.startswith(_LIST_PREFIX)}


def _encoded(content: object) -> str:
    """The content as JSON in base64. The padding is cut off, since "=" may need quoting."""
    return base64.urlsafe_b64encode(json.dumps(content).encode()).decode().rstrip("=")


def _read(variable: str) -> Any:
    """The dict in a variable, which is empty if the variable is not set."""
    try:
        # `_encoded` has cut the padding off. The decoder needs it, and ignores any excess.
        text = base64.urlsafe_b64decode(os.environ.get(variable, "") + "==")
        return dict(json.loads(text or "{}"))
    except (ValueError, TypeError):
        raise RewriteError(f"the variable {variable} has been damaged on its way here") from None
