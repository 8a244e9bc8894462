"""Whether a module, a class or an instance has a name, where code may make names as it runs."""

from dataclasses import dataclass
from enum import Enum

from rewriter.model import Target


class Presence(Enum):
    DECLARED = "a statement binds it, if only under a condition"
    SUPPLIED = "code that makes names at run time spells it, or reads a table that does"
    UNSPELLED = "some code could make any name at run time, and nothing suggests this one"
    ABSENT = "nothing binds it, and nothing could make it"
    UNKNOWN = "source cannot tell"


@dataclass(frozen=True)
class Sighting:
    """What source shows of one name of a module, a class or an instance."""

    presence: Presence
    home: Target | None = None  # Where it is defined, or where the shim that supplies it leads.

    @property
    def is_there(self) -> bool:
        return self.presence in (Presence.DECLARED, Presence.SUPPLIED)

    @property
    def is_missing(self) -> bool:
        """Whether nothing in source suggests that it is there."""
        return self.presence in (Presence.UNSPELLED, Presence.ABSENT)


@dataclass(frozen=True)
class Supplier:
    """Something that could give an object any name: a `__getattr__`, or a base without source."""

    label: str  # Which one it is, in words that stay the same from one release to the next.
    # Whether it takes the names from another object that source does not show, as
    # `getattr(self._wrapped, name)` does.
    borrows: bool = False
    only_sets: bool = False  # It sets names, as `setattr` does, and answers no read.
    sets_on_class: bool = False  # As `__init_subclass__` does.
    has_source: bool = True
    is_foreign: bool = False  # It lacks source only because its package is not at hand.
    # A decorator from another package, or a call that gives a base. Neither invents a method: the
    # library would have to define it somewhere, or name it.
    needs_spelling: bool = False


ABSENT = Sighting(Presence.ABSENT)
UNKNOWN = Sighting(Presence.UNKNOWN)
UNSPELLED = Sighting(Presence.UNSPELLED)
