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


# The packages that stand between a user's line and a warning: ours, and those that load modules.
_GO_BETWEENS = frozenset({"rewriter", "importlib", "pkgutil", "runpy", "zipimport"})


def warn(message: str) -> None:
    """Issues a `RewriteWarning`, attributed to the user's line that has led to it."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and (_is_bootstrap(frame) or _package_of(frame) in _GO_BETWEENS):
        if not _is_bootstrap(frame):
            level += 1
        frame = frame.f_back
    warnings.warn(message, RewriteWarning, stacklevel=level)


def _is_bootstrap(frame: FrameType) -> bool:
    """Whether a frame is of the core of the import system, which `stacklevel` does not count."""
    filename = frame.f_code.co_filename
    return "importlib" in filename and "_bootstrap" in filename


def _package_of(frame: FrameType) -> str:
    module: str = frame.f_globals.get("__name__", "")
    return module.partition(".")[0]
