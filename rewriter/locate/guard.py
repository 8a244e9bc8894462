"""Version guards: `requires` against the releases that a library holds."""

from rewriter import cache
from rewriter.errors import RewriteError
from rewriter.locate.library import Library
from rewriter.model import Part, Value


class Objection(Value):
    requirement: str
    name: str
    version: str | None

    def __str__(self) -> str:
        if self.version is None:
            return f"requires {self.requirement}, and no release of {self.name} was found"
        return f"requires {self.requirement}, and this is {self.name} {self.version}"


def check(part: Part, library: Library) -> tuple[dict[str, str], tuple[Objection, ...]]:
    """The version of each distribution that a part requires, and the requirements not met."""
    versions = {}
    objections = []
    for requirement in part.requires:
        name, specifier, marker = parse(requirement)
        if marker and not _marker_holds(marker):
            continue
        if version := library.version(name, part.targets[0].module):
            versions[name] = version
        if not version or not _admits(specifier, version):
            objections.append(Objection(requirement, name, version))
    return versions, tuple(objections)


@cache.remembered  # Importing `packaging` costs more than a whole warm start.
def parse(text: str) -> tuple[str, str, str]:
    """A requirement's canonical name, its version specifier and its marker."""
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


@cache.remembered
def _admits(specifier: str, text: str) -> bool:
    """PEP 440, but a development, candidate or local build counts as the release it leads to."""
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
