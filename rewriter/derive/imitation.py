"""The two functions that a transform is derived from."""

from typing import NamedTuple

from rewriter.errors import RewriteError
from rewriter.locate import Function, Library, ReleaseId, Source
from rewriter.model import Target


class RefusalError(RewriteError):
    """The input is in order, but no transform does what the copy does."""


class Copy(NamedTuple):
    text: str
    source: Source  # The file whose names it reads.
    # None for text that a string patch makes, which reads the library's names before its file's.
    function: Function | None = None
    notes: tuple[str, ...] = ()
    awaited: tuple[str, ...] = ()  # Names that the user has yet to give a value in `source`.

    @classmethod
    def of(cls, function: Function) -> "Copy":
        return cls(function.text, function.source, function)


class Original(NamedTuple):
    target: Target  # As the transform will name it.
    function: Function
    library: Library

    @property
    def release(self) -> ReleaseId | None:
        return self.library.release(self.target.module)

    def __str__(self) -> str:
        return f"{self.target} in {' '.join(self.release)}" if self.release else str(self.target)
