"""What the runs that start in one file have found. It is all that is kept of a file.

A *unit* is a module, a function or a class, and is known by its place: line 0 for a module. A site
is recorded with its guard within its unit. When the unit itself runs is only known once all files
have been gone through.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from rewriter.audit.reading.conditions import Condition
from rewriter.audit.reading.machine import Error
from rewriter.audit.reading.paths import Path
from rewriter.audit.reading.places import Place
from rewriter.audit.sites.site import OwnImport, Patch, Use


@dataclass(frozen=True, slots=True)
class Write:
    """A statement that changes another package, as one run has met it."""

    patch: Patch
    units: tuple[Place, ...]  # The run's unit, and the functions that were followed from it.
    needs: tuple[tuple[Path, Error], ...]  # What it reads on the way, and raises if that is gone.
    is_of_kept_value: bool  # It sets an unknown value that was kept somewhere, and not made here.
    is_implied: bool  # See `Intent.IMPLIED`.

    @property
    def statement(self) -> Place:
        """The innermost one, which is in a helper if `patch.place` calls one."""
        return self.patch.stack[-1]


class UseInUnit(NamedTuple):
    use: Use
    unit: Place


class Edge(NamedTuple):
    """One way into a unit: an import of a module, or a call or a mention of a definition."""

    source: Place
    target: Place
    when: Condition  # Within `source`.
    caught: Error  # What `source` takes, if the target raises it.
    is_call: bool


class Nesting(NamedTuple):
    """A function or a class cannot run unless the unit around it has defined it."""

    parent: Place
    when: Condition


@dataclass
class FileRecord:
    # Dicts with the value None are sets that keep their order.
    writes: dict[Write, None] = field(default_factory=dict)
    uses: dict[UseInUnit, None] = field(default_factory=dict)
    edges: dict[Edge, None] = field(default_factory=dict)
    own_imports: dict[OwnImport, None] = field(default_factory=dict)
    nestings: dict[Place, Nesting] = field(default_factory=dict)
    instantiated: set[Place] = field(default_factory=set)  # Classes that are called or handed on.
    # Those with which only their own methods do that. There, `cls` may be any subclass.
    made_by_itself: set[Place] = field(default_factory=set)
    subclassed: set[Place] = field(default_factory=set)
    attributes_read: set[str] = field(default_factory=set)  # On any object, by their names.
    data_set: set[Path] = field(default_factory=set)  # Attributes of instances that get data.
    helpers: set[Path] = field(default_factory=set)  # See `Sites.helpers`.
    problem: str = ""  # Why the file cannot be read.
    cut_short: list[str] = field(default_factory=list)  # What could not be followed to its end.
    # The files that all this rests on, with their digests.
    consulted: dict[str, str] = field(default_factory=dict)
