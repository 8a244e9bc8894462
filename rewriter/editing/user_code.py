"""The error for an exception from a user's transformer or template function."""

import sys
import traceback
from types import FrameType

from rewriter.errors import EditError

# The packages whose frames in a traceback are not the user's code.
_MACHINERY = {"rewriter", "libcst", *sys.stdlib_module_names}


def error_for(raised: BaseException, headline: str, function: str) -> EditError:
    """The error to raise when the user's code has raised while it edited `function`.

    Its message is `headline` with the place added: "Fix raised KeyError: 1 (in f, at fix.py:7)".
    """
    place = f"in {function}"
    if line := _line_to_blame(raised):
        place += f", at {line}"
    error = EditError(f"{headline} ({place})")
    error.summary = f"an edit raised {type(raised).__name__}"
    if not isinstance(raised, Exception):  # `sys.exit()` must still end a program that rewrites.
        error.passed_on = raised
    return error


def _line_to_blame(raised: BaseException) -> str | None:
    """The user's line that has led to an exception, as "fix.py:7".

    That is the innermost frame in the first file of the user's that was called. Without such a
    file, as when libcst rejects a node that the user has returned, it is the innermost frame of
    all. None if the exception arose in the very call of the user's function.
    """
    _catching_frame, *called = traceback.walk_tb(raised.__traceback__)
    if not called:
        return None
    users_files = [_file_of(frame) for frame, _ in called if _is_the_users(frame)]
    if users_files:
        called = [(frame, line) for frame, line in called if _file_of(frame) == users_files[0]]
    frame, line = called[-1]
    return f"{_file_of(frame)}:{line}"


def _file_of(frame: FrameType) -> str:
    return frame.f_code.co_filename


def _is_the_users(frame: FrameType) -> bool:
    package, _, _ = str(frame.f_globals.get("__name__")).partition(".")
    return package not in _MACHINERY
