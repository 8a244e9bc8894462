"""The two functions that a transform is derived from, and the error for when it cannot be."""

from dataclasses import dataclass

from rewriter.derive.copy_files import OwnFiles
from rewriter.errors import RewriteError
from rewriter.locate import Function, Library, ReleaseId, Source
from rewriter.model import Target


class RefusalError(RewriteError):
    """The input is valid, but no transform does what the copy does."""


class NoCopyError(RefusalError):
    """The function shares little with the original, or calls it. It is an override or a wrapper."""


class NoChangeError(RefusalError):
    """The copy's body does what the original's does, so there is no edit to make."""


class PositionalError(RefusalError):
    """The project passes a parameter by position that a transform can take only by keyword."""


@dataclass(frozen=True)
class ProjectCall:
    """A call that the project makes of the patched function."""

    place: str  # As in "app/train.py:12".
    positional: int  # How many arguments it gives by position, counting `self`.


@dataclass(frozen=True)
class Copy:
    """The user's version of a function: a `def` in their file, or what a string patch makes."""

    text: str
    source: Source  # The user's file.
    function: Function | None = None  # The `def`. None for a string patch.
    notes: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()  # Names that the user has yet to give a value in `source`.
    own_files: OwnFiles | None = None  # The project that `source` is in. None if that is unknown.
    calls: tuple[ProjectCall, ...] = ()

    @classmethod
    def of(cls, function: Function, own_files: OwnFiles | None = None) -> "Copy":
        return cls(function.text, function.source, function, own_files=own_files)

    @property
    def is_string_patch(self) -> bool:
        """Whether the text was made by replacements in the library's source.

        Such text is run in the library's module, so a name is looked up there before `source`.
        """
        return self.function is None


@dataclass(frozen=True)
class Original:
    """The library's function that was copied, in one release."""

    target: Target  # As the transform will name it.
    function: Function
    library: Library

    @property
    def release(self) -> ReleaseId | None:
        return self.library.release(self.target.module)

    def __str__(self) -> str:
        if self.release:
            return f"{self.target} in {self.release}"
        return str(self.target)
