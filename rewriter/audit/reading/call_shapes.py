"""How a function is called, and what it is given by being read from a class."""

from dataclasses import dataclass
from enum import Enum


@dataclass(frozen=True, slots=True)
class Arguments:
    positional: int  # Those before any `*args`.
    keywords: tuple[str, ...]
    has_more_positional: bool = False  # `*args`
    has_more_keywords: bool = False  # `**kwargs`


class Style(Enum):
    """What a function gets when it is read from a class or an instance."""

    PLAIN = "the instance"
    CLASS = "the class"
    STATIC = "nothing, as under `staticmethod`"
    PROPERTY = "it is called at once"
    OBJECT = "nothing, since it is a bound method, a partial or another callable object"
