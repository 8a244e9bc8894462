"""A published release, and the version ranges by which users ask for releases."""

from collections.abc import Iterable
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from rewriter.errors import RewriteError


@dataclass(frozen=True)
class Release:
    """One version of a distribution, with the file from which it is read."""

    name: str  # The distribution's, in canonical form.
    version: Version
    # Of a wheel, or else of a source archive. None if the release has no file that can be read.
    filename: str | None = None
    sha256: str | None = None  # The file's hash, if that is known before the download.
    yanked: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


@dataclass(frozen=True)
class ReleaseRange:
    """The releases of one distribution that a requirement such as "lib>=1.2,<2" asks for."""

    name: str  # The distribution's, in canonical form.
    specifier: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"

    @property
    def is_exact(self) -> bool:
        """Whether it names a single version, as "lib==1.2" does and "lib==1.*" does not."""
        return any(
            clause.operator in ("==", "===") and "*" not in clause.version
            for clause in self.specifier
        )

    def select(self, releases: Iterable[Release]) -> list[Release]:
        """The releases in the range. Only an exact range includes pre-releases and yanked ones."""
        inside = [release for release in releases if self._contains_version(release)]
        if self.is_exact:
            return inside
        return [
            release for release in inside if not (release.yanked or release.version.is_prerelease)
        ]

    def select_or_raise(self, releases: list[Release]) -> list[Release]:
        """Like `select`, but an empty selection raises an error that says why it is empty.

        `releases` has all of the distribution's releases, at least one, with the oldest first.
        """
        if selected := self.select(releases):
            return selected
        problem = f"no release of {self.name} is in the range {self}"
        if any(self._contains_version(release) for release in releases):
            # Some versions fit, so `select` has dropped them all as pre-releases or as yanked.
            raise RewriteError(f"{problem}: name a pre-release or a yanked one with ==")
        oldest, newest = releases[0], releases[-1]
        raise RewriteError(f"{problem}: they go from {oldest.version} to {newest.version}")

    def _contains_version(self, release: Release) -> bool:
        """Whether the version lies in the range, even if it is a pre-release or yanked."""
        return self.specifier.contains(release.version, prereleases=True)


def parse_ranges(texts: Iterable[str]) -> list[ReleaseRange]:
    """Parse requirements such as "lib>=1.2". Two ranges for one distribution are an error."""
    ranges: dict[str, ReleaseRange] = {}
    for text in texts:
        parsed = _parse_range(text)
        name = parsed.name
        if name in ranges:
            raise RewriteError(f"{name} is named twice: give one range, such as '{name}>=1,<2'")
        ranges[name] = parsed
    return list(ranges.values())


def _parse_range(text: str) -> ReleaseRange:
    """The range that a text such as "lib>=1.2" states. It may have no URL and no marker."""
    try:
        requirement = Requirement(text.strip())
    except InvalidRequirement:
        requirement = None
    # `Requirement` accepts "1.2" as a distribution's name, but the user has forgotten the name.
    is_bare_version = text.replace(".", "").strip().isdigit()
    if requirement is None or requirement.url or requirement.marker or is_bare_version:
        shown = "a URL" if "://" in text else repr(text)  # A URL may hold a password.
        raise RewriteError(f"{shown} does not name releases, as 'name>=1.2' or 'name==1.2' do")
    return ReleaseRange(canonicalize_name(requirement.name), requirement.specifier)
