"""The type of `functools.cache`, and of decorators that keep results for longer than it does."""

from collections.abc import Callable
from typing import Protocol, TypeVar

T = TypeVar("T")


class Memo(Protocol):
    """Makes a function remember its results. Its arguments are hashable, and given by position."""

    def __call__(self, ask: Callable[..., T], /) -> Callable[..., T]: ...
