"""Version guards: `requires` against the releases that a library holds."""

from typing import NamedTuple

from rewriter import cache
from rewriter.errors import RewriteError
from rewriter.locate.library import Library


class Guard(NamedTuple):
    versions: dict[str, str]  # Of every distribution consulted.
    objection: str | None


def check(requires: tuple[str, ...], module: str, library: Library) -> Guard:
    versions = {}
    objections = []
    for requirement in requires:
        name, specifier, marker = parse(requirement)
        if marker and not _marker_holds(marker):
            continue
        version = library.version(name, module)
        if version is None:
            objections.append(f"requires {requirement}, and no release of {name} was found")
            continue
        versions[name] = version
        if not admits(specifier, version):
            objections.append(f"requires {requirement}, and this is {name} {version}")
    return Guard(versions, "; ".join(objections) or None)


def parse(requirement: str) -> tuple[str, str, str]:
    """A requirement's canonical name, its version specifier and its marker."""
    # Cached, like `admits`, since importing `packaging` costs more than a whole warm start.
    return cache.remember(("requirement", requirement), lambda: _parse(requirement))


def admits(specifier: str, version: str) -> bool:
    """PEP 440, but a development, candidate or local build counts as the release it leads to."""
    return cache.remember(("admits", specifier, version), lambda: _admits(specifier, version))


def _parse(text: str) -> tuple[str, str, str]:
    from packaging.requirements import InvalidRequirement, Requirement
    from packaging.utils import canonicalize_name

    try:
        requirement = Requirement(text)
    except InvalidRequirement as error:
        raise RewriteError(f"requires={text!r} is not a requirement: {error}") from None
    if requirement.url:
        raise RewriteError(f"requires={text!r} names a URL: give a range, such as 'name>=1.2'")
    name = canonicalize_name(requirement.name)
    return name, str(requirement.specifier), str(requirement.marker or "")


def _admits(specifier: str, text: str) -> bool:
    from packaging.specifiers import SpecifierSet
    from packaging.version import InvalidVersion, Version

    try:
        exact = Version(text)
    except InvalidVersion:
        return not specifier
    final = exact.base_version + ("" if exact.post is None else f".post{exact.post}")
    for clause in SpecifierSet(specifier):
        bound = Version(clause.version.removesuffix(".*")) if clause.operator != "===" else None
        literal = bound is None or bound.is_prerelease or bound.local is not None
        if not clause.contains(text if literal else final, prereleases=True):
            return False
    return True


def _marker_holds(marker: str) -> bool:
    from packaging.markers import Marker

    return Marker(marker).evaluate()
