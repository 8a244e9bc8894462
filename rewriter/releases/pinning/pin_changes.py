"""Which pins differ between two states of a project."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from rewriter.releases.pinning.demand import Demand
from rewriter.releases.pinning.pin_files import PinFiles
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


@dataclass(frozen=True)
class OverruledChange:
    """One file has changed a pin, but before or after that, another pin is the one that counts."""

    name: str
    old: Pin
    new: Pin
    winner: Pin

    def __str__(self) -> str:
        is_by_lock = self.winner.is_locked and not self.new.is_locked
        rule = "a lock file comes first" if is_by_lock else "the newest pin is taken"
        return (
            f"the change of {self.name} from {self.old} to {self.new} in {self.new.file}:"
            f" {self.winner.file} pins {self.winner}, and {rule}"
        )


def pin_changes(old: PinFiles, new: PinFiles, environment: Mapping[str, str]) -> list[PinChange]:
    """The changes of the pins that count. `environment` is as for `ProjectPins`."""
    return _changes(_comparable(old, new), _comparable(new, old), environment)


def overruled_changes(
    old: PinFiles, new: PinFiles, environment: Mapping[str, str]
) -> Iterator[OverruledChange]:
    """The changes within single files that `pin_changes` does not show."""
    before = ProjectPins(_comparable(old, new), environment)
    after = ProjectPins(_comparable(new, old), environment)
    for path, demands in new.by_path.items():
        for change in _changes(old.by_path.get(path, []), demands, environment):
            if change.old is None or change.new is None:
                continue
            winner = after.pin(change.name)
            if winner == change.new:
                winner = before.pin(change.name)
                if winner == change.old:
                    continue
            assert winner is not None  # This file, if no other, pins it.
            yield OverruledChange(change.name, change.old, change.new, winner)


def _comparable(files: PinFiles, other: PinFiles) -> list[Demand]:
    """One state's demands, without those that may stand in what could not be read of the other."""
    demands = []
    for path, stated in files.by_path.items():
        if path in other.incomplete:
            readable = {demand.name for demand in other.by_path.get(path, [])}
            demands += [demand for demand in stated if demand.name in readable]
        else:
            demands += stated
    return demands


def _changes(
    before: list[Demand], after: list[Demand], environment: Mapping[str, str]
) -> list[PinChange]:
    old, new = ProjectPins(before, environment), ProjectPins(after, environment)
    pairs = [
        PinChange(name, old.pin(name), new.pin(name)) for name in sorted(old.names | new.names)
    ]
    return [pair for pair in pairs if pair.old != pair.new]
