"""The module under which users' pickles of a `Result` or a `Report` may name `Revision`."""

from rewriter.planning.subject import Revision

__all__ = ["Revision"]
