"""The release of each distribution that a project pins, and the releases that it allows."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.version import Version

from rewriter.releases.pinning.demand import Demand


@dataclass(frozen=True)
class Pin:
    """What a project has fixed a distribution to. Two pins are equal wherever they are stated."""

    version: Version | None  # None if it names a URL or a path.
    origin: str | None = field(repr=False)  # As in `Demand`.
    file: str = field(compare=False)
    # If other pins name other releases, words that say so.
    disagreement: str | None = field(default=None, compare=False)
    is_locked: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return "a URL or a path" if self.version is None else str(self.version)


class ProjectPins:
    def __init__(self, demands: Iterable[Demand], environment: Mapping[str, str]) -> None:
        """`environment` has the marker variables of the Python that the project runs on."""
        self._environment = environment
        self._demands: dict[str, list[Demand]] = {}
        for demand in demands:
            self._demands.setdefault(demand.name, []).append(demand)

    @property
    def names(self) -> set[str]:
        """The distributions that the project mentions, pinned or not."""
        return set(self._demands)

    def pin(self, name: str) -> Pin | None:
        """A lock file comes first. Of pins that still disagree, the newest is taken."""
        demands = self._applying(name)
        locked = [demand for demand in demands if demand.is_locked]
        demands, is_locked = locked or demands, bool(locked)
        files: dict[Version, str] = {}
        for demand in demands:
            if demand.version is not None:
                files.setdefault(demand.version, demand.file)
        if files:
            newest = max(files)
            return Pin(newest, None, files[newest], _disagreement(name, files), is_locked)
        for demand in demands:
            if demand.origin:
                return Pin(None, demand.origin, demand.file, is_locked=is_locked)
        return None

    def allows(self, name: str, version: Version) -> bool:
        """Whether a release meets all that is required, or else what some extra asks for.

        A lock file says what was chosen, and not what is allowed, so it does not count.
        """
        demands = [demand for demand in self._applying(name) if not demand.is_locked]
        required = [demand for demand in demands if not demand.is_optional]
        fits = [each.specifier.contains(version, prereleases=True) for each in required or demands]
        return all(fits) if required or not demands else any(fits)

    def _applying(self, name: str) -> list[Demand]:
        demands = self._demands.get(name, [])
        return [demand for demand in demands if demand.applies_to(self._environment)]


def published_demands(requirements: Iterable[str], file: str) -> list[Demand]:
    """Those of a published release's `Requires-Dist` lines."""
    demands = []
    for text in requirements:
        with suppress(ValueError):  # Old releases have requirements that no longer parse.
            demands.append(Demand.parse(text, file))
    return demands


def _disagreement(name: str, files: dict[Version, str]) -> str | None:
    if len(files) == 1:
        return None
    pins = ", ".join(f"{version} in {files[version]}" for version in sorted(files))
    return f"the pins of {name} disagree ({pins}), so the newest is taken"
