"""Which pins differ between two states of a project."""

from dataclasses import dataclass
from enum import StrEnum

from rewriter.releases.pinning.project_pins import Pin, ProjectPins


class Obstacle(StrEnum):
    """Why a change of a pin gives no two releases to compare."""

    ADDED = "were added"
    REMOVED = "were removed"
    NO_RELEASE = "name a URL or a path"


@dataclass(frozen=True)
class PinChange:
    name: str
    old: Pin | None
    new: Pin | None

    @property
    def obstacle(self) -> Obstacle | None:
        if self.old is None:
            return Obstacle.ADDED
        if self.new is None:
            return Obstacle.REMOVED
        if self.old.version is None or self.new.version is None:
            return Obstacle.NO_RELEASE
        return None


def pin_changes(old: ProjectPins, new: ProjectPins) -> list[PinChange]:
    pairs = [
        PinChange(name, old.pin(name), new.pin(name)) for name in sorted(old.names | new.names)
    ]
    return [pair for pair in pairs if pair.old != pair.new]
