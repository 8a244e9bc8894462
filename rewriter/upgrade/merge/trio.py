"""One thing as the base, the copy and upstream each have it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

T = TypeVar("T", covariant=True)
U = TypeVar("U")


class Side(StrEnum):
    COPY = "the copy"
    UPSTREAM = "upstream"

    @property
    def other(self) -> "Side":
        return Side.UPSTREAM if self is Side.COPY else Side.COPY


@dataclass(frozen=True)
class Trio(Generic[T]):
    base: T
    copy: T
    upstream: T

    @staticmethod
    def of(base: U, side: Side, of_side: U, of_other: U) -> "Trio[U]":
        """For code that treats both sides alike, and so does not know which is which."""
        if side is Side.COPY:
            return Trio(base, of_side, of_other)
        return Trio(base, of_other, of_side)

    def __getitem__(self, side: Side) -> T:
        return self.copy if side is Side.COPY else self.upstream

    def __iter__(self) -> Iterator[T]:
        return iter((self.base, self.copy, self.upstream))

    def map(self, function: Callable[[T], U]) -> "Trio[U]":
        return Trio(function(self.base), function(self.copy), function(self.upstream))

    def agree(self, feature: Callable[[T], object]) -> bool:
        """Whether a feature is equal in all three."""
        return feature(self.base) == feature(self.copy) == feature(self.upstream)

    def prevailing(self, feature: Callable[[T], object]) -> Side | None:
        """The side whose feature a merge takes. None if the sides have changed it in two ways.

        That is upstream if only upstream has changed it, and else the copy.
        """
        base, copy, upstream = self.map(feature)
        if upstream in (base, copy):
            return Side.COPY
        return Side.UPSTREAM if copy == base else None
