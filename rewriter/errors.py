"""What rewriter raises and warns of."""

import sys
import warnings
from types import FrameType


class RewriteError(Exception):
    """The base of every error that rewriter raises."""

    # The names of the transforms that did not fit. The installer sets it on the error it raises.
    transforms: frozenset[str] = frozenset()


class DriftError(RewriteError):
    """A change does not fit the code that it was given."""


class NewerSyntaxError(DriftError):
    """A library's file is written for a later Python, so this one cannot parse it."""


class EditError(RewriteError):
    """An edit broke down on the code that it met, as when a user's transformer raises.

    It may work on other code. So `check`, `diff` and golden tests report it as a drift, and go on.
    """

    summary = "an edit broke down"  # What happened, in a few words that name no place.
    # The exception from the user's code, if `rewrite` is to raise that in place of this error.
    passed_on: BaseException | None = None


class ForeignError(RewriteError):
    """The running code is not what its source compiles to."""


class UnreadyError(Exception):
    """A transform failed while a module was half imported, and is to be tried again later.

    The argument is the transform's name. Users never see this error.
    """


class RewriteWarning(UserWarning):
    """Something that was asked for is not in force."""


def warn(message: str) -> None:
    """Issues a `RewriteWarning`, attributed to the nearest calling line outside rewriter."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and _is_in_rewriter(frame):
        frame = frame.f_back
        level += 1
    warnings.warn(message, RewriteWarning, stacklevel=level)


def _is_in_rewriter(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    return module == "rewriter" or module.startswith("rewriter.")
