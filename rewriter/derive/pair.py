"""The two functions that a transform is derived from, and the error for when it cannot be."""

from dataclasses import dataclass

from rewriter.errors import RewriteError
from rewriter.locate import Function, Library, ReleaseId, Source
from rewriter.model import Target


class RefusalError(RewriteError):
    """The input is valid, but no transform does what the copy does."""


@dataclass(frozen=True)
class Copy:
    """The user's version of a function: a `def` in their file, or what a string patch makes."""

    text: str
    source: Source  # The user's file.
    function: Function | None = None  # The `def`. None for a string patch.
    notes: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()  # Names that the user has yet to give a value in `source`.

    @classmethod
    def of(cls, function: Function) -> "Copy":
        return cls(function.text, function.source, function)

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
