"""How a project reaches something in another package, such as `lib.core.Runner().step`.

A path is what the project spells, step by step. Only a release can tell which steps are modules,
and whether they exist: `checks/lookup.py` asks it.
"""

import sys
from dataclasses import dataclass
from enum import Enum
from typing import TypeAlias

WILD = "*"  # In a name's pattern, this stands for text that is computed at run time.


class Hop(Enum):
    """A step that is no name."""

    RESULT = "what calling it gives"  # For a class, an instance of exactly that class.
    INSTANCE = "an instance of it, or of a subclass"
    CLASS = "its class"  # `x.__class__` or `type(x)`.
    MODULE = "the module that defines it"  # `sys.modules[f.__module__]`.
    NAMESPACE = "its attributes as a table"  # `vars(x)` or `x.__dict__`.

    __hash__ = object.__hash__  # `Enum` has one in Python, which is many times slower.


@dataclass(frozen=True, slots=True)
class Entry:
    """The step `[key]`."""

    key: str | None  # The key as a literal, such as "'eager'". None if it is computed.


@dataclass(frozen=True, slots=True)
class Computed:
    """A name with `WILD` in it, as from `f"modeling_{name}"`."""

    pattern: str


@dataclass(frozen=True, slots=True)
class Bases:
    """A first step: a class of the project's, of which only what it inherits is meant.

    In `class Mine(lib.Runner)`, `self.save` is `(Bases(...), Hop.INSTANCE, "save")`.
    """

    paths: "tuple[Path, ...]"  # Its bases in other packages, in the order that Python searches.


@dataclass(frozen=True, slots=True)
class Anything:
    """A first step: an object whose class source does not show."""


Step: TypeAlias = str | Hop | Entry | Computed | Bases | Anything
# The first step is a top-level package's name, `Bases` or `Anything`.
Path: TypeAlias = tuple[Step, ...]


def name_step(name: str) -> str | Computed:
    """The step for a name that may have `WILD` in it."""
    return Computed(name) if WILD in name else name


def packages_of(path: Path) -> list[str]:
    """The top-level packages that a path starts in: one, or one for each base, or none."""
    match path[0]:
        case str(package):
            return [package]
        case Bases(bases):
            return [package for base in bases for package in packages_of(base)]
    return []


def is_standard(path: Path) -> bool:
    """Whether it starts in Python's own library."""
    return path[0] in sys.stdlib_module_names


def is_on_instance(path: Path) -> bool:
    """Whether it leads to an object that was made at run time, or into one."""
    for step in reversed(path):
        if step is Hop.CLASS:
            return False
        if step is Hop.RESULT or step is Hop.INSTANCE:
            return True
    return False


def is_vague(path: Path) -> bool:
    """Whether source leaves open a part of it: the object, a name or a key."""
    return any(isinstance(step, Anything | Computed) or step == Entry(None) for step in path)


def dotted(path: Path) -> str | None:
    """The text "a.b.c" for a path of plain names, and None for any other."""
    names = [step for step in path if isinstance(step, str)]
    return ".".join(names) if len(names) == len(path) else None
