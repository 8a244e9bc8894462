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
    """What the toolkit expects of the module `rewriter_transforms.provider`."""

    TRANSFORMS: Mapping[str, str]  # As "module:attribute", to be imported only when asked for.
    DEFAULTS: tuple[str, ...]  # The names that `rewrite(function)` applies by itself.
    PRESETS: Mapping[str, str]  # For `rewriter find --NAME`, the module that does the search.

    def remarks(self, function: Any, owner: object) -> tuple[str, ...]:
        """Notes on a function that is about to change. `owner` is its class, if it has one."""

    def after_swap(self) -> None:
        """Called once the code of some functions has changed."""


def shipped() -> Provider:
    """The provider of the transforms that come with rewriter."""
    return importlib.import_module("rewriter_transforms.provider")


def defaults() -> list[Transform]:
    """The transforms that `rewrite(function)` applies when it is given none."""
    return [by_name(name) for name in shipped().DEFAULTS]


def names() -> list[str]:
    """The name of every transform that can be asked for, the shipped ones first."""
    return [*shipped().TRANSFORMS, *sorted(_offered_references())]


def as_transform(argument: object) -> Transform:
    """Checks what a user has passed as a transform, and loads it if it is a name."""
    if isinstance(argument, str):
        return by_name(argument)
    if isinstance(argument, Transform):
        return argument
    raise RewriteError(f"expected a Transform or its name, not {argument!r}")


def by_name(name: str) -> Transform:
    """Loads the shipped transform of this name, or else one that an entry point offers.

    Raises `RewriteError` if there is none, or if packages offer different ones under this name.
    """
    # Shipped names come first, also because scanning for other packages' entry points is slow.
    if name in shipped().TRANSFORMS:
        return transform_at(shipped().TRANSFORMS[name])
    references = _offered_references().get(name)
    if references is None:
        complaint = no_such_name("transform", name, known=names())
        # It looks like `file.py` or `module:attribute`, which only the command line takes.
        if name.endswith(".py") or ":" in name:
            complaint += ". Import a transform of your own, and pass the object"
        raise RewriteError(complaint)
    if len(references) > 1:
        raise RewriteError(f"several packages offer {name}: {', '.join(sorted(references))}")
    return transform_at(references.pop())


def _offered_references() -> dict[str, set[str]]:
    """For each transform name in an entry point, every `module:attribute` offered under it."""
    references: dict[str, set[str]] = {}
    for point in metadata.entry_points(group=ENTRY_POINT_GROUP):
        references.setdefault(point.name, set()).add(f"{point.module}:{point.attr}")
    return references


def resolved(reference: str) -> Any:
    """Imports what `module` or `module:attribute` stands for, as in an entry point."""
    return metadata.EntryPoint(name=reference, value=reference, group=ENTRY_POINT_GROUP).load()


def transform_at(reference: str, resolve: Callable[[str], object] = resolved) -> Transform:
    """Imports `module:attribute`, and checks that it is a transform.

    `resolve` is the function that does the import. The default is `resolved`, above, which follows
    the syntax of entry points. That syntax rejects a module named "my-patches", though Python can
    import it, so `specs.py` passes a function of its own for references from the command line.
    """
    try:
        found = resolve(reference)
    except Exception as error:
        raise RewriteError(f"cannot load {reference}: {type(error).__name__}: {error}") from error
    if not isinstance(found, Transform):
        raise RewriteError(f"{reference} is a {type(found).__name__}, not a Transform")
    return found


def no_such_name(kind: str, name: str, known: list[str]) -> str:
    """The message for a name that is not in `known`, such as "there is no transform named ...".

    `kind` is the noun in it. The message suggests the closest known name, or else lists them all.
    """
    from difflib import get_close_matches  # A warm start does without.

    close = get_close_matches(name.lower(), known, n=1)
    if close:
        return f"there is no {kind} named {name!r}; did you mean {close[0]!r}?"
    return f"there is no {kind} named {name!r}; there are: {', '.join(sorted(known))}"
