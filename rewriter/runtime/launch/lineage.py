"""This process and those above it, as Linux's /proc tells them. Elsewhere none is known."""

import os
from collections.abc import Iterator
from contextlib import suppress

from rewriter.model import Value

# Places in /proc/PID/stat, counted from the field after the command's name. See proc_pid_stat(5).
_PARENT_FIELD = 1
_START_TIME_FIELD = 19


class Process(Value):
    id: int
    start_time: int  # An id is used again once its process has ended.


def this_process() -> Process | None:
    return next(_upwards(), None)


def is_ancestor(process: Process) -> bool:
    """Whether a process is this one's parent, or further above it."""
    return process.id != os.getpid() and process in _upwards()


def _upwards() -> Iterator[Process]:
    """This process, its parent, and so on, as far as /proc shows them."""
    process_id = os.getpid()
    with suppress(OSError):
        while process_id != 0:  # The topmost process has 0 as its parent.
            with open(f"/proc/{process_id}/stat", "rb") as file:
                # The name stands in parentheses, and may itself hold spaces and parentheses.
                fields = file.read().rpartition(b")")[2].split()
            yield Process(process_id, int(fields[_START_TIME_FIELD]))
            process_id = int(fields[_PARENT_FIELD])
