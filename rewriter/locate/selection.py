"""The `def`s, classes and assignments that a target names, through any re-exports.

Only outlines are read, which keeps a warm start fast. Editing an inherited method would change the
base class too, so bases are not followed here. `resolver.py` follows them.
"""

from typing import TYPE_CHECKING

from rewriter.errors import DriftError
from rewriter.locate.definition import (
    Assignment,
    Definition,
    Function,
    Unparsed,
    definitions_in,
    definitions_named,
)
from rewriter.locate.library import Library
from rewriter.locate.source import Source
from rewriter.model import Target, Value, fits_glob

if TYPE_CHECKING:
    from rewriter.locate.imports import Imports


class Origin(Value):
    """The module that defines a name, and the name that it has there."""

    source: Source
    qualname: str


def find_definitions(library: Library, target: Target) -> list[Definition]:
    """Every definition that a target names. A glob has many, and one name can have several."""
    if target.is_glob:
        return _find_by_glob(library, target)
    origin = find_origin(library, target)
    return _targetable_definitions(origin.source, origin.qualname) if origin else []


def find_functions(library: Library, target: Target) -> list[Function]:
    return [found for found in find_definitions(library, target) if isinstance(found, Function)]


def find_origin(library: Library, target: Target) -> Origin | None:
    """Follows a target's first name through imports, to the module with its `def` or `class`.

    If none is found, the result is the target's own module and name. None if that has no source.
    """
    source = library.source(target.module)
    if source is None:
        return None
    own = Origin(source, target.qualname)
    first, _, _ = target.qualname.partition(".")
    if _has_def_or_class(source, first):
        return own
    from rewriter.locate.imports import Imports  # Most warm starts do without.

    # First follow `import *` as Python does. Then let it take private names and ignore `__all__`:
    # a target may name a function that is not exported, and it is still clear which is meant.
    for stars_take_all in (False, True):
        imports = Imports(library, stars_take_all=stars_take_all)
        if found := _follow_to_definition(library, imports, own):
            return found
    return own


def _follow_to_definition(library: Library, imports: "Imports", start: Origin) -> Origin | None:
    """Follows the first name of `start` through imports, to a `def` or `class`. None if it fails.

    For "Model.forward" it follows `Model`, and adds ".forward" to the name that is found.
    """
    first, dot, rest = start.qualname.partition(".")
    if _has_def_or_class(start.source, first):
        return start
    for place in imports.trail(start.source, first):
        source = library.source(place.module)
        if source is None:
            continue
        if not place.qualname:  # The first name is a module, so the rest is a name in that.
            return _follow_to_definition(library, imports, Origin(source, rest)) if rest else None
        if _has_def_or_class(source, place.qualname):
            return Origin(source, place.qualname + dot + rest)
    return None


def _has_def_or_class(source: Source, name: str) -> bool:
    # A module may import a name and assign it as well, as a fallback or to decorate it.
    return any(not isinstance(found, Assignment) for found in definitions_named(source, name))


def _find_by_glob(library: Library, glob: Target) -> list[Definition]:
    """The definitions that fit a glob, and an `Unparsed` for each file that fails to parse."""
    # A file is parsed only if it has all the literal text: "Norm" and "run" for "*Norm.run".
    words = glob.qualname.replace("*", ".").split(".")
    selected: list[Definition] = []
    for source in library.sources(glob.module):
        if not all(source.may_mention(word) for word in words):
            continue
        try:
            selected += _targetable_definitions(source, glob.qualname)
        except DriftError as error:
            selected.append(Unparsed.at(source, glob.qualname, error))
    return selected


def _targetable_definitions(source: Source, glob: str) -> list[Definition]:
    fitting = definitions_in(source, lambda qualname: fits_glob(qualname, glob))
    return [definition for definition in fitting if definition.is_targetable]
