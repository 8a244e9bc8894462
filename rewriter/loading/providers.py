"""The one way in which knowledge of particular libraries reaches the toolkit.

`rewriter_transforms.provider` is the shipped provider. Other packages offer transforms by entry
point; those are never applied unasked.
"""

import importlib
from collections.abc import Mapping
from importlib import metadata
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Protocol

from rewriter.errors import RewriteError
from rewriter.model import Transform

ENTRY_POINT_GROUP = "rewriter.transforms"


if TYPE_CHECKING:  # Making a protocol is slow, and only mypy needs it.

    class Provider(Protocol):
        """What the toolkit expects of the module `rewriter_transforms.provider`."""

        TRANSFORMS: Mapping[str, str]  # As "module:attribute", imported only when asked for.
        EDITIONS: Mapping[str, int]  # For those that edit more functions than they once did.
        DEFAULTS: tuple[str, ...]  # The names that `rewrite(function)` applies by itself.
        PRESETS: Mapping[str, str]  # For `rewriter find --NAME`, the module that does the search.

        def remarks(self, function: Any, owner: object) -> tuple[str, ...]:
            """Notes on a function that is about to change. `owner` is its class, if it has one."""

        def after_swap(self) -> None:
            """Called once the code of some functions has changed."""


def shipped() -> "Provider":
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
        raise RewriteError(_no_such_transform(name))
    if len(references) > 1:
        raise RewriteError(f"several packages offer {name}: {', '.join(sorted(references))}")
    (reference,) = references
    return transform_at(reference)


def _no_such_transform(name: str) -> str:
    """The message for a name under which no transform is shipped or offered."""
    complaint = no_such_name("transform", name, known=names())
    # Only the command line takes `file.py` and `module:attribute`. `rewrite()` takes the object.
    is_command_line_form = name.endswith(".py") or ":" in name
    if is_command_line_form:
        complaint += ". Import a transform of your own, and pass the object"
    return complaint


def _offered_references() -> dict[str, set[str]]:
    """For each transform name in an entry point, every `module:attribute` offered under it."""
    references: dict[str, set[str]] = {}
    for point in metadata.entry_points(group=ENTRY_POINT_GROUP):
        references.setdefault(point.name, set()).add(f"{point.module}:{point.attr}")
    return references


def resolved(reference: str) -> Any:
    """Imports what a reference stands for: a module for "a.b", and its `c.d` for "a.b:c.d"."""
    # `EntryPoint.load` would reject a module such as my-patches, though Python can import it.
    module_name, colon, attribute = reference.partition(":")
    module = importlib.import_module(module_name)
    if not colon:
        return module
    return attrgetter(attribute)(module)


def transform_at(reference: str) -> Transform:
    """Imports the transform that "module:attribute" names, as in "patches:my_fix".

    Raises `RewriteError` if the import fails, or if the attribute is no transform.
    """
    try:
        found = resolved(reference)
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
