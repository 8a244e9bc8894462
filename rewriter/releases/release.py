"""A published release, and the ranges by which people ask for some."""

from collections.abc import Iterable
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from rewriter.errors import RewriteError


class Release(NamedTuple):
    name: str  # The distribution's, in canonical form.
    version: Version
    wheel: str | None = None  # The file's name.
    sha256: str | None = None  # Where it is known before the download.
    yanked: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.version}"


class Range(NamedTuple):
    name: str
    specifier: SpecifierSet

    def __str__(self) -> str:
        return f"{self.name}{self.specifier}"

    @property
    def is_exact(self) -> bool:
        return any(c.operator in ("==", "===") and "*" not in c.version for c in self.specifier)

    def select(self, releases: Iterable[Release]) -> list[Release]:
        """Pre-releases and yanked releases count only when named exactly."""
        inside = (r for r in releases if self.specifier.contains(r.version, prereleases=True))
        return [r for r in inside if self.is_exact or not (r.yanked or r.version.is_prerelease)]

    def some_of(self, releases: list[Release]) -> list[Release]:
        """Like `select`, but it raises where there is none."""
        if selected := self.select(releases):
            return selected
        problem = f"no release of {self.name} is in the range {self}"
        if any(self.specifier.contains(r.version, prereleases=True) for r in releases):
            raise RewriteError(f"{problem}: name a pre-release or a yanked one with ==")
        raise RewriteError(
            f"{problem}: they go from {releases[0].version} to {releases[-1].version}"
        )


def parse_ranges(texts: Iterable[str]) -> list[Range]:
    """One range for each distribution."""
    found: dict[str, Range] = {}
    for text in texts:
        try:
            requirement = Requirement(text.strip())
        except InvalidRequirement:
            requirement = None
        is_version = text.replace(".", "").strip().isdigit()
        if requirement is None or requirement.url or requirement.marker or is_version:
            shown = "a URL" if "://" in text else repr(text)
            raise RewriteError(f"{shown} does not name releases, as 'name>=1.2' or 'name==1.2' do")
        name = canonicalize_name(requirement.name)
        if name in found:
            raise RewriteError(f"{name} is named twice: give one range, such as '{name}>=1,<2'")
        found[name] = Range(name, requirement.specifier)
    return list(found.values())
