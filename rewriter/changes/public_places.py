"""Where a library's users are meant to import a name from."""

import re
from collections.abc import Iterable, Iterator

from rewriter.locate.objects.surface import Surface
from rewriter.locate.text_search import modules_matching
from rewriter.model import Target

_NOT_FOR_USERS = re.compile(r"(?:^|\.)(?:_|(?:externals?|vendor(?:ed)?|tests?)(?:\.|$))")


def public_place(surface: Surface, place: Target, known: Iterable[Target] = ()) -> Target:
    """The best of the names that the thing at a module-level place has.

    That is the outermost package above it that offers it. For what lies in a private module, one of
    the `known` places comes next, and then any module that lists it in `__all__`.
    """
    home = surface.namespaces.find(place.module, place.qualname).home
    for candidate in _candidates(surface, place, known):
        if _NOT_FOR_USERS.search(candidate.module.removeprefix(candidate.package)):
            continue
        if candidate == place or (home and _offers(surface, candidate, home)):
            return candidate
    return place


def _candidates(surface: Surface, place: Target, known: Iterable[Target]) -> Iterator[Target]:
    parts = place.module.split(".")
    for length in range(1, len(parts) + 1):
        yield Target(".".join(parts[:length]), place.qualname)
    yield from known
    regex = rf"""["']{re.escape(place.qualname)}["']"""
    for module in modules_matching(surface.library, place.package, regex, place.qualname):
        source = surface.library.source(module)
        if source and place.qualname in (source.outline.exported or ()):
            yield Target(module, place.qualname)


def _offers(surface: Surface, candidate: Target, home: Target) -> bool:
    source = surface.library.source(candidate.module)
    if source is None or source.outline.is_ambiguous(candidate.qualname):
        return False
    exported = source.outline.exported
    if source.is_package and exported is not None and candidate.qualname not in exported:
        return False
    sighting = surface.namespaces.find(candidate.module, candidate.qualname)
    return sighting.is_there and sighting.home == home
