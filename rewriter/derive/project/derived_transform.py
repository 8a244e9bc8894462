"""What derive makes of a patch: a transform that is yet to be named and printed, or a reason."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

from rewriter.derive.module_text import EditCall
from rewriter.model import Target


class Form(StrEnum):
    EDITS = "edits"
    OVERRIDE = "override"
    WRAP = "wrap"
    ASSIGN = "assign"
    DEFINE = "define"

    @property
    def is_in_place(self) -> bool:
        """Whether it changes a function, and not what a name is bound to."""
        return self in (Form.EDITS, Form.OVERRIDE, Form.WRAP)


@dataclass(frozen=True)
class MovedFunction:
    """A function of the project's, made to stand alone. The printed module gives it a name."""

    is_async: bool
    parameters: str  # As they stand between the parentheses.
    body: str  # Not indented.
    variables: tuple[str, ...]  # What it reads of the functions that were around it.


@dataclass(frozen=True)
class DerivedTransform:
    form: Form
    target: Target
    calls: tuple[EditCall, ...]
    requires: str | None = None
    function: MovedFunction | None = None  # The first argument of its one call.
    # If there are any, it is printed as a function that takes them and returns the transform.
    variables: tuple[str, ...] = ()
    deviations: tuple[str, ...] = ()  # Each way in which it may behave unlike the patch.
    notes: tuple[str, ...] = ()

    @property
    def is_exact(self) -> bool:
        return not self.deviations

    def deviating(self, *deviations: str) -> Self:
        return replace(self, deviations=tuple(dict.fromkeys([*self.deviations, *deviations])))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))

    def has_code_of(self, other: Self) -> bool:
        return replace(other, deviations=self.deviations, notes=self.notes) == self


@dataclass(frozen=True)
class Left:
    """No transform does what the patch does."""

    reason: str


class UnfitError(Exception):
    """One form does not suit a patch, for the reason given. Another may."""
