"""The releases for judging a site on one given shelf, with nothing to look back on."""

from dataclasses import dataclass

from rewriter.audit.checks.context import Releases
from rewriter.audit.shelf import Shelf
from rewriter.locate import ReleaseId
from rewriter.releases.limits import UnavailableError
from rewriter.releases.release import Release


@dataclass(frozen=True)
class FixedReleases:
    """A `Releases`, which explains its methods."""

    shelf: Shelf
    baselines_of: Releases | None = None  # Without it there is no baseline.

    @property
    def baseline_shelf(self) -> Shelf:
        return self.baselines_of.baseline_shelf if self.baselines_of else self.shelf

    def baseline(self, package: str) -> ReleaseId | None:
        return self.baselines_of.baseline(package) if self.baselines_of else None

    def history(self, distribution: str) -> list[Release]:
        return []

    def published_before(self, release: ReleaseId) -> list[Release] | None:
        return None

    def shelf_with(self, release: Release) -> Shelf:
        raise UnavailableError(f"{release} is not among the releases at hand")

    def remark(self, message: str) -> None:
        pass
