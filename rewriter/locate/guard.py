"""Version guards: `requires` against the releases that a library holds.

Importing `packaging` costs more than a whole warm start. So it is imported inside the functions
that need it, and their results are cached. It would take a tenth of a cold start too, so a plain
lower bound such as "lib>=4.36", the commonest requirement, is read and checked without it.
"""

from collections.abc import Iterator

from rewriter import cache
from rewriter.errors import RewriteError
from rewriter.locate.library import Library
from rewriter.model import Part, Value, fields


class Requirement(Value):
    """One text of `requires=`, such as "Some_Lib>=1.2; os_name == 'posix'", taken apart."""

    text: str
    name: str  # The distribution's, in canonical form.
    specifier: str
    marker: str  # Empty if it has none.


class Objection(Value):
    """A requirement that is not met."""

    requirement: str
    name: str
    version: str | None  # None if no release was found at all.

    def __str__(self) -> str:
        if self.version is None:
            return f"requires {self.requirement}, and no release of {self.name} was found"
        return f"requires {self.requirement}, and this is {self.name} {self.version}"


def objections(part: Part, library: Library) -> tuple[Objection, ...]:
    """The requirements of a part that a library does not meet."""
    return tuple(
        Objection(requirement.text, requirement.name, version)
        for requirement, version in _requirements_and_versions(part, library)
        if not version or not _admits(requirement.specifier, version)
    )


def versions(part: Part, library: Library) -> dict[str, str]:
    """The version that a library has of each distribution that a part requires."""
    found = _requirements_and_versions(part, library)
    return {requirement.name: version for requirement, version in found if version}


def parse(text: str) -> Requirement:
    """Takes one text of `requires=` apart. Raises `RewriteError` if it is no range of releases."""
    name, _, lowest = text.partition(">=")
    if name.isascii() and name.isalnum() and _plain_numbers(lowest) is not None:
        return Requirement(text, name.lower(), f">={lowest}", marker="")

    def compute() -> dict[str, str]:
        from packaging import requirements
        from packaging.utils import canonicalize_name

        try:
            parsed = requirements.Requirement(text)
        except requirements.InvalidRequirement as error:
            raise RewriteError(f"requires={text!r} is not a requirement: {error}") from None
        if parsed.url:
            raise RewriteError(f"requires={text!r} names a URL: give a range, such as 'name>=1.2'")
        name = canonicalize_name(parsed.name)
        return fields(Requirement(text, name, str(parsed.specifier), str(parsed.marker or "")))

    return Requirement(**cache.remember(("requirement", text), compute))


def _requirements_and_versions(
    part: Part, library: Library
) -> Iterator[tuple[Requirement, str | None]]:
    """Each requirement that counts on this platform, with the version that the library has."""
    for text in part.requires:
        requirement = parse(text)
        if not requirement.marker or _marker_holds(requirement.marker):
            yield requirement, library.version(requirement.name, part.targets[0].module)


def _marker_holds(marker: str) -> bool:
    from packaging.markers import Marker

    return Marker(marker).evaluate()


def _admits(specifier: str, version: str) -> bool:
    lowest = _plain_numbers(specifier.removeprefix(">="))
    found = _plain_numbers(version)
    if specifier.startswith(">=") and lowest is not None and found is not None:
        return found >= lowest
    return cache.remember(("admits", specifier, version), lambda: _is_within(specifier, version))


def _plain_numbers(version: str) -> list[int] | None:
    """[2, 1] for "2.1", and for the equal "2.1.0". None for any other form, such as "2.1rc1"."""
    parts = version.split(".")
    if not all(part.isascii() and part.isdigit() for part in parts):
        return None
    numbers = [int(part) for part in parts]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return numbers


def _is_within(specifier: str, version: str) -> bool:
    """Whether a version is within a range such as ">=2.1,<3".

    Unlike in PEP 440, a development, candidate or local build counts as its final release, so
    "2.1.0rc1" is within ">=2.1". Only a clause that itself names such a build, or that uses `===`,
    is compared with the exact version.
    """
    from packaging.specifiers import SpecifierSet
    from packaging.version import InvalidVersion, Version

    try:
        parsed = Version(version)
    except InvalidVersion:
        return not specifier  # The version cannot be compared, so only an empty range admits it.
    # "2.1.0rc1" and "2.1.0+cpu" give "2.1.0". A post-release is a release of its own.
    final = parsed.base_version
    if parsed.post is not None:
        final += f".post{parsed.post}"
    for clause in SpecifierSet(specifier):
        compared = version if _asks_for_exact_build(clause.operator, clause.version) else final
        if not clause.contains(compared, prereleases=True):
            return False
    return True


def _asks_for_exact_build(operator: str, limit: str) -> bool:
    """Whether a clause tells builds of one release apart, as ">=2.1rc2" and "==2.1+cpu" do."""
    from packaging.version import Version

    if operator == "===":  # It compares texts, so its limit need not be a valid version.
        return True
    parsed = Version(limit.removesuffix(".*"))
    return parsed.is_prerelease or parsed.local is not None
