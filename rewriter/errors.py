"""What rewriter raises and warns of."""

import sys
import warnings
from types import FrameType


class RewriteError(Exception):
    """The base of every error that rewriter raises."""

    transforms: frozenset[str] = frozenset()  # The names of those that did not fit.


class DriftError(RewriteError):
    """A change does not fit the code that it was given."""


class ForeignError(RewriteError):
    """The running code is not what its source compiles to."""


class UnreadyError(Exception):
    """The named transform has failed while a module was half imported. Users never see this."""


class RewriteWarning(UserWarning):
    """Something that was asked for is not in force."""


def warn(message: str) -> None:
    """Warn at the line outside rewriter that led here."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "rewriter":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RewriteWarning, stacklevel=level)
