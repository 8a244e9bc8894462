"""Where a library's users are meant to import a name from."""

import re
from collections.abc import Iterable, Iterator

from rewriter.locate import Source
from rewriter.locate.objects.presence import Presence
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
    if not sighting.is_there or sighting.home != home:
        return False
    return sighting.presence is Presence.DECLARED or _is_lazily_offered(surface, source, candidate)


def _is_lazily_offered(surface: Surface, package: Source, candidate: Target) -> bool:
    """A lazy package shows more to a type checker than it has, such as all that its stars import.

    It has what it also lists as a string, and what a module below those stars has in `__all__`.
    """
    name = candidate.qualname
    if name in package.outline.origins:
        return any(package.may_mention(f"{quote}{name}{quote}") for quote in "\"'")
    home = surface.resolver.resolve(candidate).home
    definer = surface.library.source(home.module) if home else None
    if definer is None or name not in (definer.outline.exported or ()):
        return False
    stars = surface.resolver.imports.stars(package)
    return f"{definer.module}.".startswith(tuple(f"{star}." for star in stars))
