"""One way in which a derived transform may behave unlike its copy, which makes it *inexact*."""

from dataclasses import dataclass
from enum import Enum


class DeviationKind(Enum):
    LACKS_DECORATOR = "the copy lacks a decorator of the original's"
    LACKS_PARAMETER = "the copy lacks a parameter of the original's"
    ADDS_PARAMETER = "the copy has a parameter that the original lacks"
    DEF_LINE = "anything else differs in the `def` line or the decorators"
    NAME = "a name in the body cannot keep its meaning in the library's module"


@dataclass(frozen=True)
class Deviation:
    kind: DeviationKind
    difference: str  # What the copy does, as in "lacks the decorator `@cache`".
    effect: str  # What the transform does instead, as in "the transform keeps it".

    def __str__(self) -> str:
        return f"the copy {self.difference}: {self.effect}"
