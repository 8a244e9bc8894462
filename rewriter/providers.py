"""The one way in which knowledge of particular libraries reaches the toolkit.

`rewriter_transforms.provider` is the shipped provider. Other packages offer transforms by entry
point; those are never applied unasked.
"""

import importlib
from collections.abc import Mapping
from operator import attrgetter
from typing import Protocol

from rewriter.errors import RewriteError
from rewriter.transform import Transform

ENTRY_POINT_GROUP = "rewriter.transforms"


class Provider(Protocol):
    @property
    def TRANSFORMS(self) -> Mapping[str, str]:
        """By name, as "module:attribute", so that each is imported only when asked for."""

    @property
    def DEFAULTS(self) -> tuple[str, ...]:
        """The names that `rewrite(function)` applies by itself."""

    @property
    def PRESETS(self) -> Mapping[str, str]:
        """What `rewriter find --NAME` looks for, also as "module:attribute"."""

    def after_swap(self) -> None:
        """Called once the code of some functions has changed."""


def shipped() -> Provider:
    return importlib.import_module("rewriter_transforms.provider")


def after_swap() -> None:
    shipped().after_swap()


def defaults() -> list[Transform]:
    return [by_name(name) for name in shipped().DEFAULTS]


def offered() -> dict[str, set[str]]:
    """Where each name that other packages offer points. Scanning for these is slow."""
    from importlib.metadata import entry_points

    found: dict[str, set[str]] = {}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(point.name, set()).add(f"{point.module}:{point.attr}")
    return found


def has(name: str) -> bool:
    return name in shipped().TRANSFORMS or name in offered()


def by_name(name: str) -> Transform:
    if name in shipped().TRANSFORMS:
        return at(shipped().TRANSFORMS[name])
    others = offered()
    if name not in others:
        raise RewriteError(unknown("transform", name, [*shipped().TRANSFORMS, *others]))
    if len(others[name]) > 1:
        raise RewriteError(f"several packages offer {name}: {', '.join(sorted(others[name]))}")
    return at(*others[name])


def at(reference: str) -> Transform:
    """The transform at `module:attribute`."""
    module, _, name = reference.partition(":")
    try:
        found = attrgetter(name)(importlib.import_module(module))
    except Exception as error:
        raise RewriteError(f"cannot load {reference}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Transform):
        raise RewriteError(f"{reference} is a {type(found).__name__}, not a Transform")
    return found


def unknown(kind: str, name: str, known: list[str]) -> str:
    """The message for a name that is none of `known`."""
    from difflib import get_close_matches

    if close := get_close_matches(name.lower(), known, n=1):
        return f"there is no {kind} named {name!r}; did you mean {close[0]!r}?"
    return f"there is no {kind} named {name!r}; there are: {', '.join(sorted(known))}"
