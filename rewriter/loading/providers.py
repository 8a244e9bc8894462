"""The one way in which knowledge of particular libraries reaches the toolkit.

`rewriter_transforms.provider` is the shipped provider. Other packages offer transforms by entry
point; those are never applied unasked.
"""

import importlib
from collections.abc import Callable, Mapping
from importlib import metadata
from typing import Any, Protocol

from rewriter.errors import RewriteError
from rewriter.model import Transform

ENTRY_POINT_GROUP = "rewriter.transforms"


class Provider(Protocol):
    TRANSFORMS: Mapping[str, str]  # As "module:attribute", to be imported only when asked for.
    DEFAULTS: tuple[str, ...]  # The names that `rewrite(function)` applies by itself.
    PRESETS: Mapping[str, str]  # For `rewriter find --NAME`, the module that does the search.

    def remarks(self, function: Any, owner: object) -> tuple[str, ...]:
        """Notes on a function that is about to change. `owner` is its class, if it has one."""

    def after_swap(self) -> None:
        """Called once the code of some functions has changed."""


def shipped() -> Provider:
    return importlib.import_module("rewriter_transforms.provider")


def defaults() -> list[Transform]:
    return [by_name(name) for name in shipped().DEFAULTS]


def offered() -> dict[str, set[str]]:
    """Where each name that other packages offer points. Scanning for these is slow."""
    found: dict[str, set[str]] = {}
    for point in metadata.entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(point.name, set()).add(f"{point.module}:{point.attr}")
    return found


def names() -> list[str]:
    return [*shipped().TRANSFORMS, *sorted(offered())]


def as_transform(given: object) -> Transform:
    if not isinstance(given, Transform | str):
        raise RewriteError(f"expected a Transform or its name, not {given!r}")
    return by_name(given) if isinstance(given, str) else given


def by_name(name: str) -> Transform:
    if name in shipped().TRANSFORMS:
        return at(shipped().TRANSFORMS[name])
    others = offered()
    if name not in others:
        is_reference = name.endswith(".py") or ":" in name
        hint = ". Import a transform of your own, and pass the object" * is_reference
        raise RewriteError(unknown("transform", name, names()) + hint)
    if len(others[name]) > 1:
        raise RewriteError(f"several packages offer {name}: {', '.join(sorted(others[name]))}")
    return at(others[name].pop())


def resolved(reference: str) -> Any:
    """What `module` or `module:attribute` stands for, as in an entry point."""
    return metadata.EntryPoint(reference, reference, ENTRY_POINT_GROUP).load()


def at(reference: str, resolve: Callable[[str], object] = resolved) -> Transform:
    """The transform at `module:attribute`."""
    try:
        found = resolve(reference)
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
