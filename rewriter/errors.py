"""What rewriter raises and warns of."""


class RewriteError(Exception):
    """The base of every error that rewriter raises."""

    _transforms: frozenset[str] = frozenset()  # The names of those that did not fit.


class DriftError(RewriteError):
    """A change does not fit the code that it was given."""


class ForeignError(RewriteError):
    """The running code is not what its source compiles to."""


class RewriteWarning(UserWarning):
    """Something that was asked for is not in force."""
